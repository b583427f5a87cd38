// The images that stand out. The user unticks those that an export should leave out, and the collection stores that.

import { callApi, withParameters } from "../base/api.js";
import { faint, h, message } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { noticingErrors } from "../base/notice.js";
import { enlargingPicture } from "../base/pictures.js";

const MAX_OUTLIERS = 300;

/** Fetch and build the check's content. */
export async function outlierCheck(collection, signal) {
  const { outliers } = await callApi(withParameters("outliers", { k: MAX_OUTLIERS }), { signal });
  if (!outliers.length) return message("No outliers", "No image stands out from the rest.");

  const advice = outliers.some(({ keep }) => keep !== null) ? "Untick those that an export should leave out." : "";
  const text = `${countOf(outliers.length, "image")}, the worst first. ${advice} Pliant deletes no file.`;
  const cards = outliers.map((outlier) => outlierCard(outlier, collection.read_only));
  const list = h("div", { class: "copies outliers" }, h("ul", { class: "cards" }, cards));
  return [h("p", { class: "lead" }, faint(text)), list];
}

function outlierCard({ id, kind, keep }, isReadOnly) {
  let isKept = keep;
  const onchange = noticingErrors(async ({ target }) => {
    const wanted = target.checked;
    try {
      await callApi("duplicates", { body: { keep: { [id]: wanted ? null : false } } });
      isKept = wanted;
    } finally {
      target.checked = isKept;
    }
  });
  const properties = { type: "checkbox", checked: keep, disabled: isReadOnly, "aria-label": `Keep ${id}`, onchange };
  const picture = enlargingPicture(id);
  return h("li", { class: "card" }, picture, h("label", {}, keep !== null && h("input", properties), id), faint(kind));
}
