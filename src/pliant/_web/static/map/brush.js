// Answering the cells of a review by brushing over them on the map.

import { callApi, reviewPath } from "../base/api.js";
import { h } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { menu } from "../base/menus.js";
import { noticingErrors, showNotice } from "../base/notice.js";
import { updateState } from "../base/state.js";
import { NONE_OF_THESE } from "../review/cards.js";
import * as L from "./leaflet.js";

const RADIUS = 6; // screen pixels
const MAX_POINTS = 500; // of one stroke, which is the server's limit

/** While it has an answer, a drag on its sheet paints. The wheel and the keys still move the map. */
export class Brush {
  #sheet;
  #chosen = ""; // the title of its answer
  #target = null;
  #stroke = null; // the line that is being drawn

  constructor(sheet) {
    this.#sheet = sheet;
    const container = sheet.map.getContainer();
    container.addEventListener("pointerdown", (event) => this.#begin(event));
    container.addEventListener("pointermove", (event) => this.#extend(event));
    container.addEventListener("pointerup", noticingErrors(() => this.#finish()));
    container.addEventListener("pointercancel", () => this.#takeStroke());
  }

  get isOn() {
    return Boolean(this.#chosen);
  }

  /**
   * Aim at a review of cells, or with null at none, and build the menu of its answers.
   * `target` has its summary as `review`, the `factor` that is shown, and the `fields` that choose the scenes.
   */
  menuFor(target) {
    const words = target?.factor ? [...target.review.vocabulary[target.factor], NONE_OF_THESE] : ["yes", "no"];
    if (target?.review.name !== this.#target?.review.name || !words.includes(this.#chosen)) this.#choose("");
    this.#target = target;
    const choices = [["", "off"], ...words];
    const onChoose = (word) => this.#choose(word);
    return target && h("label", {}, "Brush ", menu({ "aria-label": "Brush" }, choices, this.#chosen, onChoose));
  }

  #choose(word) {
    this.#chosen = word;
    this.#sheet.map.dragging[word ? "disable" : "enable"]();
    this.#sheet.element.classList.toggle("brushing", Boolean(word));
  }

  #begin(event) {
    if (!this.isOn || event.button !== 0 || event.target.closest(".leaflet-control, .leaflet-popup")) return;
    if (this.#takeStroke()) return; // a second finger, which zooms
    const { map } = this.#sheet;
    const start = map.mouseEventToLatLng(event);
    this.#stroke = L.polyline([start, start], { className: "stroke", weight: 2 * RADIUS, interactive: false });
    this.#stroke.addTo(map);
    map.getContainer().setPointerCapture(event.pointerId);
  }

  #extend(event) {
    this.#stroke?.addLatLng(this.#sheet.map.mouseEventToLatLng(event));
  }

  #takeStroke() {
    const stroke = this.#stroke;
    this.#stroke = null;
    return stroke?.remove().getLatLngs();
  }

  async #finish() {
    const path = this.#takeStroke();
    if (!path) return;
    const { map, ground } = this.#sheet;
    const step = Math.ceil(path.length / (MAX_POINTS - 1));
    const points = [...path.filter((_, index) => index % step === 0), path.at(-1)].map((one) => ground.toPoint(one));
    const beside = map.containerPointToLatLng(map.latLngToContainerPoint(path[0]).add([RADIUS, 0]));
    const reach = Math.abs(ground.toPoint(beside)[0] - points[0][0]);

    const { review, factor, fields } = this.#target;
    const answer = factor ? { [factor]: this.#chosen === NONE_OF_THESE ? null : this.#chosen } : this.#chosen === "yes";
    const call = (route, body) => callApi(reviewPath(review.name, route), { body });
    const { batch, images } = await call("strokes", { ...fields, points, reach, answer });
    updateState({});
    const undo = noticingErrors(() => call("undo", { batch }).then(() => updateState({})));
    showNotice(`${countOf(images, "cell")} answered.`, { undo });
  }
}
