// The table of combinations, and its key.

import { imageUrl } from "../base/api.js";
import { arrowKeyGrid } from "../base/arrow-keys.js";
import { h, whenDrawn } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { DEFAULTS, updateState } from "../base/state.js";

const IMAGE_SIZE = 160; // pixels
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/** Return a cell's two words for the state. The prefixes keep equal words apart, since the state drops repeats. */
export function encodeCell({ row, column }) {
  return [`r:${row}`, `c:${column}`];
}

export function decodeCell(prefixedWords) {
  const [row, column] = prefixedWords.map((word) => word.slice("r:".length));
  return { row, column };
}

/** Return a cell's counts in words. */
export function describeCell({ labelled, guessed }) {
  const parts = [labelled > 0 && `${countOf(labelled, "image")} by label`, guessed > 0 && `${guessed} guessed`];
  return parts.filter(Boolean).join(", ") || "none";
}

/** Build the key to the kinds of cell that the grid has. */
export function gridKey(grid) {
  const has = (kind) => grid.cells.flat().some((cell) => kindOf(cell) === kind);
  const hasBoth = grid.cells.flat().some((cell) => cell.labelled > 0 && cell.guessed > 0);
  const entry = (kind, sample, text) => h("li", {}, h("span", { class: `swatch ${kind}` }, sample), text);
  return h(
    "ul",
    { class: "key" },
    has("labelled") && entry("labelled", "5", "images with these labels"),
    hasBoth && entry("labelled", "5+3?", "and three more that the model guesses"),
    has("guessed") && entry("guessed", "5?", "none labelled, but the model guesses so"),
    entry("none", "0", "none"),
  );
}

export function gridTable(grid, selected) {
  const columnHeadings = grid.columns.map((word) => h("th", { scope: "col", title: word }, h("span", {}, word)));
  const tableRows = grid.rows.map((row, rowIndex) => {
    const tableCells = grid.columns.map((column, columnIndex) => {
      const cell = { ...grid.cells[rowIndex][columnIndex], row, column };
      return h("td", {}, cellButton(cell, row === selected?.row && column === selected?.column));
    });
    return h("tr", {}, h("th", { scope: "row", title: row }, row), tableCells);
  });
  return arrowKeyGrid("table", {}, h("tr", {}, h("th", { class: "corner" }), columnHeadings), tableRows);
}

/** Build the button for one combination. It shows its best image and its count, or a plain zero. */
function cellButton(cell, isSelected) {
  function onclick({ currentTarget }) {
    updateState({ cell: encodeCell(cell), k: DEFAULTS.k });
    whenDrawn(() => currentTarget.scrollIntoView({ block: "nearest", inline: "nearest" })); // the grid has narrowed
  }

  const title = `${cell.row} ${cell.column}: ${describeCell(cell)}`;
  const properties = {
    class: `stop ${kindOf(cell)}`,
    title,
    "aria-label": title,
    "aria-pressed": String(isSelected),
    "data-key": `${cell.row}|${cell.column}`,
    onclick,
  };
  if (cell.count === 0) return h("button", properties, "0");

  const counts = [cell.labelled && COMPACT.format(cell.labelled), cell.guessed && `${COMPACT.format(cell.guessed)}?`];
  const picture = h("img", { loading: "lazy", src: imageUrl(cell.id, IMAGE_SIZE), alt: "" });
  return h("button", properties, picture, h("span", {}, counts.filter(Boolean).join("+")));
}

/** Return "labelled" for a cell with any labelled image, or else "guessed" or "none". */
export function kindOf({ labelled, guessed }) {
  if (labelled > 0) return "labelled";
  return guessed > 0 ? "guessed" : "none";
}
