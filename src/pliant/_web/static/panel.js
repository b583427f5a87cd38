// The side panel, which holds the query: its examples, marks, words and method.
// The fixed controls are in index.html. `setUpPanel` connects them once, and `drawPanel` fills them from the state.

import { imageUrl, uploadUrl } from "./api.js";
import { byId, h, options, redraw } from "./dom.js";
import { drawFactorMenus } from "./factors.js";
import { drawFilters, TEXT_FILTERS } from "./filters.js";
import { currentState, resetState, toggled, updateState } from "./state.js";

const WORD_LISTS = ["plus", "minus"]; // each names a list in the state, and the input that adds to it
const WORD_LIST_SHORTCUTS = { "+": "plus", "/": "plus", "-": "minus" };
const MAX_SUGGESTIONS = 1000;
const EXAMPLE_IMAGE_SIZE = 320; // pixels

/** Connect the panel's fixed controls to the state. */
export function setUpPanel() {
  for (const list of WORD_LISTS) {
    byId(list).addEventListener("keydown", (event) => handleWordInputKey(event, list));
  }
  for (const name of ["alpha", "method", "versus", ...TEXT_FILTERS]) {
    const control = byId(name);
    control.addEventListener("change", () => updateState({ [name]: control.value.trim() }));
  }
  byId("alpha").addEventListener("input", ({ target }) => {
    byId("alpha-value").value = target.value;
  });
  byId("clear").addEventListener("click", resetState);
  addEventListener("keydown", focusWordInputOnShortcut);
}

/** Enter adds the typed term, Backspace in an empty input removes the last one, and Escape moves to the results. */
function handleWordInputKey(event, list) {
  if (event.isComposing) return; // the key belongs to an input method editor
  const input = event.target;
  const term = input.value.trim();
  if (event.key === "Enter" && term) {
    input.value = "";
    updateState({ [list]: [...currentState()[list], term] });
  } else if (event.key === "Backspace" && !input.value && !event.repeat) {
    updateState({ [list]: currentState()[list].slice(0, -1) });
  } else if (event.key === "Escape") {
    const results = document.querySelector("main .stop") ?? byId("main");
    results.focus();
  }
}

function focusWordInputOnShortcut(event) {
  const list = WORD_LIST_SHORTCUTS[event.key];
  if (!list || event.ctrlKey || event.metaKey) return;
  if (event.defaultPrevented || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  byId(list).focus();
}

/** Fill the panel from the state. The factor menus need the server, and follow when it answers. */
export function drawPanel(state, collection, signal) {
  drawExamples(state);
  drawMarks(state);
  drawWordChips(state);
  drawMethodControls(state, collection);
  drawSuggestions(collection);
  drawFilters(state, collection);
  drawFactorMenus(state, collection, signal);
}

function drawExamples(state) {
  redraw(byId("examples"), imageFigures(state, "like"), imageFigures(state, "upload"));
}

function drawMarks(state) {
  const figures = [...imageFigures(state, "good"), ...imageFigures(state, "bad")];
  redraw(byId("marks"), figures.length > 0 && [h("h2", {}, "Marked"), h("div", {}, figures)]);
}

/** Build a figure with a remove button for each image in one of the state's lists. */
function imageFigures(state, list) {
  const isUpload = list === "upload";
  return state[list].map((id) => {
    const caption = isUpload ? "your image" : id;
    const src = isUpload ? uploadUrl(id) : imageUrl(id, EXAMPLE_IMAGE_SIZE);
    const label = `Remove ${caption}`;
    const removeButton = h(
      "button",
      { class: "round", "aria-label": label, title: label, "data-key": id, onclick: () => toggleInList(list, id) },
      "✕",
    );
    return h("figure", { class: list }, h("img", { src, alt: "" }), h("figcaption", {}, caption), removeButton);
  });
}

function drawWordChips(state) {
  for (const list of WORD_LISTS) {
    const chips = state[list].map((word) => wordChip(list, word));
    redraw(byId(`${list}-chips`), chips);
  }
}

function wordChip(list, word) {
  const properties = {
    class: `chip ${list}`,
    "aria-label": `Remove ${word}`,
    "data-key": word,
    onclick: () => toggleInList(list, word),
  };
  return h("button", properties, h("span", {}, word), "✕");
}

function toggleInList(list, value) {
  updateState({ [list]: toggled(currentState()[list], value) });
}

function drawMethodControls(state, collection) {
  byId("alpha").value = state.alpha;
  byId("alpha-value").value = state.alpha;
  redraw(byId("method"), options(collection.methods, state.method));
  redraw(byId("versus"), options([["", "nothing"], ...collection.methods], state.versus));
}

/** Offer the vocabulary's words as completions in the two word inputs. */
function drawSuggestions(collection) {
  const words = new Set(Object.values(collection.vocabulary ?? {}).flat());
  const suggestions = [...words].slice(0, MAX_SUGGESTIONS);
  redraw(byId("words"), suggestions.map((word) => h("option", { value: word })));
}
