// The entry point. It draws the page from the address, and again whenever the address or the collection changes.

import { callApi, forgetAnswers } from "./base/api.js";
import { byId, h, message, redraw } from "./base/dom.js";
import { joinWithDots } from "./base/format.js";
import { clearNotice, showNotice } from "./base/notice.js";
import { settlePlace, setUpPlaces } from "./base/places.js";
import { currentState, NO_REVIEW, resetState, StaleState, subjectOf, updateState } from "./base/state.js";
import { setUpTheme } from "./base/theme.js";
import { combinationsView, gridFactors } from "./combinations/combinations.js";
import { imagesView } from "./images/images.js";
import { drawViewer, setUpViewer } from "./images/viewer.js";
import { drawQuery, setUpQuery } from "./query/panel.js";
import { checkSettings, explainFailure } from "./query/stale.js";
import { withTypedVocabulary } from "./query/vocabulary.js";
import { reviewView } from "./review/review.js";

/** For each view: its tab's title, the function that builds its content, and whether a collection gets the tab. */
const VIEWS = {
  images: {
    title: "Images",
    build: imagesView,
    isOffered: () => true,
  },
  map: {
    title: "Map",
    build: async (...parts) => (await import("./map/map.js")).mapView(...parts), // only the map needs Leaflet
    isOffered: (collection) => collection.scenes > 0 || Boolean(collection.extent),
  },
  combinations: {
    title: "Combinations",
    build: combinationsView,
    isOffered: (collection) => gridFactors(collection).length > 1,
  },
  review: {
    title: "Review",
    build: reviewView,
    isOffered: () => true,
  },
};
const PLACEHOLDER_IMAGE = "/static/missing.svg";
const POLL_INTERVAL_MS = 3000;

let storedCollection = null; // the latest answer of /api/collection
let pendingDraw = null; // the AbortController of the draw in progress
let connectionLost = false;
const staleReasons = []; // why parts of the address were dropped on the way to the next drawing

/**
 * Draw the whole page, cancelling any draw in progress.
 * A `background` draw follows a change in the collection, not an action of the user, so it does not dim the page.
 */
async function drawPage({ background = false } = {}) {
  pendingDraw?.abort();
  pendingDraw = new AbortController();
  const { signal } = pendingDraw;
  const state = currentState();
  if (!background) byId("main").setAttribute("aria-busy", "true");

  let content;
  try {
    content = await buildPage(state, signal);
  } catch (error) {
    const cause = signal.aborted ? error : await explainFailure(error, state);
    if (!signal.aborted && cause instanceof StaleState) {
      staleReasons.push(cause.message);
      updateState(cause.changes, { replace: true });
    }
    content = errorMessage(cause, state);
  }
  if (signal.aborted) return;

  pendingDraw = null;
  redraw(byId("main"), content);
  byId("main").removeAttribute("aria-busy");
  content.onceInPage?.();
  settlePlace(subjectOf(state));
  drawViewer(state);
  if (staleReasons.length) showNotice(`${staleReasons.splice(0).join(" ")} That part was left out.`);
  dispatchEvent(new Event("drawn"));
}

/** Draw the header and the query, and return the content of the view. */
async function buildPage(state, signal) {
  storedCollection ??= await callApi("collection", { signal });
  const collection = await withTypedVocabulary(storedCollection, state, signal);
  if (!Object.hasOwn(VIEWS, state.view)) throw new StaleState(`There is no view “${state.view}”.`, { view: "images" });
  checkSettings(state, collection);
  signal.throwIfAborted();
  drawHeader(state, collection);

  const [content] = await Promise.all([buildView(state, collection, signal), drawQuery(state, collection, signal)]);
  return content;
}

function buildView(state, collection, signal) {
  if (!collection.items) {
    return message("This collection is empty", "Run 'pliant index' on a folder. Its images appear here as they come.");
  }
  return VIEWS[state.view].build(state, collection, signal);
}

/** Build the message for a failure, with every way out of it. */
function errorMessage(error, state) {
  const button = (title, onclick) => h("button", { onclick }, title);
  const isInReview = state.view === "review";
  const element = message(
    "That did not work",
    error.message,
    button("Try again", () => drawPage()),
    isInReview && button("All reviews", () => updateState(NO_REVIEW)),
    !isInReview && state.method !== "auto" && button("Let Pliant choose", () => updateState({ method: "auto" })),
    !isInReview && button("Start over", resetState),
  );
  element.setAttribute("role", "alert");
  return element;
}

function drawHeader(state, collection) {
  const minusTerms = state.minus.map((word) => `− ${word}`);
  const plusTerms = state.plus.map((word) => `+ ${word}`);
  const queryText = [...state.like, ...minusTerms, ...plusTerms].join(" ");
  document.title = joinWithDots([queryText, collection.name, "Pliant"]);
  document.body.dataset.view = state.view;
  byId("name").textContent = collection.name;

  const offered = Object.keys(VIEWS).filter((name) => VIEWS[name].isOffered(collection));
  const tabs = offered.map((name) => viewTab(name, state));
  redraw(byId("views"), tabs);
}

function viewTab(name, state) {
  const properties = {
    "aria-current": name === state.view ? "page" : null,
    "data-key": name,
    onclick: () => updateState({ view: name }),
  };
  return h("button", properties, VIEWS[name].title);
}

/** Check the collection for changes for as long as the page is open, except while it is hidden or being drawn. */
async function pollCollection() {
  try {
    if (!document.hidden && !pendingDraw) await refreshIfChanged();
  } catch (error) {
    connectionLost = true;
    showNotice(error.message, { persistent: true });
  }
  setTimeout(pollCollection, POLL_INTERVAL_MS);
}

/** Draw the page again if the collection has changed, or if the server is back after a failure. */
async function refreshIfChanged() {
  const { version, computed } = await callApi("status");
  showComputing(computed);
  if (connectionLost) clearNotice();
  if (connectionLost || version !== storedCollection?.version) {
    storedCollection = await callApi("collection");
    forgetAnswers();
    if (!pendingDraw) await drawPage({ background: true });
  }
  connectionLost = false;
}

/** Show how far the server has come with the features of cells, while it computes any. */
function showComputing(computed) {
  const [value, max] = computed ?? [];
  const bar = computed && h("label", {}, "Looking inside the images ", h("progress", { value, max }));
  redraw(byId("computing"), bar);
  byId("computing").hidden = !computed;
}

function replaceBrokenImage({ target }) {
  const isOwnImage = target instanceof HTMLImageElement && target.src.startsWith(`${location.origin}/api/`);
  if (isOwnImage) target.src = PLACEHOLDER_IMAGE;
}

setUpPlaces();
setUpTheme();
setUpQuery();
setUpViewer();
addEventListener("popstate", () => drawPage());
addEventListener("statechange", () => drawPage());
addEventListener("error", replaceBrokenImage, { capture: true }); // an image's error event does not bubble
drawPage().then(pollCollection);
