// Keyboard movement in a grid of buttons, by the "roving tabindex" pattern.

const ROW_TOLERANCE = 8; // screen pixels by which the tops of buttons in one row may differ

/** Let the arrow keys move among the grid's `.stop` buttons, and make it one stop for Tab. Return the grid. */
export function withArrowKeys(grid) {
  const findStops = () => [...grid.querySelectorAll(".stop")];

  function setTabStop(chosen) {
    for (const stop of findStops()) stop.tabIndex = stop === chosen ? 0 : -1;
  }

  function moveFocus(event) {
    if (event.altKey || event.metaKey || !event.target.matches(".stop")) return;
    const stops = findStops();
    const columns = countColumns(stops);
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const step = steps[event.key];
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  }

  setTabStop(findStops()[0]);
  grid.addEventListener("focusin", ({ target }) => {
    if (target.matches(".stop")) setTabStop(target);
  });
  grid.addEventListener("keydown", moveFocus);
  return grid;
}

/** Count the buttons in the first row. It is measured, because the grid wraps to the window's width. */
function countColumns(stops) {
  const topOf = (stop) => Math.round(stop.getBoundingClientRect().top);
  const secondRowStart = stops.findIndex((stop) => topOf(stop) > topOf(stops[0]) + ROW_TOLERANCE);
  return secondRowStart < 0 ? stops.length : secondRowStart;
}
