// Marking the objects in one image. A click adds a mark, and a click on a mark takes it away.

import { h } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { overlay, svg } from "../base/pictures.js";

const RADIUS = 0.022; // of a mark, as a share of the picture's longer side
const STEP = 0.02; // likewise, by which a key moves the cursor
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Build the controls of a card. With no proposal and no mark, the user must say that there is none. */
export function objectMarks(item, { proposal, draft, onChoose }) {
  const [left, top, width, height] = item.frame ?? [0, 0, 1, 1];
  const side = Math.max(width, Math.abs(height));
  const drawing = overlay([left, top, width, height], []);
  const count = h("span", { class: "count", "aria-live": "polite" });
  const none = h("button", { class: "no", "aria-label": `None: ${item.id}`, onclick: () => set([]) }, "None");
  let chosen = Array.isArray(draft) ? draft : undefined;
  let cursor = null; // for those who mark with the keys

  const current = () => chosen ?? proposal;
  const isInside = ([x, y]) => x >= left && x < left + width && (y - top) / height >= 0 && (y - top) / height < 1;

  function show() {
    const ring = ([cx, cy], kind) => svg("circle", { cx, cy, r: RADIUS * side, class: kind });
    const rings = (current() ?? []).map((point) => ring(point, chosen ? "chosen" : "proposed"));
    drawing.firstChild.replaceChildren(...rings, ...(cursor ? [ring(cursor, "cursor")] : []));
    count.textContent = current() ? countOf(current().length, "object") : "Click each one";
    none.setAttribute("aria-pressed", current()?.length === 0);
  }

  function set(points) {
    chosen = points;
    show();
    onChoose(points);
  }

  function toggle(point) {
    const points = current() ?? [];
    const distance = (other) => Math.hypot(other[0] - point[0], other[1] - point[1]);
    const [nearest] = points.toSorted((one, other) => distance(one) - distance(other));
    if (nearest && distance(nearest) <= RADIUS * side) set(points.filter((other) => other !== nearest));
    else if (item.frame && isInside(point)) set([...points, point]);
  }

  function onPictureClick({ detail, clientX, clientY }) {
    if (detail === 0) return cursor && toggle([...cursor]); // Enter or the space bar
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(drawing.firstChild.getScreenCTM().inverse());
    return toggle([x, y]);
  }

  /** Shift and an arrow move the cursor. Return whether the key was one of those. */
  function onKey({ key, shiftKey }) {
    if (!shiftKey || !Object.hasOwn(MOVES, key)) return false;
    const [x, y] = cursor ?? [left + width / 2, top + height / 2];
    const moved = [x + MOVES[key][0] * STEP * side, y + MOVES[key][1] * STEP * side * Math.sign(height)];
    cursor = isInside(moved) ? moved : [x, y];
    show();
    return true;
  }

  function read() {
    if (chosen) return { chosen };
    return proposal ? { standing: proposal } : { isMissing: true };
  }

  show();
  const element = h("div", { class: "choices" }, count, none);
  return { element, drawing, read, onPictureClick, onKey, chooseNone: () => set([]) };
}
