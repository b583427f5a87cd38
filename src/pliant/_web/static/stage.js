// A scene that can be panned and zoomed. Its units are the scene's pixels; detail is fetched for what is in sight.

import { h, svg } from "./dom.js";

const PREVIEW = 1536;

export class Stage {
  constructor(scene, onPick) {
    this.scene = scene;
    this.onPick = onPick;
    this.whole = { width: scene.width, height: scene.height, preserveAspectRatio: "none" };
    [this.detail, this.over] = [svg("g"), svg("g")];
    const loaded = () => this.element.classList.remove("loading");
    const preview = svg("image", { ...this.whole, href: this.url({ size: PREVIEW }), onload: loaded, onerror: loaded });
    this.canvas = svg("svg", { tabindex: 0, role: "application", "data-key": "stage", "aria-label": "The scene. Arrows pan, plus and minus zoom, and Enter picks the centre." },
      preview, this.detail, this.over);
    const button = (text, label, onclick) => h("button", { "aria-label": label, title: label, onclick }, text);
    this.element = h("div", { class: "stage loading" }, this.canvas, h("div", { class: "zoom" },
      button("+", "Zoom in", () => this.zoom(1.6)), button("−", "Zoom out", () => this.zoom(1 / 1.6)), button("⤢", "Show all", () => this.fit())));
    this.listen();
    this.fit();
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  url(parameters) {
    return `/api/scenes/${this.scene.number}/preview?${new URLSearchParams(parameters)}`;
  }

  overlay(heat, boxes) {
    this.over.replaceChildren(svg("g", {}, heat && svg("image", { ...this.whole, class: "heat", href: heat }), boxes));
  }

  light(id) {
    for (const box of this.over.querySelectorAll("[data-id]")) box.classList.toggle("lit", box.dataset.id === id);
  }

  fit() {
    [this.x, this.y, this.magnified] = [this.scene.width / 2, this.scene.height / 2, 1];
    this.draw();
  }

  /** Scene pixels for each pixel of the screen. */
  get unit() {
    const { clientWidth, clientHeight } = this.element;
    return Math.max(this.scene.width / (clientWidth || 1), this.scene.height / (clientHeight || 1)) / this.magnified;
  }

  point({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [this.x + (clientX - left - width / 2) * this.unit, this.y + (clientY - top - height / 2) * this.unit];
  }

  pan(across, down) {
    this.x = Math.min(Math.max(this.x + across, 0), this.scene.width);
    this.y = Math.min(Math.max(this.y + down, 0), this.scene.height);
    this.draw();
  }

  zoom(factor, [x, y] = [this.x, this.y]) {
    const before = this.magnified;
    this.magnified = Math.max(1, Math.min(before * factor, Math.max(4, 8 * this.unit * before)));
    const share = 1 - before / this.magnified;
    this.pan((x - this.x) * share, (y - this.y) * share);
  }

  pick([x, y]) {
    if (x >= 0 && y >= 0 && x < this.scene.width && y < this.scene.height) this.onPick(Math.floor(x), Math.floor(y));
  }

  draw() {
    const [width, height] = [this.element.clientWidth * this.unit, this.element.clientHeight * this.unit];
    if (!width) return;
    const [left, top] = [this.x - width / 2, this.y - height / 2];
    this.canvas.setAttribute("viewBox", [left, top, width, height].join(" "));
    this.canvas.style.fontSize = `${13 * this.unit}px`;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.sharpen(left, top, width, height), 200);
  }

  sharpen(left, top, wide, high) {
    const longest = Math.max(this.scene.width, this.scene.height);
    if (longest <= PREVIEW || this.unit > (0.8 * longest) / PREVIEW) return this.detail.replaceChildren();
    const [column, row] = [left, top].map((edge) => Math.max(0, Math.floor(edge)));
    const width = Math.min(this.scene.width, Math.ceil(left + wide)) - column;
    const height = Math.min(this.scene.height, Math.ceil(top + high)) - row;
    const size = Math.max(16, Math.min(2048, Math.round((Math.max(width, height) / this.unit) * devicePixelRatio)));
    const image = svg("image", { x: column, y: row, width, height, preserveAspectRatio: "none", href: this.url({ column, row, width, height, size }) });
    image.addEventListener("load", () => {
      while (image.previousSibling) image.previousSibling.remove();
    });
    this.detail.append(image);
  }

  listen() {
    let drag = null;
    const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
    on("pointerdown", (event) => {
      if (event.button) return;
      drag = { last: event, moved: 0 };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (!drag) return;
      const [across, down] = [drag.last.clientX - event.clientX, drag.last.clientY - event.clientY];
      drag = { last: event, moved: drag.moved + Math.hypot(across, down) };
      this.pan(across * this.unit, down * this.unit);
    });
    on("pointerup", (event) => {
      if (drag?.moved < 5) this.pick(this.point(event));
      drag = null;
    });
    on("pointercancel", () => (drag = null));
    on("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), this.point(event));
    });
    on("keydown", (event) => {
      const step = 60 * this.unit;
      const action = {
        ArrowLeft: () => this.pan(-step, 0), ArrowRight: () => this.pan(step, 0),
        ArrowUp: () => this.pan(0, -step), ArrowDown: () => this.pan(0, step),
        "+": () => this.zoom(1.6), "=": () => this.zoom(1.6), "-": () => this.zoom(1 / 1.6),
        Enter: () => this.pick([this.x, this.y]),
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }
}
