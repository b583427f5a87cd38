// The outcome of the state's search: a column for its method, and another for any that it is compared with.

import { askApi } from "../base/api.js";
import { h, message } from "../base/dom.js";
import { MAX_PER_REQUEST, searchRequest } from "../base/requests.js";
import { cardGrid, showMoreButton } from "./cards.js";
import { searchSummary } from "./summary.js";

export class Results {
  #state;
  #collection;

  /** Search by each of the state's methods. If only one of two fails, its column says why. */
  static async fetch(state, collection, signal) {
    const requests = [state.method, state.versus].filter(Boolean).map((method) => searchRequest(state, method));
    const outcomes = await Promise.allSettled(requests.map((body) => askApi("search", { body, signal })));
    if (outcomes.every(({ status }) => status === "rejected")) throw outcomes[0].reason;

    const columns = outcomes.map(({ value, reason }, index) => ({
      request: requests[index],
      result: value,
      hits: value?.hits ?? [],
      error: reason,
    }));
    return new Results(columns, state, collection);
  }

  /** Each of the `columns` has its `request` and its `hits`, and either the whole `result` or an `error`. */
  constructor(columns, state, collection) {
    this.columns = columns;
    this.#state = state;
    this.#collection = collection;
  }

  get #isComparison() {
    return this.columns.length > 1;
  }

  /** Build what stands above the hits. */
  summaries() {
    const namesMethod = this.#isComparison || Boolean(this.#state.scores);
    return this.#sideBySide("summaries", ({ request, result, error }) =>
      error
        ? h("p", { class: "reason" }, error.message)
        : searchSummary(result, request, this.#collection, namesMethod),
    );
  }

  /** Build the cards, with any more of `cardGrid`'s settings, and the button for more. */
  cards(settings = {}) {
    const sharedIds = this.#isComparison ? idsInBoth(...this.columns.map(({ hits }) => hits)) : null;
    const ranking = { ranked: true, sharedIds, withScores: Boolean(this.#state.scores), ...settings };
    const grids = this.#sideBySide("hits", ({ hits, error }) =>
      hits.length ? cardGrid(hits, ranking) : !error && message("No hits", "No other image passes these filters."),
    );
    const { k } = this.columns[0].request;
    const mayHaveMore = k < MAX_PER_REQUEST && this.columns.some(({ hits }) => hits.length === k);
    return [grids, mayHaveMore && showMoreButton(k)];
  }

  #sideBySide(name, build) {
    const sections = this.columns.map((column) => h("section", {}, build(column)));
    return h("div", { class: this.#isComparison ? `${name} columns` : name }, sections);
  }
}

function idsInBoth(firstHits, secondHits) {
  const secondIds = new Set(secondHits.map((hit) => hit.id));
  return new Set(firstHits.map((hit) => hit.id).filter((id) => secondIds.has(id)));
}
