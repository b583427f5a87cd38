// Everything that holds the query: the search box with its chips, and the side panel.
// The fixed controls are in index.html. `setUpQuery` connects them once, and `drawQuery` fills them from the state.

import { drawAdvanced, setUpAdvanced } from "./advanced.js";
import { drawChange, setUpChange } from "./change.js";
import { drawChips } from "./chips.js";
import { drawExamples } from "./examples.js";
import { drawFactorMenus } from "./factors.js";
import { drawFilters, setUpFilters } from "./filters.js";
import { drawSearchBox, setUpSearchBox } from "./search-box.js";
import { setUpUploads } from "./uploads.js";
import { drawVocabulary, setUpVocabulary } from "./vocabulary.js";

export function setUpQuery() {
  setUpSearchBox();
  setUpUploads();
  setUpChange();
  setUpFilters();
  setUpVocabulary();
  setUpAdvanced();
}

/** The factor menus need the server, and follow when it answers. */
export async function drawQuery(state, collection, signal) {
  drawSearchBox(state, collection);
  drawChips(state);
  drawExamples(state);
  drawChange(state, collection);
  drawFilters(state, collection);
  drawVocabulary(state, collection);
  drawAdvanced(state, collection);
  await drawFactorMenus(state, collection, signal);
}
