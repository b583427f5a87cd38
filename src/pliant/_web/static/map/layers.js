// What colours the map's tiles: a search's scores, or what a review has found.

import { callApi, reviewPath } from "../base/api.js";
import { faint, h, linkButton } from "../base/dom.js";
import { menu } from "../base/menus.js";
import { splitLabel, StaleState, updateState } from "../base/state.js";
import { reviewProgress } from "../review/progress.js";

const REVIEW_PREFIX = "review:";
const SEARCH_LAYERS = ["scores", "versus"]; // of the first method, and of the second
const NO_LAYER = "none";

export class Layer {
  /** The summary of the review that is shown, or null. */
  review;

  #choices;
  #chosen;
  #search;
  #word;

  /** Return the state's layer, or the nearest that there is. */
  static async fetch(state, results, signal) {
    const { reviews } = await callApi("reviews", { signal });
    let review = null;
    if (state.layer.startsWith(REVIEW_PREFIX)) {
      const name = state.layer.slice(REVIEW_PREFIX.length);
      if (!reviews.some((other) => other.name === name)) {
        throw new StaleState(`There is no review called “${name}”.`, { layer: "scores", word: "" });
      }
      review = await callApi(reviewPath(name), { signal });
    }
    const searches = (results?.columns ?? []).filter(({ result }) => result);
    return new Layer(state, searches, reviews, review);
  }

  constructor(state, searches, reviews, review) {
    const searchTitle = ({ result }) => (searches.length > 1 ? `scores of ${result.method}` : "scores");
    this.#choices = [
      ...searches.map((search, index) => [SEARCH_LAYERS[index], searchTitle(search)]),
      ...reviews.map(({ name }) => [REVIEW_PREFIX + name, `review: ${name}`]),
      [NO_LAYER, "nothing"],
    ];
    this.#chosen = offered(this.#choices, state.layer) ?? (searches.length ? SEARCH_LAYERS[0] : NO_LAYER);
    this.#search = searches[SEARCH_LAYERS.indexOf(this.#chosen)];
    this.review = review;
    this.#word = offered(this.#wordChoices, state.word) ?? this.#wordChoices[0]?.[0];
  }

  /** The fields of the request for its picture, or null if there is none. */
  get fields() {
    if (this.#search) return { search: { ...this.#search.request, k: 1 } };
    if (!this.review) return null;
    const [factor, word] = this.#word ? splitLabel(this.#word) : [];
    return { review: this.review.name, factor, word };
  }

  /** Build the menus that choose the layer, and its key. */
  controls() {
    if (this.#choices.length < 2) return null;
    const chooseLayer = (layer) => updateState({ layer, word: "" });
    const chooseWord = (word) => updateState({ word });
    const swatch = (kind) => h("span", { class: `swatch ${kind}` });
    return [
      h("label", {}, "Colour ", menu({ "aria-label": "Colour by" }, this.#choices, this.#chosen, chooseLayer)),
      this.#word && menu({ "aria-label": "Word to show" }, this.#wordChoices, this.#word, chooseWord),
      this.#search && faint("typical ", h("span", { class: "ramp" }), " best"),
      this.review && faint(swatch("predicted"), " by the model ", swatch("answered"), " by you"),
    ];
  }

  /** Build the review's progress, to stand above the map; or return null if the layer is no review. */
  heading() {
    if (!this.review) return null;
    const { name } = this.review;
    const open = () => updateState({ view: "review", review: name, check: "" });
    const headline = h("div", { class: "headline" }, h("strong", {}, name), linkButton("Go on with this review", open));
    return h("div", { class: "progress" }, headline, reviewProgress({ ...this.review, notes: [] }));
  }

  /** The words of a review that has a vocabulary, each with its count. */
  get #wordChoices() {
    return Object.entries(this.review?.vocabulary ?? {}).flatMap(([factor, words]) =>
      words.map((word) => [`${factor}=${word}`, `${factor}: ${word} (${this.review.predicted[factor][word]})`]),
    );
  }
}

/** Return the value if it is among a menu's choices. */
function offered(choices, value) {
  return choices.find(([own]) => own === value)?.[0];
}
