// An item's picture. In a search for change, that is two: the earlier date and the later.

import { imageUrl } from "./api.js";
import { h } from "./dom.js";

export const LARGE_SIZE = 1024; // the longer side, in pixels

/** Build the picture of an item, as the API gives it. `properties` go to each `img`. */
export function itemPicture(item, size, properties = {}) {
  const image = ({ id }) => h("img", { alt: "", draggable: "false", ...properties, src: imageUrl(id, size) });
  if (!item.earlier) return image(item);
  const boxes = item.changed?.map(([x, y, width, height]) => ["rect", { x, y, width, height }]);
  const dated = (one, marks) => h("span", {}, image(one), marks, h("small", {}, one.date));
  return h("span", { class: "pair" }, dated(item.earlier), dated(item, boxes && overlay(item.frame, boxes)));
}

/** Build an image's thumbnail, a click on which opens a large picture in another tab. */
export function enlargingPicture(id) {
  const link = { href: imageUrl(id, LARGE_SIZE), target: "_blank", "aria-label": `View ${id} larger` };
  return h("a", link, h("img", { src: imageUrl(id), alt: "", loading: "lazy" }));
}

/**
 * Build a drawing to lie on a picture. Its `shapes` are pairs of a tag and attributes, in the pixels of the file.
 * `frame` is the part of the file that the picture shows. If its height is negative, the picture is upside down.
 */
export function overlay([left, top, width, height], shapes) {
  const group = svg("g", { transform: `scale(1 ${Math.sign(height)}) translate(${-left} ${-top})` });
  group.append(...shapes.map(([tag, attributes]) => svg(tag, attributes)));
  const drawing = svg("svg", { class: "overlay", viewBox: `0 0 ${width} ${Math.abs(height)}`, "aria-hidden": true });
  drawing.append(group);
  return drawing;
}

export function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
