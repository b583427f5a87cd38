// A layer of the map that the server draws as one picture, and draws again after each move.

import { callApi, Refusal } from "../base/api.js";
import * as L from "./leaflet.js";

const MARGIN = 0.15; // of the map's size on each side, so that a short drag shows no blank edge
const MAX_SIDE = 2560; // the server's limit, in pixels
const RETRY_MS = 3000;

export class PictureLayer {
  notes = []; // the server's, on the picture that is shown
  error = null;
  isLoading = false;

  #sheet;
  #route;
  #pane;
  #onChange;
  #subject = null;
  #shownKey = null;
  #overlay = null;
  #retryTimer;

  /** `onChange` is called whenever the public fields have changed. */
  constructor(sheet, route, pane, onChange) {
    this.#sheet = sheet;
    this.#route = route;
    this.#pane = pane;
    this.#onChange = onChange;
    sheet.map.on("moveend", () => this.refresh());
  }

  /** Show the picture of a request's `fields`, or none for null. A new `version` of the collection draws it again. */
  show(fields, version) {
    const isOutdated = JSON.stringify(fields) !== JSON.stringify(this.#subject?.fields);
    if (isOutdated) this.#overlay?.setOpacity(0.4);
    this.#subject = fields && { fields, version };
    this.refresh();
  }

  /** Fetch what the map now needs. Only one request is open at a time, so fast moves do not pile up on the server. */
  async refresh() {
    if (this.isLoading) return;
    let wanted;
    while ((wanted = this.#wanted())?.key !== this.#shownKey && wanted) {
      this.isLoading = true;
      this.error = null;
      this.#onChange();
      await this.#load(wanted);
    }
    if (!this.#subject) this.#clear();
    this.isLoading = false;
    this.#onChange();
  }

  retry() {
    clearTimeout(this.#retryTimer);
    this.#shownKey = null;
    this.refresh();
  }

  async #load({ key, body, bounds }) {
    try {
      const { picture, notes } = await callApi(this.#route, { body });
      const image = Object.assign(new Image(), { src: picture });
      await image.decode();
      this.#clear();
      this.notes = notes;
      if (this.#sheet.isOpen)
        this.#overlay = L.imageOverlay(image, bounds, { pane: this.#pane }).addTo(this.#sheet.map);
    } catch (error) {
      this.#clear();
      this.error = error;
      clearTimeout(this.#retryTimer);
      const isServerAway = !(error instanceof Refusal);
      if (isServerAway) this.#retryTimer = setTimeout(() => this.retry(), RETRY_MS);
    }
    this.#shownKey = key;
  }

  #clear() {
    this.#overlay?.remove();
    this.#overlay = null;
    this.#shownKey = null;
    this.notes = [];
    this.error = null;
  }

  /** Return the request for what is in sight, with the bounds of its picture; or null if nothing is wanted. */
  #wanted() {
    const { map, ground, isOpen } = this.#sheet;
    if (!this.#subject || !isOpen) return null;
    const { min, max } = map.getPixelBounds();
    const margin = map.getSize().multiplyBy(MARGIN).round();
    const [left, top] = ground.toPoint(map.unproject(min.subtract(margin)));
    const [right, bottom] = ground.toPoint(map.unproject(max.add(margin)));

    const topLeft = ground.toLatLng([left, top]);
    const bottomRight = ground.toLatLng([right, bottom]);
    const size = map.project(bottomRight).subtract(map.project(topLeft));
    if (size.x < 1 || size.y < 1) return null; // the map has been dragged off the Earth
    const { x: width, y: height } = size
      .multiplyBy(Math.min(devicePixelRatio, MAX_SIDE / size.x, MAX_SIDE / size.y))
      .round();

    const body = { ...this.#subject.fields, box: [left, top, right, bottom], width, height };
    return { key: JSON.stringify([body, this.#subject.version]), body, bounds: [topLeft, bottomRight] };
  }
}
