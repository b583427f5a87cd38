// What colours the map's tiles: a search's scores, or what a review has found.

import { callApi, reviewPath } from "../base/api.js";
import { faint, h, linkButton } from "../base/dom.js";
import { menu } from "../base/menus.js";
import { splitLabel, StaleState, updateState } from "../base/state.js";
import { reviewProgress } from "../review/progress.js";

const REVIEW_PREFIX = "review:";

/**
 * Return the state's layer: its `fields` for a request, or null; the `controls` that choose it; and for a review,
 * that `review`'s summary and a `heading` for the view.
 */
export async function chooseLayer(state, results, signal) {
  const { reviews } = await callApi("reviews", { signal });
  const searches = (results?.columns ?? []).filter(({ result }) => result);
  const searchNames = ["scores", "versus"].slice(0, searches.length);
  const choices = [
    ...searchNames.map((name, index) => [
      name,
      searches.length > 1 ? `scores of ${searches[index].result.method}` : "scores",
    ]),
    ...reviews.map(({ name }) => [REVIEW_PREFIX + name, `review: ${name}`]),
    ["none", "nothing"],
  ];
  const isOffered = choices.some(([value]) => value === state.layer);
  if (!isOffered && state.layer.startsWith(REVIEW_PREFIX)) {
    throw new StaleState(`There is no review called “${reviewName(state)}”.`, { layer: "scores", word: "" });
  }

  const chosen = isOffered ? state.layer : (searchNames[0] ?? "none");
  const onChoose = (layer) => updateState({ layer, word: "" });
  const layerMenu =
    choices.length > 1 && h("label", {}, "Colour ", menu({ "aria-label": "Colour by" }, choices, chosen, onChoose));
  const layer = chosen.startsWith(REVIEW_PREFIX)
    ? await reviewLayer(state, signal)
    : searchLayer(searches[searchNames.indexOf(chosen)]);
  return { ...layer, controls: [layerMenu, layer.controls] };
}

function reviewName(state) {
  return state.layer.slice(REVIEW_PREFIX.length);
}

function searchLayer(search) {
  if (!search) return { fields: null };
  const key = faint("typical ", h("span", { class: "ramp" }), " best");
  return { fields: { search: { ...search.request, k: 1 } }, controls: key };
}

async function reviewLayer(state, signal) {
  const review = await callApi(reviewPath(reviewName(state)), { signal });
  const classes = Object.entries(review.vocabulary ?? {}).flatMap(([factor, words]) =>
    words.map((word) => [`${factor}=${word}`, `${factor}: ${word} (${review.predicted[factor][word]})`]),
  );
  const chosen = classes.some(([value]) => value === state.word) ? state.word : classes[0]?.[0];
  const [factor, word] = chosen ? splitLabel(chosen) : [];

  const classMenu =
    chosen && menu({ "aria-label": "Word to show" }, classes, chosen, (value) => updateState({ word: value }));
  const swatch = (kind) => h("span", { class: `swatch ${kind}` });
  const key = faint(swatch("predicted"), " by the model  ", swatch("answered"), " by you");
  const open = () => updateState({ view: "review", review: review.name, check: "" });
  const heading = h(
    "div",
    { class: "progress" },
    h("div", { class: "headline" }, h("strong", {}, review.name), linkButton("Go on with this review", open)),
    reviewProgress({ ...review, notes: [] }),
  );
  return { fields: { review: review.name, factor, word }, controls: [classMenu, key], review, heading };
}
