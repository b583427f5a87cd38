// The panel's Advanced section: the strength of the words, the methods, and raw scores.

import { byId, h, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { menu } from "../base/menus.js";
import { updateState } from "../base/state.js";

export function setUpAdvanced() {
  byId("alpha").addEventListener("change", ({ target }) => updateState({ alpha: target.value }));
  byId("alpha").addEventListener("input", ({ target }) => {
    byId("alpha-value").value = target.value;
  });
  byId("scores").addEventListener("change", ({ target }) => updateState({ scores: target.checked ? "on" : "" }));
}

export function drawAdvanced(state, collection) {
  byId("alpha").value = state.alpha || collection.alpha;
  byId("alpha-value").value = state.alpha || collection.alpha;
  byId("scores").checked = Boolean(state.scores);
  byId("model").textContent = `${countOf(collection.items, "image")}, seen by ${collection.model}`;

  const choices = collection.methods.map((name) => [name, `${name}: ${collection.purposes[name] ?? "Pliant chooses"}`]);
  redraw(
    byId("methods"),
    methodMenu("Method", "method", choices, state),
    methodMenu("Compare", "versus", [["", "nothing"], ...choices], state),
  );
}

function methodMenu(title, name, choices, state) {
  const control = menu({ "aria-label": title }, choices, state[name], (method) => updateState({ [name]: method }));
  return h("label", { class: "row" }, title, control);
}
