// The Images view: a sample of the collection, the hits of one method, or the hits of two methods side by side.

import { askApi } from "../base/api.js";
import { h, message } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { MAX_PER_REQUEST, requestFilters } from "../base/requests.js";
import { hasAny, hasQuery, NO_FILTERS } from "../base/state.js";
import { cardGrid, showMoreButton } from "./cards.js";
import { Results } from "./results.js";

/** Fetch and build the view's content. */
export async function imagesView(state, collection, signal) {
  if (!hasQuery(state)) return browseItems(state, collection, signal);
  const results = await Results.fetch(state, collection, signal);
  return [results.summaries(), results.cards()];
}

/** Build a grid of the items that pass the filters. */
async function browseItems(state, collection, signal) {
  const { total, items } = await fetchItems(requestFilters(state), Number(state.k), signal);
  if (!total) return message("No images", "None passes these filters.");

  const among = hasAny(state, NO_FILTERS) ? " after the filters" : "";
  const pick = collection.takes_words ? "Search by words above, or pick" : "Pick";
  const hint = `${countOf(total, "image")}${among}. ${pick} an image to find others like it.`;
  return [h("p", { class: "faint" }, hint), cardGrid(items), items.length < total && showMoreButton(items.length)];
}

/** Fetch up to `wanted` items, in as many requests as that takes. `total` counts all that pass the filters. */
async function fetchItems(filters, wanted, signal) {
  const items = [];
  let page;
  do {
    const range = { offset: items.length, limit: Math.min(wanted - items.length, MAX_PER_REQUEST) };
    page = await askApi("items", { body: { ...filters, ...range, varied: true }, signal });
    items.push(...page.items);
  } while (page.items.length > 0 && items.length < Math.min(wanted, page.total));
  return { total: page.total, items };
}
