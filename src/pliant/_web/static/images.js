// The Images view: the whole collection, the hits of one method, or the hits of two methods side by side.

import { callApi } from "./api.js";
import { cardGrid } from "./cards.js";
import { h, message } from "./dom.js";
import { countOf } from "./format.js";
import { hasQuery, requestFilters, searchRequest, updateState } from "./state.js";
import { searchSummary } from "./summary.js";

const MAX_PER_REQUEST = 500; // the most hits or items that the server gives at once
const MIN_BROWSED = 96; // the number of items shown at first when there is no query

/** Fetch and build the view's content. */
export function imagesView(state, collection, signal) {
  return hasQuery(state) ? searchResults(state, collection, signal) : browseItems(state, signal);
}

/** Build a column of hits for each method. If only one of two methods fails, its column shows why. */
async function searchResults(state, collection, signal) {
  const methods = [state.method, state.versus].filter(Boolean);
  const requests = methods.map((method) => searchRequest(state, method));
  const outcomes = await Promise.allSettled(requests.map((body) => callApi("search", { body, signal })));
  if (outcomes.every((outcome) => outcome.status === "rejected")) throw outcomes[0].reason;

  const hitLists = outcomes.map((outcome) => outcome.value?.hits ?? []);
  const isComparison = methods.length > 1;
  const sharedIds = isComparison ? idsInBoth(...hitLists) : null;
  const sections = outcomes.map((outcome, index) =>
    h("section", { class: "result" }, methodColumn(outcome, requests[index], collection, sharedIds)),
  );

  const k = Number(state.k);
  const mayHaveMore = k < MAX_PER_REQUEST && outcomes.some((outcome) => outcome.value?.hits.length === k);
  return [
    h("div", { class: isComparison ? "columns" : "" }, sections),
    mayHaveMore && showMoreButton(Math.min(2 * k, MAX_PER_REQUEST)),
  ];
}

function idsInBoth(firstHits, secondHits) {
  const secondIds = new Set(secondHits.map((hit) => hit.id));
  return new Set(firstHits.map((hit) => hit.id).filter((id) => secondIds.has(id)));
}

/** Build the content of one method's column, from the settled promise of its search. */
function methodColumn(outcome, request, collection, sharedIds) {
  if (outcome.status === "rejected") return message(request.method, outcome.reason.message);
  const result = outcome.value;
  const summary = searchSummary(result, request, collection);
  if (!result.hits.length) return [summary, message("No hits", "Loosen the filters.")];
  return [summary, cardGrid(result.hits, { markable: true, sharedIds })];
}

/** Build a grid of the items that pass the filters. */
async function browseItems(state, signal) {
  const wanted = Math.max(Number(state.k) || 0, MIN_BROWSED);
  const { total, items } = await fetchItems(requestFilters(state), wanted, signal);
  if (!total) return message("No images", "None passes these filters.");

  const hint = `${countOf(total, "image")}. Click one to find others like it, then take words away and add others.`;
  return [h("p", { class: "lead faint" }, hint), cardGrid(items), items.length < total && showMoreButton(2 * wanted)];
}

/** Fetch up to `wanted` items, in as many requests as that takes. `total` counts all that pass the filters. */
async function fetchItems(filters, wanted, signal) {
  const fetchPage = (range) => callApi("items", { body: { ...filters, ...range }, signal });

  const { total, items } = await fetchPage({ limit: Math.min(wanted, MAX_PER_REQUEST) });
  while (items.length < Math.min(wanted, total)) {
    const page = await fetchPage({ offset: items.length, limit: Math.min(wanted - items.length, MAX_PER_REQUEST) });
    if (!page.items.length) break; // the collection shrank between requests
    items.push(...page.items);
  }
  return { total, items };
}

function showMoreButton(k) {
  const onclick = () => updateState({ k }, { replace: true });
  return h("button", { class: "more", "data-key": "more", onclick }, "Show more");
}
