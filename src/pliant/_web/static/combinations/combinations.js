// The Combinations view: which combinations of two factors the collection has, and which it lacks.

import { askApi } from "../base/api.js";
import { faint, h, message, whenDrawn } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { menu } from "../base/menus.js";
import { parseVocabulary, requestFilters } from "../base/requests.js";
import { currentState, hasAny, NO_FILTERS, StaleState, updateState } from "../base/state.js";
import { cellDetails } from "./cell.js";
import { decodeCell, encodeCell, gridKey, gridTable, kindOf } from "./grid.js";

/** Return the names of the factors that have words: in the composer or vocabulary, or as stored labels. */
export function gridFactors(collection) {
  const labelled = Object.keys(collection.labels).filter((name) => Object.keys(collection.labels[name]).length > 1);
  return [...new Set([...Object.keys(collection.vocabulary ?? {}), ...labelled])];
}

/** Fetch and build the view's content. */
export async function combinationsView(state, collection, signal) {
  const factors = gridFactors(collection);
  if (factors.length < 2) {
    return message("Two properties are needed", "Type a vocabulary with two, such as colour and type, or add labels.");
  }
  const axes = chooseAxes(state, factors);
  const request = { ...axes, ...requestFilters(state), vocabulary: parseVocabulary(state.vocabulary) };
  const grid = await askApi("combinations", { body: request, signal });
  const selected = selectedCell(state, grid);
  const details = selected && (await cellDetails(selected, request, state, signal));

  whenDrawn(showScrollHint);
  return [
    h(
      "div",
      { class: "headline" },
      h("strong", {}, stockText(grid, state)),
      h("span", { class: "downloads" }, axisMenu("rows", axes, factors), axisMenu("columns", axes, factors)),
    ),
    gridKey(grid),
    omissions(grid, axes).map((text) => h("p", { class: "reason" }, text)),
    h("p", { class: "scroll-hint" }, faint(`Scroll sideways to see all ${grid.columns.length} columns →`)),
    h(
      "div",
      { class: "combinations" },
      h("div", { class: "scroller", "data-scroll": "grid" }, gridTable(grid, selected)),
      details,
    ),
  ];
}

function chooseAxes(state, factors) {
  for (const axis of ["rows", "columns"]) {
    if (state[axis] && !factors.includes(state[axis])) {
      throw new StaleState(`The collection has no property “${state[axis]}”.`, { [axis]: "", cell: [] });
    }
  }
  const rows = state.rows || factors.find((factor) => factor !== state.columns);
  const isUsable = state.columns && state.columns !== rows;
  return { rows, columns: isUsable ? state.columns : factors.find((factor) => factor !== rows) };
}

/** Return the open cell with its `row` and `column`, or null. */
function selectedCell(state, grid) {
  if (!state.cell.length) return null;
  const { row, column } = decodeCell(state.cell);
  const cell = grid.cells[grid.rows.indexOf(row)]?.[grid.columns.indexOf(column)];
  if (!cell) throw new StaleState(`The grid has no combination “${row} ${column ?? ""}”.`, { cell: [] });
  return { ...cell, row, column };
}

function stockText(grid, state) {
  const cells = grid.cells.flat();
  const count = (kind) => cells.filter((cell) => kindOf(cell) === kind).length;
  const parts = [
    count("labelled") > 0 && `${count("labelled")} labelled`,
    count("guessed") > 0 && `${count("guessed")} guessed`,
    (count("none") > 0 || count("guessed") === 0) && `${count("none") || "none"} missing`,
  ];
  const among = hasAny(state, NO_FILTERS) ? " after the filters" : "";
  return `${countOf(cells.length, "combination")}${among}: ${parts.filter(Boolean).join(", ")}`;
}

/** Return sentences on what the grid does not show. */
function omissions(grid, axes) {
  const sentences = [];
  for (const [axis, noun] of Object.entries({ rows: "row", columns: "column" })) {
    if (!grid.left_out[axis]) continue;
    const shown = `Only the ${grid[axis].length} commonest words of ${axes[axis]} are shown`;
    sentences.push(`${shown}, which leaves out ${countOf(grid.left_out[axis], noun)}. A filter can bring them in.`);
  }
  const cells = grid.cells.flat();
  const unplaced = grid.total - cells.reduce((sum, cell) => sum + cell.count, 0);
  if (grid.sampled && cells.some((cell) => cell.guessed > 0)) {
    sentences.push("The guesses are estimated from a sample, so a rare combination may be missed.");
  } else if (unplaced > 0) {
    sentences.push(`The grid leaves out ${countOf(unplaced, "image")} with no label or with another word.`);
  }
  return sentences;
}

/** Build the menu that sets the factor of the "rows" or "columns". Choosing the other axis's factor swaps the two. */
function axisMenu(axis, axes, factors) {
  const otherAxis = axis === "rows" ? "columns" : "rows";
  const title = axis === "rows" ? "Down" : "Across";

  function chooseFactor(factor) {
    const isSwap = factor === axes[otherAxis];
    const newAxes = isSwap ? { rows: axes.columns, columns: axes.rows } : { ...axes, [axis]: factor };
    const open = decodeCell(currentState().cell);
    const cell = isSwap && open.column ? encodeCell({ row: open.column, column: open.row }) : [];
    updateState({ ...newAxes, cell });
  }

  return h("label", {}, `${title} `, menu({ "aria-label": title }, factors, axes[axis], chooseFactor));
}

/** Show the hint only while some columns are out of sight. */
function showScrollHint() {
  const scroller = document.querySelector(".combinations .scroller");
  if (scroller) document.querySelector(".scroll-hint").hidden = scroller.scrollWidth <= scroller.clientWidth;
}

addEventListener("resize", showScrollHint);
