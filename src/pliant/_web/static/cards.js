// A grid of images, each of which can be picked, marked or viewed.

import { imageUrl } from "./api.js";
import { $, h, withArrows } from "./dom.js";
import { mark, pick } from "./state.js";

const labelsOf = (item) => [...Object.values(item.labels), item.date].filter(Boolean).join(" · ");

/** `shared` holds the ids to flag as found by both methods. */
export function cards(items, { marks = false, shared = null, choose = pick, format = (score) => score.toFixed(3) } = {}) {
  return withArrows(h("ul", { class: "cards" }, items.map((item, place) => {
    const actions = { v: ["⤢", "View", () => view(item)] };
    if (marks) Object.assign(actions, { g: ["✓", "Good", () => mark("good", item.id)], b: ["✕", "Bad", () => mark("bad", item.id)] });
    const onkeydown = (event) => event.ctrlKey || event.metaKey || actions[event.key.toLowerCase()]?.[2]();
    const ranked = "score" in item;
    return h("li", { class: "card", "data-id": item.id, onkeydown },
      h("button", { class: "stop", "aria-label": `Use ${item.id} as the example`, "data-key": `card ${place}`, onclick: () => choose(item.id) },
        h("img", { src: imageUrl(item.id), alt: "", loading: "lazy", draggable: "false" })),
      h("div", { class: "actions" }, Object.values(actions).reverse().map(([sign, name, onclick]) =>
        h("button", { class: `round ${name.toLowerCase()}`, tabindex: -1, title: name, "aria-label": `${name}: ${item.id}`, onclick }, sign))),
      shared?.has(item.id) && h("span", { class: "both" }, "both"),
      h("div", { class: "caption", title: item.id },
        h("span", { class: "id" }, h("bdi", {}, item.id)), ranked && h("span", { class: "faint" }, format(item.score))),
      h("div", { class: "caption faint" }, h("span", {}, labelsOf(item))));
  })));
}

function view(item) {
  const close = () => $("viewer").close();
  $("viewer").onclick = (event) => event.target === $("viewer") && close();
  $("viewer").replaceChildren(h("div", {},
    h("img", { src: imageUrl(item.id, 1024), alt: item.id }),
    h("p", {}, item.id, " ", h("span", { class: "faint" }, labelsOf(item))),
    h("button", { onclick: close }, "Close"), " ",
    h("button", { onclick: () => (close(), pick(item.id, { view: "images" })) }, "Use as the example")));
  $("viewer").showModal();
}
