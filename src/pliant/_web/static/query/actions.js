// Changes to the query that several parts of the page can make.

import { inWords } from "../base/format.js";
import { showNotice } from "../base/notice.js";
import {
  currentState,
  hasAny,
  NO_EXAMPLES,
  NO_FILTERS,
  NO_WORDS,
  recordState,
  updateState,
  without,
} from "../base/state.js";

/** Change the query, and go to a view that shows its hits. */
export function updateQuery(changes) {
  const { view, layer } = currentState();
  const hitsView = view === "map" ? { layer: layer.startsWith("review:") ? "scores" : layer } : { view: "images" };
  updateState({ ...hitsView, ...changes });
}

export function pickExample(id) {
  searchByImage({ like: [id] });
}

/** Make a `like` or an `upload` the only example. The earlier words, marks and filters would distort its search. */
export function searchByImage(example) {
  const before = currentState();
  const dropped = [
    hasAny(before, NO_WORDS) && `the words (${[...before.keep, ...before.plus, ...before.minus].join(", ")})`,
    hasAny(before, { good: [], bad: [] }) && "the marks",
    hasAny(before, NO_FILTERS) && "the filters",
  ].filter(Boolean);

  updateQuery({ ...NO_EXAMPLES, ...NO_WORDS, ...NO_FILTERS, ...example, show: "" });
  if (dropped.length) offerUndo(`Searching by this image alone, without ${inWords(dropped)}.`);
}

/** Say what the last change of the state has dropped, and offer to take that change back. */
export function offerUndo(text) {
  showNotice(text, { undo: () => history.back() });
}

/** Mark a hit as "good" or "bad". Under an open viewer goes a step with the mark, so that Back only closes it. */
export function markHit(mark, id) {
  const state = currentState();
  const marks = { good: without(state.good, id), bad: without(state.bad, id) };
  marks[mark].push(id);
  if (state.show) recordState({ ...marks, show: "" });
  updateState({ ...marks, show: state.show });
}

/** Remove a value from one of the state's lists. */
export function removeFrom(list, value) {
  updateState({ [list]: without(currentState()[list], value) });
}
