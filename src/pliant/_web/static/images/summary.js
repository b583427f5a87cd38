// The summary above a search's hits: its confidence, what it changed and kept, and what to do with it.

import { download } from "../base/api.js";
import { faint, h, linkButton } from "../base/dom.js";
import { countOf, fileName, percent } from "../base/format.js";
import { noticingErrors } from "../base/notice.js";
import { openVocabulary } from "../query/vocabulary.js";
import { startReview } from "../review/start.js";

const HIGH_CONFIDENCE = 0.75;
const FAIR_CONFIDENCE = 0.5;
const MAX_NAME_LENGTH = 80; // of a download, without its method and extension

/** Build the summary of a search's `result`. The downloads send its `request` again. */
export function searchSummary(result, request, collection, namesMethod) {
  const title = namesMethod ? result.method : `Best ${countOf(result.hits.length, "hit")}`;
  const baseName = [downloadName(request), namesMethod && request.method].filter(Boolean).join("-");
  const buttons = [
    !collection.read_only && reviewButton(request, result.hits),
    downloadButton("CSV", `${baseName}.csv`, request),
    collection.extent && downloadButton("GeoJSON", `${baseName}.geojson`, request),
  ];
  return h(
    "div",
    { class: "summary" },
    h(
      "div",
      { class: "headline" },
      h("strong", {}, title),
      namesMethod && faint(collection.purposes[result.method]),
      result.hits.length > 0 && h("span", { class: "downloads" }, buttons),
    ),
    result.confidence != null && confidenceLine(result.confidence),
    result.kept != null && faint(`If so, ${chance(result.kept)} that they keep the rest of the example.`),
    result.explanation && explanationTags(result.explanation),
    result.reason && advice(result),
    result.notes.map((note) => h("p", { class: "faint" }, note)),
  );
}

function confidenceLine(confidence) {
  return h(
    "p",
    { class: `confidence ${confidenceLevel(confidence)}` },
    h("meter", { value: confidence, "aria-hidden": "true" }),
    h("span", {}, `${chance(confidence)} confidence `, faint("that most of the first ten have what your words ask")),
  );
}

function confidenceLevel(confidence) {
  if (confidence >= HIGH_CONFIDENCE) return "high";
  if (confidence >= FAIR_CONFIDENCE) return "fair";
  return "low";
}

/** Build the reason for a low confidence, with what to try. Advice about words leads to the Vocabulary section. */
function advice({ reason, suggestion }) {
  const isAboutWords = /vocabulary|pliant concepts/.test(suggestion);
  const withoutCommand = suggestion.replace(/ 'pliant concepts'.*/, "");
  const button = isAboutWords && linkButton("Open the vocabulary", openVocabulary);
  return h("p", { class: "reason" }, reason, " ", faint(withoutCommand), " ", button);
}

/** Build a line with a tag for each factor that the search changed, and for each that it kept. */
function explanationTags(explanation) {
  const changedTags = explanation.changed.map(({ factor, from, to }) => {
    const before = from ? `: ${from}` : "";
    return h("span", { class: "tag changed" }, `${factor}${before} → ${to ?? "anything else"}`);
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

/** Return the start of a file's name that says what was searched, as in "hits-harbor03-runway-without-water". */
function downloadName({ like, plus, minus, before, after }) {
  const example = like.slice(0, 1).map((id) => fileName(id).replace(/\.\w+/, ""));
  const edit = [...example, ...plus, ...minus.map((word) => `without ${word}`)];
  const words = ["hits", ...(before ? [changeName({ plus, minus }), before, after] : edit)].join(" ");
  return words.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, MAX_NAME_LENGTH);
}

function changeName({ plus, minus }) {
  const sides = [minus, plus].map((words) => words.join(" or ") || "anything");
  return plus.length || minus.length ? sides.join(" to ") : "change";
}

function downloadButton(formatName, name, request) {
  const onclick = noticingErrors(() => download(`search.${formatName.toLowerCase()}`, name, request));
  return h("button", { onclick, "aria-label": `Download ${formatName}` }, `↓ ${formatName}`);
}

function reviewButton(request, hits) {
  const { k, ...query } = request; // a review is of every image
  const name = query.before ? changeName(query) : query.plus.join(" ") || "like this";
  const properties = {
    title: "Decide for every image whether it is a hit, and count them",
    onclick: noticingErrors(() => startReview(name, query)),
  };
  const mapIt = noticingErrors(() => startReview(`${name} map`, { ...query, unit: "cell" }));
  const mapButton = h("button", { title: "Decide for every cell of 8 pixels", onclick: mapIt }, "Map the change");
  return [h("button", properties, "Find them all"), hits[0]?.changed && mapButton];
}

/** Write a chance in percent. None is rounded up to a certainty. */
function chance(share) {
  return percent(Math.min(share, 0.99));
}
