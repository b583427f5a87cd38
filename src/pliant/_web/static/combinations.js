// The Combinations view: a grid of two factors, and one cell's best images and tilt.

import { callApi, imageUrl, withParameters } from "./api.js";
import { withArrowKeys } from "./arrow-keys.js";
import { cardGrid } from "./cards.js";
import { faint, h, message, options } from "./dom.js";
import { countOf, percent } from "./format.js";
import { pickExample, updateState } from "./state.js";
import { tiltPlot } from "./tilt.js";

const MIN_LIKELY_PROBABILITY = 0.15; // below this, a cell's best image probably shows something else
const CELL_IMAGE_SIZE = 128; // pixels

/** Return the names of the factors in the collection's composer or vocabulary. */
export function factorNames(collection) {
  return Object.keys(collection.vocabulary ?? {});
}

/** Fetch and build the view's content. */
export async function combinationsView(state, collection, signal) {
  const factors = factorNames(collection);
  if (factors.length < 2) {
    return message("No factors", "This view needs a composer or a vocabulary with two factors.");
  }
  const rows = state.rows || factors[0];
  const columns = state.columns || factors.find((factor) => factor !== rows);
  const axes = { rows, columns };
  const selected = decodeCell(state.cell);

  const grid = await callApi(withParameters("combinations", axes), { signal });
  let details = h("p", { class: "faint" }, "Click a combination for its best images and its tilt.");
  if (selected.column) {
    const combination = await callApi(withParameters("combination", { ...axes, ...selected }), { signal });
    details = combinationDetails(combination, selected);
  }

  const unseenText = collection.remembers.includes("composer") ? "had no training image" : "no image is read as it";
  const legend = faint(
    h("span", { class: "swatch" }),
    ` Unseen: ${unseenText}. Faded: no good match. Numbers count the images read so.`,
  );
  return [
    h("p", { class: "lead" }, axisMenu("rows", axes, factors), axisMenu("columns", axes, factors), legend),
    h(
      "div",
      { class: "combinations" },
      h("div", { class: "scroller", "data-scroll": "grid" }, gridTable(grid, selected, unseenText)),
      h("section", { class: "cell" }, details),
    ),
  ];
}

/** Return a cell's two words for the state. The prefixes keep equal words apart, since the state drops repeats. */
function encodeCell({ row, column }) {
  return [`r:${row}`, `c:${column}`];
}

function decodeCell(prefixedWords) {
  const [row, column] = prefixedWords.map((word) => word.slice("r:".length));
  return { row, column };
}

/** Build the menu that sets the factor of the "rows" or "columns". Choosing the other axis's factor swaps the two. */
function axisMenu(axis, axes, factors) {
  const otherAxis = axis === "rows" ? "columns" : "rows";

  function chooseFactor({ target }) {
    const newAxes = { ...axes, [axis]: target.value };
    if (target.value === axes[otherAxis]) newAxes[otherAxis] = axes[axis];
    updateState({ ...newAxes, cell: [] });
  }

  const menu = h("select", { "data-key": axis, onchange: chooseFactor }, options(factors, axes[axis]));
  return h("label", {}, axis === "rows" ? "Down " : "Across ", menu);
}

function gridTable(grid, selected, unseenText) {
  const columnHeadings = grid.columns.map((word) => h("th", { scope: "col" }, h("span", {}, word)));
  const tableRows = grid.rows.map((row, rowIndex) => {
    const tableCells = grid.columns.map((column, columnIndex) => {
      const cell = grid.cells[rowIndex][columnIndex];
      return h("td", {}, cellButton(cell, { row, column }, selected, unseenText));
    });
    return h("tr", {}, h("th", { scope: "row" }, row), tableCells);
  });
  return withArrowKeys(h("table", {}, h("tr", {}, h("td"), columnHeadings), tableRows));
}

/** Build the button for one combination, which shows its best image and how many images are read as it. */
function cellButton(cell, { row, column }, selected, unseenText) {
  let title = `${row} ${column}: ${countOf(cell.count, "image")}`;
  const classes = ["stop"];
  if (!cell.seen) {
    title += `; ${unseenText}`;
    classes.push("unseen");
  }
  if (cell.probability < MIN_LIKELY_PROBABILITY) classes.push("unlikely");
  const isSelected = row === selected.row && column === selected.column;

  return h(
    "button",
    {
      class: classes.join(" "),
      title,
      "aria-label": title,
      "aria-pressed": String(isSelected),
      "data-key": `${row}|${column}`,
      onclick: () => updateState({ cell: encodeCell({ row, column }) }),
    },
    h("img", { src: imageUrl(cell.id, CELL_IMAGE_SIZE), alt: "", loading: "lazy" }),
    cell.count > 0 && h("span", {}, cell.count),
  );
}

/** Build the heading, the best images and the tilt plot of the selected combination. */
function combinationDetails({ hits, tilt }, { row, column }) {
  const isUnlikely = hits[0].score < MIN_LIKELY_PROBABILITY;
  return [
    h("h2", {}, `${row} ${column}`),
    isUnlikely && h("p", { class: "reason" }, "No image here is likely to be this. These come nearest."),
    cardGrid(hits, { formatScore: percent, onPick: (id) => pickExample(id, { view: "images" }) }),
    tilt
      ? tiltPlot(tilt, [row, column])
      : h("p", { class: "faint" }, "There is no tilt, since no image is read as one of these words."),
  ];
}
