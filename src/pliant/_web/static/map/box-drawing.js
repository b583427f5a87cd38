// Drawing a box on the map, by mouse or by touch.

import { h } from "../base/dom.js";
import * as L from "./leaflet.js";

const MIN_DRAG = 5; // screen pixels

/** Cover the map until a box has been dragged on it. Resolve to two of its corners, or to null if the user gives up. */
export function drawBox({ map, ground, element }) {
  const { promise, resolve } = Promise.withResolvers();
  let start = null; // the event that began the drag
  let rectangle = null;

  function onpointerdown(event) {
    if (event.target.matches("button")) return;
    start = event;
    cover.setPointerCapture(event.pointerId);
  }

  function onpointermove(event) {
    if (!start) return;
    rectangle?.remove();
    rectangle = L.rectangle(cornersTo(event), { className: "box", interactive: false }).addTo(map);
  }

  function onpointerup(event) {
    if (!start) return;
    const shorterSide = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY));
    finish(shorterSide >= MIN_DRAG ? cornersTo(event).map((corner) => ground.toPoint(corner)) : null);
  }

  function cornersTo(event) {
    return [map.mouseEventToLatLng(start), map.mouseEventToLatLng(event)];
  }

  function finish(corners) {
    rectangle?.remove();
    cover.remove();
    resolve(corners);
  }

  function onkeydown({ key }) {
    if (key === "Escape") finish(null);
  }

  const cancelButton = h("button", { onclick: () => finish(null) }, "Cancel");
  const hint = h("p", { class: "map-notes" }, "Drag a box on the map. ", cancelButton);
  const cover = h("div", { class: "box-cover", onpointerdown, onpointermove, onpointerup, onkeydown }, hint);
  element.querySelector(".box-cover button")?.click(); // an earlier drawing gives way
  element.append(cover);
  cancelButton.focus({ preventScroll: true });
  return promise;
}
