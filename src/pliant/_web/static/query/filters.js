// The panel's Filters section: a menu of labels for each factor, and inputs for a path, dates, a box and nearness.

import { byId, h, redraw } from "../base/dom.js";
import { menu } from "../base/menus.js";
import { currentState, updateState } from "../base/state.js";

const TEXT_FILTERS = ["path", "dates", "within", "near", "distance"]; // each names a value in the state, and its input

export function setUpFilters() {
  for (const name of TEXT_FILTERS) {
    byId(name).addEventListener("change", ({ target }) => updateState({ [name]: target.value.trim() }));
  }
}

export function drawFilters(state, collection) {
  for (const name of TEXT_FILTERS) {
    const input = byId(name);
    // An input follows the state when that changes. In between, the user may be typing in it.
    if (input.defaultValue !== state[name]) input.value = input.defaultValue = state[name];
  }
  byId("dates").parentElement.hidden = !collection.dates;
  for (const name of ["within", "near", "distance"]) byId(name).parentElement.hidden = !collection.extent;

  const menus = Object.entries(collection.labels).map(([factor, counts]) => labelMenu(factor, counts, state));
  redraw(byId("where"), menus);
}

/** Build the menu that filters by one factor. `counts` gives the number of images with each of its labels. */
function labelMenu(factor, counts, state) {
  const isOnFactor = (filter) => filter.startsWith(`${factor}=`);

  function chooseLabel(chosen) {
    const otherFilters = currentState().where.filter((filter) => !isOnFactor(filter));
    updateState({ where: [...otherFilters, chosen].filter(Boolean) });
  }

  const labels = Object.entries(counts).map(([label, count]) => [`${factor}=${label}`, `${label} (${count})`]);
  const properties = { "aria-label": `Filter by ${factor}` };
  const control = menu(properties, [["", "any"], ...labels], state.where.find(isOnFactor), chooseLabel);
  return h("label", { class: "row", "data-key": factor }, h("span", {}, factor), control);
}
