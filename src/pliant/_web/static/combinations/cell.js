// The open cell of the grid: its images, and on request its tilt.

import { askApi } from "../base/api.js";
import { h, linkButton, whenDrawn } from "../base/dom.js";
import { percent } from "../base/format.js";
import { MAX_PER_REQUEST } from "../base/requests.js";
import { hasAny, NO_FILTERS, updateState } from "../base/state.js";
import { cardGrid, showMoreButton } from "../images/cards.js";
import { describeCell } from "./grid.js";
import { tiltPlot } from "./tilt.js";

const NEAREST_SHOWN = 8; // images, for a cell that has none

/** Fetch and build the panel for a `cell` of the grid that `request` asks for. */
export async function cellDetails(cell, request, state, signal) {
  const { row, column } = cell;
  const k = cell.count > 0 ? Math.min(Number(state.k), MAX_PER_REQUEST) : NEAREST_SHOWN;
  const body = { ...request, row, column, k, tilt: Boolean(state.details) };
  const { hits, tilt } = await askApi("combination", { body, signal });

  const toggleDetails = () => updateState({ details: state.details ? "" : "on" }, { replace: true });
  return h(
    "section",
    { class: "cell", "data-key": `${row}|${column}`, "data-scroll": "cell", "aria-label": `${row} ${column}` },
    h(
      "div",
      { class: "headline" },
      h("h2", {}, `${row} ${column}`),
      h("span", { class: "faint" }, describeCell(cell)),
      h(
        "span",
        { class: "downloads" },
        linkButton(state.details ? "Hide details" : "Details", toggleDetails),
        h("button", { onclick: close }, "Close"),
      ),
    ),
    state.details && details(tilt, cell, request),
    cell.count > 0 ? members(hits, cell, k) : nearest(hits, state),
  );
}

function close() {
  const cellButton = document.querySelector(".combinations [aria-pressed='true']");
  updateState({ cell: [] });
  whenDrawn(() => cellButton.focus());
}

function members(hits, cell, k) {
  const withNote = (hit) => ({ ...hit, note: !hit.labelled && `guess, ${percent(hit.score)}` });
  const items = hits.filter((hit) => hit.member).map(withNote);
  const hasMore = items.length === k && k < Math.min(cell.count, MAX_PER_REQUEST);
  return [cardGrid(items), hasMore && showMoreButton(k)];
}

function nearest(hits, state) {
  const none = hasAny(state, NO_FILTERS) ? "No image that passes the filters is this." : "No image is this.";
  const text = hits.length ? `${none} These come nearest.` : none;
  return [h("p", { class: "reason" }, text), cardGrid(hits)];
}

function details(tilt, cell, request) {
  const noPlot = h("p", { class: "faint" }, "There is no plot, since one of these words has no image.");
  return [
    tilt ? tiltPlot(tilt, [cell.row, cell.column], [request.rows, request.columns]) : noPlot,
    !cell.seen && cell.count > 0 && h("p", { class: "faint" }, "The composer had no training image of this."),
  ];
}
