// A viewer in which a scene can be panned, zoomed and clicked.
//
// It is an SVG whose units are the scene's pixels, with three layers: a preview of the whole scene, a sharper image of
// the part in sight, and an overlay. Panning and zooming only change the viewBox.

import { withParameters } from "./api.js";
import { h, svg } from "./dom.js";

const PREVIEW_SIZE = 1536; // the longer side of the whole scene's preview, in pixels
const MIN_DETAIL_SIZE = 16; // the server's limits on an image's longer side, in pixels
const MAX_DETAIL_SIZE = 2048;
const DETAIL_THRESHOLD = 0.8; // detail is fetched once a screen pixel covers at most this much of a preview pixel
const DETAIL_DELAY_MS = 200; // how long the view must rest before that

const ZOOM_STEP = 1.6; // for one press of a button or key
const MAX_SCREEN_PIXELS_PER_SCENE_PIXEL = 8;
const ALWAYS_ALLOWED_ZOOM = 4; // even for a scene so small that this exceeds the limit above
const WHEEL_ZOOM_PER_PIXEL = 0.002; // natural logarithms of the zoom; a wheel reports either pixels or lines
const WHEEL_ZOOM_PER_LINE = 0.05;

const PAN_STEP = 60; // screen pixels, for one press of an arrow key
const CLICK_TOLERANCE = 5; // screen pixels; a pointer that moves this far is dragging
const LABEL_FONT_SIZE = 13; // screen pixels

function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** The viewer of one scene, with its position and zoom. */
export class Stage {
  #onPick;
  #canvas;
  #detailLayer = svg("g");
  #overlayLayer = svg("g");
  #centre; // the point of the scene at the middle of the stage
  #zoom; // 1 when the whole scene just fits
  #drag = null; // while a pointer is down: its last event, and how far it has moved
  #detailTimer;

  /**
   * Build the viewer as `element`, for the caller to put in the page.
   *
   * @param {{number: number, width: number, height: number}} scene
   * @param {(column: number, row: number) => void} onPick Called with the pixel that the user picks.
   */
  constructor(scene, onPick) {
    this.scene = scene;
    this.#onPick = onPick;
    this.#canvas = this.#buildCanvas();
    this.element = h("div", { class: "stage loading" }, this.#canvas, this.#buildZoomButtons());
    this.#addListeners();
    this.#showAll();
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** Replace the overlay by a heat map of the whole scene, if there is one, and SVG outlines on top of it. */
  setOverlay(heatMapUrl, outlines) {
    const heatMap = heatMapUrl ? this.#wholeSceneImage({ class: "heat", href: heatMapUrl }) : null;
    this.#overlayLayer.replaceChildren(svg("g", {}, heatMap, outlines));
  }

  setHeatMapVisible(visible) {
    this.element.classList.toggle("plain", !visible);
  }

  /** Highlight the outline of the item with this id, and no other. */
  highlight(id) {
    for (const outline of this.#overlayLayer.querySelectorAll("[data-id]")) {
      outline.classList.toggle("lit", outline.dataset.id === id);
    }
  }

  // Elements

  #buildCanvas() {
    const endLoading = () => this.element.classList.remove("loading");
    const href = this.#previewUrl({ size: PREVIEW_SIZE });
    const preview = this.#wholeSceneImage({ href, onload: endLoading, onerror: endLoading });
    const properties = {
      tabindex: 0,
      role: "application",
      "data-key": "stage",
      "aria-label": "The scene. Arrows pan, plus and minus zoom, and Enter picks the centre.",
    };
    return svg("svg", properties, preview, this.#detailLayer, this.#overlayLayer);
  }

  #buildZoomButtons() {
    const button = (symbol, label, onclick) => h("button", { "aria-label": label, title: label, onclick }, symbol);
    return h(
      "div",
      { class: "zoom" },
      button("+", "Zoom in", () => this.#zoomBy(ZOOM_STEP)),
      button("−", "Zoom out", () => this.#zoomBy(1 / ZOOM_STEP)),
      button("⤢", "Show all", () => this.#showAll()),
    );
  }

  #wholeSceneImage(properties) {
    const { width, height } = this.scene;
    return svg("image", { width, height, preserveAspectRatio: "none", ...properties });
  }

  #previewUrl(parameters) {
    return withParameters(`/api/scenes/${this.scene.number}/preview`, parameters);
  }

  // Panning and zooming

  /** The number of scene pixels that one screen pixel spans. The element has no size until it is in the page. */
  get #scale() {
    const scaleToFitWidth = this.scene.width / (this.element.clientWidth || 1);
    const scaleToFitHeight = this.scene.height / (this.element.clientHeight || 1);
    return Math.max(scaleToFitWidth, scaleToFitHeight) / this.#zoom;
  }

  /** Return the point of the scene that lies under a pointer event. */
  #scenePoint({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return {
      x: this.#centre.x + (clientX - left - width / 2) * this.#scale,
      y: this.#centre.y + (clientY - top - height / 2) * this.#scale,
    };
  }

  #showAll() {
    this.#centre = { x: this.scene.width / 2, y: this.scene.height / 2 };
    this.#zoom = 1;
    this.#draw();
  }

  /** Move the centre by a distance in scene pixels, but not out of the scene. */
  #panBy(dx, dy) {
    this.#centre = {
      x: clamp(this.#centre.x + dx, 0, this.scene.width),
      y: clamp(this.#centre.y + dy, 0, this.scene.height),
    };
    this.#draw();
  }

  /** Multiply the zoom by a factor, while the `anchor`, a point of the scene, stays where it is on the screen. */
  #zoomBy(factor, anchor = this.#centre) {
    const oldZoom = this.#zoom;
    const maxZoom = Math.max(ALWAYS_ALLOWED_ZOOM, MAX_SCREEN_PIXELS_PER_SCENE_PIXEL * this.#scale * oldZoom);
    this.#zoom = clamp(oldZoom * factor, 1, maxZoom);
    const shareOfWay = 1 - oldZoom / this.#zoom;
    this.#panBy((anchor.x - this.#centre.x) * shareOfWay, (anchor.y - this.#centre.y) * shareOfWay);
  }

  // Drawing

  /** Set the viewBox from the centre and the zoom, and schedule a sharper image of what it shows. */
  #draw() {
    const width = this.element.clientWidth * this.#scale;
    const height = this.element.clientHeight * this.#scale;
    if (!width) return;
    const left = this.#centre.x - width / 2;
    const top = this.#centre.y - height / 2;
    this.#canvas.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    this.#canvas.style.fontSize = `${LABEL_FONT_SIZE * this.#scale}px`;

    clearTimeout(this.#detailTimer);
    this.#detailTimer = setTimeout(() => this.#loadDetail({ left, top, width, height }), DETAIL_DELAY_MS);
  }

  /** Fetch the part of the scene within the viewport at the screen's resolution, if the preview is too coarse. */
  #loadDetail(viewport) {
    if (this.#isPreviewSharpEnough()) {
      this.#detailLayer.replaceChildren();
      return;
    }
    const column = Math.max(0, Math.floor(viewport.left));
    const row = Math.max(0, Math.floor(viewport.top));
    const width = Math.min(this.scene.width, Math.ceil(viewport.left + viewport.width)) - column;
    const height = Math.min(this.scene.height, Math.ceil(viewport.top + viewport.height)) - row;
    const devicePixels = Math.round((Math.max(width, height) / this.#scale) * devicePixelRatio);
    const size = clamp(devicePixels, MIN_DETAIL_SIZE, MAX_DETAIL_SIZE);

    const href = this.#previewUrl({ column, row, width, height, size });
    const image = svg("image", { x: column, y: row, width, height, preserveAspectRatio: "none", href });
    // Older images stay until this one has loaded, so that the view does not blur in between.
    image.addEventListener("load", () => {
      while (image.previousSibling) image.previousSibling.remove();
    });
    this.#detailLayer.append(image);
  }

  #isPreviewSharpEnough() {
    const longerSide = Math.max(this.scene.width, this.scene.height);
    return longerSide <= PREVIEW_SIZE || this.#scale > (DETAIL_THRESHOLD * longerSide) / PREVIEW_SIZE;
  }

  // Input

  #addListeners() {
    const on = (type, listener) => this.#canvas.addEventListener(type, listener, { passive: false });
    on("pointerdown", (event) => this.#startDrag(event));
    on("pointermove", (event) => this.#continueDrag(event));
    on("pointerup", (event) => this.#endDrag(event));
    on("pointercancel", () => {
      this.#drag = null;
    });
    on("wheel", (event) => this.#handleWheel(event));
    on("keydown", (event) => this.#handleKey(event));
  }

  #startDrag(event) {
    const isPrimaryButton = event.button === 0;
    if (!isPrimaryButton) return;
    this.#drag = { lastEvent: event, distance: 0 };
    this.#canvas.setPointerCapture(event.pointerId);
  }

  #continueDrag(event) {
    if (!this.#drag) return;
    const { lastEvent, distance } = this.#drag;
    const dx = lastEvent.clientX - event.clientX;
    const dy = lastEvent.clientY - event.clientY;
    this.#drag = { lastEvent: event, distance: distance + Math.hypot(dx, dy) };
    this.#panBy(dx * this.#scale, dy * this.#scale);
  }

  #endDrag(event) {
    const wasClick = this.#drag !== null && this.#drag.distance < CLICK_TOLERANCE;
    if (wasClick) this.#pick(this.#scenePoint(event));
    this.#drag = null;
  }

  #handleWheel(event) {
    event.preventDefault();
    const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? WHEEL_ZOOM_PER_PIXEL : WHEEL_ZOOM_PER_LINE;
    this.#zoomBy(Math.exp(-event.deltaY * rate), this.#scenePoint(event));
  }

  #handleKey(event) {
    const step = PAN_STEP * this.#scale;
    const actions = {
      ArrowLeft: () => this.#panBy(-step, 0),
      ArrowRight: () => this.#panBy(step, 0),
      ArrowUp: () => this.#panBy(0, -step),
      ArrowDown: () => this.#panBy(0, step),
      "+": () => this.#zoomBy(ZOOM_STEP),
      "=": () => this.#zoomBy(ZOOM_STEP), // the plus key without Shift
      "-": () => this.#zoomBy(1 / ZOOM_STEP),
      Enter: () => this.#pick(this.#centre),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #pick({ x, y }) {
    const isInScene = x >= 0 && y >= 0 && x < this.scene.width && y < this.scene.height;
    if (isInScene) this.#onPick(Math.floor(x), Math.floor(y));
  }
}
