// How far a review has come, and its estimate, in plain words.

import { h } from "../base/dom.js";
import { countOf, percent } from "../base/format.js";
import { noticingErrors } from "../base/notice.js";

const wholeNumber = (number) => Math.round(number).toLocaleString("en");
const squareKilometres = (area) => `${area.toLocaleString("en", { maximumSignificantDigits: 3 })} km²`;

/** For each figure of an estimate: how its numbers are written, and the sentence around its value. */
const FIGURES = {
  count: [wholeNumber, (value, unit) => `About ${value} ${unit} are truly yes`],
  area_km2: [squareKilometres, (value) => `They cover about ${value}`],
  precision: [percent, (value) => `Of those called yes, ${value} are right`],
  recall: [percent, (value) => `Of the true ones, ${value} are found`],
  accuracy: [percent, (value, unit) => `${value} of all ${unit} are right`],
};

const OF_OBJECTS = {
  count: (value) => `There are about ${value} objects`,
  precision: (value) => `Of the marks, ${value} are right`,
};

/** Build the paragraphs for a review's summary, as the API gives it. */
export function reviewProgress(summary) {
  const figures = Object.entries(FIGURES).filter(([name]) => summary.estimate[name]?.[0] != null);
  const sentences = figures.map(([name, [write, sentence]]) => {
    const [value, low, high] = summary.estimate[name].map(write);
    const range = low === high ? "." : [" ", h("span", { class: "faint" }, `(${low} to ${high})`), "."];
    const own = (summary.counts_objects && OF_OBJECTS[name]) || sentence;
    return h("li", {}, own(value, summary.unit), range);
  });
  const title = "Each range holds the truth 19 times in 20";
  return [
    h("p", {}, progressText(summary)),
    sentences.length > 0 && h("ul", { class: "estimate", title }, sentences),
    summary.notes.map((note) => h("p", { class: "faint" }, note)),
  ];
}

function progressText(summary) {
  const { answered, partly_answered: partly, total, unit, predicted, vocabulary, awaiting_audit: awaiting } = summary;
  const sentences = [`You have answered ${wholeNumber(answered)} of ${wholeNumber(total)} ${unit}.`];
  if (partly) sentences.push(`Of those, ${wholeNumber(partly)} lack an answer for some property.`);
  if (predicted && summary.counts_objects) sentences.push(`${countOf(predicted.objects, "object")} marked in all.`);
  else if (predicted && !vocabulary) sentences.push(`${wholeNumber(predicted.yes)} are called yes.`);
  if (awaiting.length) sentences.push(`The audit waits for ${wholeNumber(awaiting.length)} more.`);
  return sentences.join(" ");
}

/** Build the folded tables of a review with a vocabulary, if it has any. `load` fetches them when they are unfolded. */
export function wordTables(summary, load, isOpen) {
  const isAudited = summary.vocabulary && summary.estimate.accuracy?.[0] != null;
  if (!isAudited && !summary.confusion.length && !summary.from_to.length) return [];
  const content = h("div");
  const ontoggle = noticingErrors(async ({ target }) => {
    if (target.open) content.replaceChildren(...(await load()).tables.map(table));
  });
  const details = h("details", { ontoggle }, h("summary", {}, "Figures for each word"), content);
  details.open = Boolean(isOpen);
  return [details];
}

function table({ caption, header, rows }) {
  const line = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, String(cell))),
    );
  const lines = [line("th", header), ...rows.map((row) => line("td", row))];
  return h("table", {}, h("caption", {}, caption), h("tbody", {}, lines));
}
