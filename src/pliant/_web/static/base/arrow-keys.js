// Keyboard movement in a grid of buttons, by the "roving tabindex" pattern.

import { h } from "./dom.js";

const ROW_TOLERANCE = 8; // screen pixels by which the tops of buttons in one row may differ

/** Build a grid, with the arguments of `h`, among whose `.stop` buttons the arrow keys move. For Tab it is one stop. */
export function arrowKeyGrid(tag, properties, ...children) {
  const grid = h(tag, { ...properties, onfocusin: followFocus, onkeydown: moveFocus }, children);
  const stops = stopsOf(grid);
  const focusedKey = document.activeElement.dataset.key;
  setTabStop(grid, stops.find((stop) => focusedKey && stop.dataset.key === focusedKey) ?? stops[0]);
  return grid;
}

function stopsOf(grid) {
  return [...grid.querySelectorAll(".stop")];
}

function setTabStop(grid, chosen) {
  for (const stop of stopsOf(grid)) stop.tabIndex = stop === chosen ? 0 : -1;
}

function followFocus({ currentTarget: grid, target }) {
  if (target.matches(".stop")) setTabStop(grid, target);
}

function moveFocus(event) {
  if (event.altKey || event.metaKey || !event.target.matches(".stop")) return;
  const stops = stopsOf(event.currentTarget);
  const columns = countColumns(stops);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const step = steps[event.key];
  if (!step) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
}

/** Count the buttons in the first row. It is measured, because the grid wraps to the window's width. */
function countColumns(stops) {
  const topOf = (stop) => Math.round(stop.getBoundingClientRect().top);
  const secondRowStart = stops.findIndex((stop) => topOf(stop) > topOf(stops[0]) + ROW_TOLERANCE);
  return secondRowStart < 0 ? stops.length : secondRowStart;
}
