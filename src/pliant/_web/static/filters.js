// The panel's Filters section: a menu of labels for each factor, and inputs for a path, dates and a bounding box.

import { byId, h, options, redraw } from "./dom.js";
import { currentState, updateState } from "./state.js";

export const TEXT_FILTERS = ["path", "dates", "within"]; // each names a value in the state, and its input

/** Fill the section from the state, and open it if any filter is on. */
export function drawFilters(state, collection) {
  for (const name of TEXT_FILTERS) {
    const input = byId(name);
    if (input !== document.activeElement) input.value = state[name]; // the user may be typing in the focused one
  }
  byId("dates").parentElement.hidden = !collection.dates;
  byId("within").parentElement.hidden = !collection.extent;

  const activeTextFilters = TEXT_FILTERS.filter((name) => state[name]);
  const activeCount = state.where.length + activeTextFilters.length;
  byId("filter-count").textContent = activeCount ? `${activeCount} on` : "";
  if (activeCount) byId("filters").open = true;

  const menus = Object.entries(collection.labels).map(([factor, counts]) => labelMenu(factor, counts, state));
  redraw(byId("where"), menus);
}

/** Build the menu that filters by one factor. `counts` gives the number of images with each of its labels. */
function labelMenu(factor, counts, state) {
  const isOnFactor = (filter) => filter.startsWith(`${factor}=`);

  function chooseLabel({ target }) {
    const otherFilters = currentState().where.filter((filter) => !isOnFactor(filter));
    updateState({ where: [...otherFilters, target.value].filter(Boolean) });
  }

  const choices = Object.entries(counts).map(([label, count]) => [`${factor}=${label}`, `${label} (${count})`]);
  const menu = h(
    "select",
    { onchange: chooseLabel, "data-key": factor },
    options([["", "any"], ...choices], state.where.find(isOnFactor)),
  );
  return h("label", { class: "row" }, h("span", {}, factor), menu);
}
