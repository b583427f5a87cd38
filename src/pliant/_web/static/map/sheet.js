// One Leaflet map of a ground, with its controls and its layers.

import { h, redraw } from "../base/dom.js";
import { decimal } from "../base/format.js";
import { persistent } from "../base/patch.js";
import { Brush } from "./brush.js";
import * as L from "./leaflet.js";
import { Outlines } from "./outlines.js";
import { PictureLayer } from "./picture-layer.js";

const PANES = { scenes: 250, imagery: 300, colours: 350 }; // their z-indices, between Leaflet's tiles and its lines
const MIN_SCENE_SIDE = 24; // screen pixels
const ZOOM_SNAP = 0.25;
const FIT_PADDING = [12, 12]; // screen pixels
const DOUBLE_CLICK_MS = 300; // a click waits this long for a second one
const POSITION_DECIMALS = 7;
const REACH = 8; // screen pixels, within which a click picks a point
const POPUP = 190; // screen pixels
const WIDE_POPUP = 280; // for two dates, or for marking objects
const POINT_ZOOM = 16; // at which a single point is shown
const BASEMAP_MAX_ZOOM = 19; // few tile servers go further, so closer views enlarge this

export class Sheet {
  #container = h("div", { role: "application", "aria-label": "The map. Arrows pan, + and - zoom, and Enter picks." });
  #notes = h("div", { class: "map-notes", role: "status" });
  #readout = h("output", { class: "readout", "aria-live": "off" });
  #resizeObserver = new ResizeObserver(() => this.#followSize());
  #clickTimer;
  #basemapFailed = false;
  #isPlaced = false;

  /**
   * Build the sheet as `element`, for the caller to put in the page and then to give a position.
   *
   * @param {object} ground An `Earth` or a `ScenePixels`.
   * @param {object} settings
   * @param {?{address: string, credit: string}} settings.basemap
   * @param {(point: number[]) => void} settings.onPick Called for a single click, and for Enter.
   * @param {() => void} settings.onMove
   */
  constructor(ground, { basemap, onPick, onMove }) {
    this.ground = ground;
    this.element = persistent(h("div", { class: "sheet" }, this.#container, this.#notes));
    const options = { zoomSnap: ZOOM_SNAP, attributionControl: false, trackResize: false, boxZoom: false };
    this.map = L.map(this.#container, { ...ground.mapOptions, ...options });
    for (const [name, zIndex] of Object.entries(PANES)) this.map.createPane(name).style.zIndex = zIndex;

    const drawNotes = () => this.#drawNotes();
    this.imagery = new PictureLayer(this, "map/scenes", "imagery", drawNotes);
    this.colours = new PictureLayer(this, "map/layer", "colours", drawNotes);
    this.outlines = new Outlines(this);
    this.brush = new Brush(this);
    this.#addControls();
    if (basemap && ground.isEarth) this.#addBasemap(basemap);
    this.#addListeners(onPick);
    this.map.on("moveend", onMove);
    this.#resizeObserver.observe(this.#container);
  }

  /** Whether the sheet is in the page, and has a position. */
  get isOpen() {
    return this.#isPlaced && this.element.isConnected;
  }

  /** The centre and the zoom, as the address holds them. */
  get position() {
    const centre = this.ground.toPoint(this.map.getCenter());
    return [...centre.map((value) => decimal(value, POSITION_DECIMALS)), this.map.getZoom()].join(",");
  }

  /** How far from a click a point may lie to be picked, in degrees. */
  get reach() {
    return this.ground.isEarth ? (REACH * 360) / this.map.options.crs.scale(this.map.getZoom()) : 0;
  }

  /** Go to a `position`, and return whether it was one. */
  goTo(position) {
    const numbers = position.split(",").map(Number);
    if (numbers.length !== 3 || !numbers.every(Number.isFinite)) return false;
    if (this.#isPlaced && position === this.position) return true;
    const [x, y, zoom] = numbers;
    this.#jump(() => this.map.setView(this.ground.toLatLng([x, y]), zoom, { animate: false }));
    return true;
  }

  /** Show some points, with a margin on each side as a share of their extent. */
  fit(points, margin = 0) {
    const bounds = L.latLngBounds(this.latLngs(points)).pad(margin);
    const maxZoom = bounds.getNorthWest().equals(bounds.getSouthEast()) ? POINT_ZOOM : undefined;
    this.#jump(() => this.map.fitBounds(bounds, { animate: false, padding: FIT_PADDING, maxZoom }));
  }

  fitAll() {
    this.fit(this.ground.scenes.flatMap((scene) => this.ground.sceneOutline(scene)));
  }

  /** Return whether a tile is in sight, in a scene that is more than a dot. */
  shows(item) {
    const points = this.ground.tileOutline(item);
    if (!points || this.isDot(this.ground.scenes.find(({ number }) => number === item.scene))) return false;
    return this.map.getBounds().contains(L.latLngBounds(this.latLngs(points)).getCenter());
  }

  /** Return whether any part of an outline's box is in sight. */
  meets(points) {
    return this.map.getBounds().intersects(L.latLngBounds(this.latLngs(points)));
  }

  /** Return whether a scene is too small on the screen to be drawn. */
  isDot(scene) {
    const onScreen = this.latLngs(this.ground.sceneOutline(scene)).map((corner) => this.map.project(corner));
    const { x, y } = L.bounds(onScreen).getSize();
    return Math.max(x, y) < MIN_SCENE_SIDE;
  }

  /** Return two corners of what is in sight. */
  corners() {
    const bounds = this.map.getBounds();
    return [bounds.getSouthWest(), bounds.getNorthEast()].map((corner) => this.ground.toPoint(corner));
  }

  latLngs(points) {
    return points.map((point) => this.ground.toLatLng(point));
  }

  /** Open a popup with an element in it, and give that the focus. */
  openPopup(point, content) {
    const width = content.querySelector(".overlay, .pair") ? WIDE_POPUP : POPUP;
    this.map.openPopup(content, this.ground.toLatLng(point), { minWidth: width, maxWidth: width });
    content.querySelector("button")?.focus({ preventScroll: true });
  }

  close() {
    this.#isPlaced = false;
    clearTimeout(this.#clickTimer);
    this.#resizeObserver.disconnect();
    this.map.remove();
  }

  #jump(move) {
    this.#followSize();
    this.map.closePopup();
    if (this.#isPlaced) this.map.stop();
    else this.map.setView([0, 0], 0); // Leaflet does not measure a map that has no position
    this.map.invalidateSize({ animate: false });
    this.#isPlaced = true;
    move();
  }

  #followSize() {
    if (this.isOpen) this.map.invalidateSize({ animate: false });
  }

  #addControls() {
    const showAll = h("button", { title: "Show all", "aria-label": "Show all", onclick: () => this.fitAll() }, "⤢");
    this.#addControl("topleft", h("div", { class: "leaflet-bar show-all" }, showAll));
    this.#addControl("bottomright", this.#readout);
    if (this.ground.isEarth) L.control.scale({ imperial: false }).addTo(this.map);
  }

  #addControl(position, element) {
    L.DomEvent.disableClickPropagation(element);
    Object.assign(L.control({ position }), { onAdd: () => element }).addTo(this.map);
  }

  #addBasemap({ address, credit }) {
    // Tile servers commonly refuse a request with no referrer. The origin alone tells them nothing of the query.
    const settings = { maxZoom: this.map.getMaxZoom(), maxNativeZoom: BASEMAP_MAX_ZOOM, referrerPolicy: "origin" };
    const setFailed = (hasFailed) => {
      this.#basemapFailed = hasFailed;
      this.#drawNotes();
    };
    const tiles = L.tileLayer(address, settings).addTo(this.map);
    tiles.on({ loading: () => setFailed(false), tileerror: () => setFailed(true) });
    if (credit) this.#addControl("bottomright", h("small", { class: "readout" }, credit));
  }

  #addListeners(onPick) {
    const showPlace = (latLng) => {
      this.#readout.value = this.ground.describe(this.ground.toPoint(latLng));
    };
    this.map.on("mousemove", ({ latlng }) => showPlace(latlng));
    this.map.on("moveend mouseout", () => showPlace(this.map.getCenter()));
    this.map.on("click dblclick zoomstart", () => clearTimeout(this.#clickTimer));
    this.map.on("click", ({ latlng }) => {
      if (this.brush.isOn) return;
      this.#clickTimer = setTimeout(onPick, DOUBLE_CLICK_MS, this.ground.toPoint(latlng));
    });
    this.#container.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target === this.#container) {
        onPick(this.ground.toPoint(this.map.getCenter()));
      } else if (event.key === "Escape") {
        this.#container.focus();
        this.map.closePopup();
      }
    });
  }

  #drawNotes() {
    const layers = [this.imagery, this.colours];
    const failed = layers.filter(({ error }) => error);
    const texts = new Set([
      ...failed.map(({ error }) => `The map cannot be drawn. ${error.message}`),
      ...layers.flatMap(({ notes }) => notes.slice(0, 2)),
    ]);
    if (this.#basemapFailed) texts.add("Some of the basemap did not load.");

    const retry = () => layers.forEach((layer) => layer.retry());
    const retryButton = failed.length > 0 && h("button", { onclick: retry }, "Try again");
    redraw(
      this.#notes,
      [...texts].map((text) => h("p", {}, text)),
      retryButton,
    );
    this.element.toggleAttribute(
      "data-loading",
      layers.some(({ isLoading }) => isLoading),
    );
  }
}
