// The Images view: the collection, or the hits of one method or two.

import { ask } from "./api.js";
import { cards } from "./cards.js";
import { count, h, message, notify, percent } from "./dom.js";
import { change, filters, isQuery, query } from "./state.js";

const MOST = 500;

export async function imagesView(state, about, signal) {
  if (!isQuery(state)) return browse(state, signal);
  const methods = [state.method, state.versus].filter(Boolean);
  const answers = await Promise.allSettled(methods.map((method) => ask("search", { body: query(state, method), signal })));
  if (answers.every((answer) => answer.reason)) throw answers[0].reason;
  const [first, second] = answers.map((answer) => new Set(answer.value?.hits.map((hit) => hit.id)));
  const shared = second && new Set([...first].filter((id) => second.has(id)));
  const full = answers.some(({ value }) => value?.hits.length === Number(state.k)) && state.k < MOST;
  return [
    h("div", { class: second ? "columns" : "" }, answers.map(({ value, reason }, place) =>
      h("section", { class: "result" }, reason ? message(methods[place], reason.message) : [
        summary(value, query(state, methods[place]), about),
        value.hits.length ? cards(value.hits, { marks: true, shared }) : message("No hits", "Loosen the filters."),
      ]))),
    full && more(Math.min(2 * state.k, MOST)),
  ];
}

async function browse(state, signal) {
  const wanted = Math.max(Number(state.k) || 0, 96);
  const { total, items } = await ask("items", { body: { ...filters(state), limit: Math.min(wanted, MOST) }, signal });
  while (items.length < Math.min(wanted, total)) {
    const page = await ask("items", { body: { ...filters(state), offset: items.length, limit: Math.min(wanted - items.length, MOST) }, signal });
    if (!page.items.length) break;
    items.push(...page.items);
  }
  if (!total) return message("No images", "None passes these filters.");
  return [
    h("p", { class: "lead faint" }, `${count(total, "image")}. Click one to find others like it, then take words away and add others.`),
    cards(items),
    items.length < total && more(2 * wanted),
  ];
}

const more = (k) => h("button", { class: "more", "data-key": "more", onclick: () => change({ k }, { replace: true }) }, "Show more");

/** The method, the confidence and its reason, what was changed and kept, and the downloads. */
export function summary(result, body, about) {
  const { confidence, explanation } = result;
  const level = confidence >= 0.75 ? "high" : confidence >= 0.5 ? "fair" : "low";
  const download = (kind, name) => h("button", { onclick: () => save(kind, body), "aria-label": `Download ${name}` }, `↓ ${name}`);
  const tag = (kind, ...text) => h("span", { class: `tag ${kind}` }, text);
  return h("div", { class: "summary" },
    h("div", { class: "headline" },
      h("strong", {}, result.method), h("span", { class: "faint" }, count(result.hits.length, "hit")),
      confidence != null && h("span", { class: `confidence ${level}`, title: "The chance that most of the top ten are what you asked" },
        h("meter", { value: confidence, "aria-hidden": "true" }), `${percent(confidence)} confidence`),
      h("span", { class: "downloads" }, download("csv", "CSV"), about.extent && download("geojson", "GeoJSON"))),
    explanation && h("p", { class: "explanation", title: explanation.text },
      h("span", { class: "faint" }, "Changed"),
      explanation.changed.map((one) => tag("changed", `${one.factor}: ${one.from} → ${one.to ?? "anything else"}`)),
      Object.keys(explanation.kept).length > 0 && h("span", { class: "faint" }, "Kept"),
      Object.entries(explanation.kept).map(([factor, word]) => tag("kept", `${factor}: ${word}`))),
    result.reason && h("p", { class: "reason" }, result.reason, " ", h("span", { class: "faint" }, result.suggestion)),
    result.notes.map((note) => h("p", { class: "faint" }, note)));
}

async function save(kind, body) {
  try {
    const href = URL.createObjectURL(await ask(`search.${kind}`, { body }));
    h("a", { href, download: `hits.${kind}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    notify(error.message);
  }
}
