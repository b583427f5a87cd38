// The chips under the search box. Each is a word or a filter of the query, and a click removes it.

import { byId, h, linkButton, redraw } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { hasQuery, resetState, splitLabel, updateState } from "../base/state.js";
import { removeFrom } from "./actions.js";

/** For each filter with one value, its chip's text. */
const FILTER_TEXTS = {
  path: (text) => `name has “${text}”`,
  inside: (id) => `only ${fileName(id)}`,
  dates: (text) => `dated ${text}`,
  within: () => "inside a box",
};

export function drawChips(state) {
  const searches = state.view !== "combinations"; // the grid obeys the filters alone
  const words = searches ? wordChips(state) : [];
  const chips = [...words, ...filterChips(state)];
  const hasAnything = chips.length > 0 || (searches && hasQuery(state));
  redraw(byId("chips"), chips, hasAnything && linkButton("Start over", resetState));
}

function wordChips(state) {
  const plus = state.plus.map((word) => chip("plus", word, () => removeFrom("plus", word)));
  const minus = state.minus.map((word) => chip("minus", `without ${word}`, () => removeFrom("minus", word)));
  return [...plus, ...minus];
}

function filterChips(state) {
  const labels = state.where.map((filter) => {
    const [factor, label] = splitLabel(filter);
    return chip("filter", `only ${factor}: ${label}`, () => removeFrom("where", filter));
  });
  const active = Object.keys(FILTER_TEXTS).filter((name) => state[name]);
  const others = active.map((name) =>
    chip("filter", FILTER_TEXTS[name](state[name]), () => updateState({ [name]: "" })),
  );
  return [...labels, ...others];
}

function chip(kind, text, onclick) {
  const properties = { class: `chip ${kind}`, "aria-label": `Remove ${text}`, "data-key": `${kind} ${text}`, onclick };
  return h("button", properties, h("span", {}, text), "✕");
}
