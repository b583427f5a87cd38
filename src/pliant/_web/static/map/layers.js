// What colours the map's tiles: a search's scores, or what a review has found.

import { askApi, callApi, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton } from "../base/dom.js";
import { inWords } from "../base/format.js";
import { menu } from "../base/menus.js";
import { svg } from "../base/pictures.js";
import { NO_REVIEW, splitLabel, StaleState, updateState } from "../base/state.js";
import { reviewProgress } from "../review/progress.js";

const REVIEW_PREFIX = "review:";
const SEARCH_LAYERS = ["scores", "versus"]; // of the first method, and of the second
const NO_LAYER = "none";
const REVIEW_KEY = Object.entries({ predicted: "by the model", answered: "answered yes", denied: "answered no" });
const OBJECT_KEY = Object.entries({ predicted: "by the model", answered: "clicked" });

export class Layer {
  /** The summary of the review that is shown, or null. */
  review;
  /** Some tiles that show where that review's results lie. */
  results = [];

  #figures; // the review's summary for the dates on show, or null if it has no tile of those
  #colours; // of each factor's words, in a review of cells
  #choices;
  #chosen;
  #search;
  #word;

  /** Return the state's layer, or the nearest that there is. `shownDates` are those on the map, if not all are. */
  static async fetch(state, results, shownDates, signal) {
    const { reviews } = await callApi("reviews", { signal });
    let review = null;
    if (state.layer.startsWith(REVIEW_PREFIX)) {
      const name = state.layer.slice(REVIEW_PREFIX.length);
      if (!reviews.some((other) => other.name === name)) {
        throw new StaleState(`There is no review called “${name}”.`, { layer: "scores", word: "" });
      }
      review = await callApi(withParameters(reviewPath(name), { quick: true }), { signal });
    }
    const searches = (results?.columns ?? []).filter(({ result }) => result);
    const layer = new Layer(state, searches, reviews, review);
    if (review) await layer.#fetchResults(shownDates, signal);
    return layer;
  }

  async #fetchResults(shownDates, signal) {
    this.results = (await askApi("map/results", { body: this.fields, signal })).items;
    const { name, dates } = this.review;
    if (this.isOfCells && this.review.vocabulary) this.#colours = await callApi(reviewPath(name, "key"), { signal });
    const own = dates.filter((date) => shownDates?.includes(date));
    if (!shownDates || this.isOfChange || own.length === dates.length) this.#figures = this.review;
    else if (!own.length) this.#figures = null;
    else {
      const path = withParameters(reviewPath(name), { quick: true, dates: spanOf(own) });
      this.#figures = await callApi(path, { signal });
    }
  }

  /** Whether it is a review of change, whose colours suit either date. */
  get isOfChange() {
    return Boolean(this.review?.is_of_change);
  }

  get isOfCells() {
    return this.review?.unit === "cells";
  }

  /** The factor that is shown, if the review has any. */
  get factor() {
    return this.#word && splitLabel(this.#word)[0];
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
      this.review && faint(this.#key(swatch)),
    ];
  }

  #key(swatch) {
    if (this.#colours && !this.fields.word) {
      return Object.entries(this.#colours[this.factor]).map(([word, rgb]) => {
        const own = svg("svg", { class: "swatch word", viewBox: "0 0 1 1" });
        own.append(svg("rect", { width: 1, height: 1, fill: `rgb(${rgb})` }));
        return [own, ` ${word} `];
      });
    }
    const kinds = this.review.counts_objects ? OBJECT_KEY : REVIEW_KEY;
    return kinds.map(([kind, title]) => [swatch(kind), ` ${title} `]);
  }

  /** Build the review's progress, to stand above the map; or return null if the layer is no review. */
  heading() {
    if (!this.review) return null;
    const { name } = this.review;
    const open = () => updateState({ ...NO_REVIEW, view: "review", review: name });
    const headline = h("div", { class: "headline" }, h("strong", {}, name), linkButton("Go on with this review", open));
    const elsewhere = h("p", {}, `It has no tile of this date. It is of ${inWords(this.review.dates.slice(-3))}.`);
    const progress = this.#figures ? reviewProgress({ ...this.#figures, notes: [] }) : elsewhere;
    return h("div", { class: "progress" }, headline, progress);
  }

  /** The words of a review that has a vocabulary, each with its count. */
  get #wordChoices() {
    const count = (factor, word) => (this.isOfCells ? "" : ` (${this.#figures?.predicted[factor][word] ?? 0})`);
    return Object.entries(this.review?.vocabulary ?? {}).flatMap(([factor, words]) => [
      ...(this.isOfCells ? [[`${factor}=`, `${factor}: all words`]] : []),
      ...words.map((word) => [`${factor}=${word}`, `${factor}: ${word}${count(factor, word)}`]),
    ]);
  }
}

/** Return some dates, which are in rising order, as a filter. */
export function spanOf(dates) {
  return `${dates[0]}/${dates.at(-1)}`;
}

/** Return the value if it is among a menu's choices. */
function offered(choices, value) {
  return choices.find(([own]) => own === value)?.[0];
}
