// The panel's pictures: the examples, and the hits that are marked.

import { imageUrl, uploadUrl } from "../base/api.js";
import { byId, h, redraw } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { removeFrom } from "./actions.js";

const IMAGE_SIZE = 320; // pixels

export function drawExamples(state) {
  redraw(byId("examples"), imageFigures(state, "like"), imageFigures(state, "upload"));
  const marks = [...imageFigures(state, "good"), ...imageFigures(state, "bad")];
  redraw(byId("marks"), marks.length > 0 && [h("h2", {}, "Marked"), h("div", {}, marks)]);
}

/** Build a figure with a remove button for each image in one of the state's lists. */
function imageFigures(state, list) {
  const isUpload = list === "upload";
  return state[list].map((id) => {
    const name = isUpload ? "your image" : id;
    const label = `Remove ${name}`;
    const onclick = () => removeFrom(list, id);
    return h(
      "figure",
      { class: list, "data-key": id, title: name },
      h("img", { src: isUpload ? uploadUrl(id) : imageUrl(id, IMAGE_SIZE), alt: "" }),
      h("figcaption", {}, fileName(name)),
      h("button", { class: "round", "aria-label": label, title: label, onclick }, "✕"),
    );
  });
}
