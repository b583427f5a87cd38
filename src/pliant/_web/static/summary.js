// The summary above a search's hits: its method, its confidence, what it changed and kept, and the downloads.

import { download } from "./api.js";
import { faint, h, noticingErrors } from "./dom.js";
import { countOf, percent } from "./format.js";
import { startReview } from "./review-home.js";

const HIGH_CONFIDENCE = 0.75;
const FAIR_CONFIDENCE = 0.5;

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
    h("span", { class: "downloads" }, !collection.read_only && reviewButton(request), downloads),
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
  const onclick = noticingErrors(() => download(`search.${extension}`, `hits.${extension}`, request));
  return h("button", { onclick, "aria-label": `Download ${formatName}` }, `↓ ${formatName}`);
}

function reviewButton(request) {
  const { k, ...query } = request; // a review is of every image
  const properties = {
    title: "Decide for every image whether it is a hit, and count them",
    onclick: noticingErrors(() => startReview(query.plus.join(" ") || "like this", query)),
  };
  return h("button", properties, "Find them all");
}
