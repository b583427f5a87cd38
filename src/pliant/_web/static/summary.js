// The summary above a search's hits: its method, its confidence, what it changed and kept, and the downloads.

import { callApi } from "./api.js";
import { faint, h, showNotice } from "./dom.js";
import { countOf, percent } from "./format.js";

const HIGH_CONFIDENCE = 0.75;
const FAIR_CONFIDENCE = 0.5;
const DOWNLOAD_URL_LIFETIME_MS = 60_000; // ample time for the browser to save the file

/** Build the summary of a search's `result`. The downloads send its `request` again. */
export function searchSummary(result, request, collection) {
  return h(
    "div",
    { class: "summary" },
    headline(result, request, collection),
    result.explanation && explanationTags(result.explanation),
    result.reason && h("p", { class: "reason" }, result.reason, " ", faint(result.suggestion)),
    result.notes.map((note) => h("p", { class: "faint" }, note)),
  );
}

function headline(result, request, collection) {
  const downloads = [downloadButton("CSV", "csv", request)];
  if (collection.extent) downloads.push(downloadButton("GeoJSON", "geojson", request));
  return h(
    "div",
    { class: "headline" },
    h("strong", {}, result.method),
    faint(countOf(result.hits.length, "hit")),
    result.confidence != null && confidenceMeter(result.confidence),
    h("span", { class: "downloads" }, downloads),
  );
}

function confidenceMeter(confidence) {
  return h(
    "span",
    {
      class: `confidence ${confidenceLevel(confidence)}`,
      title: "The chance that most of the top ten are what you asked",
    },
    h("meter", { value: confidence, "aria-hidden": "true" }),
    `${percent(confidence)} confidence`,
  );
}

function confidenceLevel(confidence) {
  if (confidence >= HIGH_CONFIDENCE) return "high";
  if (confidence >= FAIR_CONFIDENCE) return "fair";
  return "low";
}

/** Build a line with a tag for each factor that the search changed, and for each that it kept. */
function explanationTags(explanation) {
  const changedTags = explanation.changed.map(({ factor, from, to }) => {
    const before = from ? `${from} ` : "";
    return h("span", { class: "tag changed" }, `${factor}: ${before}→ ${to ?? "anything else"}`);
  });
  const keptTags = Object.entries(explanation.kept).map(([factor, word]) =>
    h("span", { class: "tag kept" }, `${factor}: ${word}`),
  );
  return h(
    "p",
    { class: "explanation", title: explanation.text },
    faint("Changed"),
    changedTags,
    keptTags.length > 0 && faint("Kept"),
    keptTags,
  );
}

function downloadButton(formatName, extension, request) {
  const onclick = () => downloadHits(extension, request);
  return h("button", { onclick, "aria-label": `Download ${formatName}` }, `↓ ${formatName}`);
}

async function downloadHits(extension, request) {
  try {
    const file = await callApi(`search.${extension}`, { body: request });
    const url = URL.createObjectURL(file);
    h("a", { href: url, download: `hits.${extension}` }).click();
    setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_URL_LIFETIME_MS);
  } catch (error) {
    showNotice(error.message);
  }
}
