// An item's picture. In a search for change, that is two: the earlier date and the later.

import { imageUrl } from "./api.js";
import { h } from "./dom.js";

/** Build the picture of an item, as the API gives it. `properties` go to each `img`. */
export function itemPicture(item, size, properties = {}) {
  const image = ({ id }) => h("img", { alt: "", draggable: "false", ...properties, src: imageUrl(id, size) });
  if (!item.earlier) return image(item);
  const dated = (one) => h("span", {}, image(one), h("small", {}, one.date));
  return h("span", { class: "pair" }, dated(item.earlier), dated(item));
}
