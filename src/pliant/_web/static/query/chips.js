// The chips under the search box. Each is a word or a filter of the query, and a click removes it.

import { byId, h, linkButton, redraw } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { hasQuery, isChange, NO_CHANGE, resetState, splitLabel, updateState } from "../base/state.js";
import { removeFrom } from "./actions.js";

/** For each filter with one value, its chip's text. */
const FILTER_TEXTS = {
  path: (text) => `name has “${text}”`,
  inside: (id) => `only ${fileName(id)}`,
  dates: (text) => `dated ${text}`,
  within: () => "inside a box",
  near: (words, state) => `within ${state.distance || "500m"} of ${words}`,
};

export function drawChips(state) {
  const searches = state.view !== "combinations"; // the grid obeys the filters alone
  const words = searches ? wordChips(state) : [];
  const chips = [...words, ...filterChips(state)];
  const hasAnything = chips.length > 0 || (searches && hasQuery(state));
  redraw(byId("chips"), chips, hasAnything && linkButton("Start over", resetState));
}

function wordChips(state) {
  const chipsOf = (side, prefix) => state[side].map((word) => chip(side, prefix + word, () => removeFrom(side, word)));
  if (!isChange(state)) {
    return [...chipsOf("keep", "keep "), ...chipsOf("plus", ""), ...chipsOf("minus", "without ")];
  }
  const dates = chip("filter", `changed from ${state.before} to ${state.after}`, () => updateState(NO_CHANGE));
  return [dates, ...chipsOf("minus", "was "), ...chipsOf("plus", "is now ")];
}

function filterChips(state) {
  const labels = state.where.map((filter) => {
    const [factor, label] = splitLabel(filter);
    return chip("filter", `only ${factor}: ${label}`, () => removeFrom("where", filter));
  });
  const active = Object.keys(FILTER_TEXTS).filter((name) => state[name]);
  const others = active.map((name) =>
    chip("filter", FILTER_TEXTS[name](state[name], state), () => updateState({ [name]: "" })),
  );
  return [...labels, ...others];
}

function chip(kind, text, onclick) {
  const properties = { class: `chip ${kind}`, "aria-label": `Remove ${text}`, "data-key": `${kind} ${text}`, onclick };
  return h("button", properties, h("span", {}, text), "✕");
}
