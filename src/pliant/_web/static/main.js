// The entry point. It draws the page from the URL, and again whenever the URL or the collection changes.

import { callApi } from "./api.js";
import { combinationsView, factorNames } from "./combinations.js";
import { byId, clearNotice, h, message, redraw, showNotice } from "./dom.js";
import { countOf, joinWithDots } from "./format.js";
import { imagesView } from "./images.js";
import { mapView } from "./map.js";
import { drawPanel, setUpPanel } from "./panel.js";
import { reviewView } from "./review.js";
import { currentState, updateState } from "./state.js";
import { setUpTheme } from "./theme.js";
import { setUpUploads } from "./uploads.js";

/** For each view: its tab's title, the function that builds its content, and whether a collection gets the tab. */
const VIEWS = {
  images: {
    title: "Images",
    build: imagesView,
    isOffered: () => true,
  },
  review: {
    title: "Review",
    build: reviewView,
    isOffered: () => true,
  },
  combinations: {
    title: "Combinations",
    build: combinationsView,
    isOffered: (collection) => factorNames(collection).length > 1,
  },
  map: {
    title: "Map",
    build: mapView,
    isOffered: (collection) => collection.scenes > 0,
  },
};
const PLACEHOLDER_IMAGE = "/static/missing.svg";
const POLL_INTERVAL_MS = 3000;

let collection = null; // the latest answer of /api/collection
let pendingDraw = null; // the AbortController of the draw in progress
let shownSubject = null; // the view and query on screen, to tell when to scroll back to the top
let connectionLost = false;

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
    collection ??= await callApi("collection", { signal });
    drawHeader(state);
    const wouldCloseMenu = background && document.activeElement.matches("aside select");
    if (!wouldCloseMenu) drawPanel(state, collection, signal);
    content = await buildView(state, signal);
  } catch (error) {
    content = errorMessage(error);
  }
  if (signal.aborted) return;

  showContent(content, state);
  byId("main").removeAttribute("aria-busy");
  pendingDraw = null;
}

function buildView(state, signal) {
  if (!collection.items) {
    return message("This collection is empty", "Run 'pliant index' on a folder. Its images appear here as they come.");
  }
  const view = Object.hasOwn(VIEWS, state.view) ? VIEWS[state.view] : VIEWS.images;
  return view.build(state, collection, signal);
}

function errorMessage(error) {
  const retryButton = h("button", { onclick: () => drawPage() }, "Try again");
  const { review, check, view } = currentState();
  const toList = () => updateState({ review: "", check: "" });
  const listButton = view === "review" && (review || check) && h("button", { onclick: toList }, "All reviews");
  const element = message("That did not work", error.message, retryButton, " ", listButton);
  element.setAttribute("role", "alert");
  return element;
}

/** Put the content in the main area. An inner grid keeps its scroll position; a new subject starts at the top. */
function showContent(content, state) {
  const main = byId("main");
  if (content === main.firstChild) return; // a view that keeps itself up to date
  const oldGrid = main.querySelector("[data-scroll]");
  const gridPosition = oldGrid ? { left: oldGrid.scrollLeft, top: oldGrid.scrollTop } : null;
  redraw(main, content);
  if (gridPosition) main.querySelector("[data-scroll]")?.scrollTo(gridPosition);

  const { view, review, check, like, upload, plus, minus, where } = state;
  const subject = JSON.stringify([view, review, check, like, upload, plus, minus, where]);
  if (subject !== shownSubject) main.scrollTo(0, 0);
  shownSubject = subject;
}

function drawHeader(state) {
  const minusTerms = state.minus.map((word) => `− ${word}`);
  const plusTerms = state.plus.map((word) => `+ ${word}`);
  const queryText = [...state.like, ...minusTerms, ...plusTerms].join(" ");
  document.title = joinWithDots([queryText, collection.name, "Pliant"]);
  document.body.dataset.view = state.view;
  byId("name").textContent = collection.name;
  byId("size").textContent = `${countOf(collection.items, "image")} · ${collection.model}`;

  const offered = Object.keys(VIEWS).filter((name) => VIEWS[name].isOffered(collection));
  const tabs = offered.map((name) => viewTab(name, state));
  redraw(byId("views"), tabs.length > 1 && tabs);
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
  const { version } = await callApi("status");
  if (connectionLost) clearNotice();
  if (connectionLost || version !== collection?.version) {
    collection = await callApi("collection");
    if (!pendingDraw) await drawPage({ background: true });
  }
  connectionLost = false;
}

function replaceBrokenImage({ target }) {
  if (target instanceof HTMLImageElement && !target.src.endsWith(PLACEHOLDER_IMAGE)) target.src = PLACEHOLDER_IMAGE;
}

addEventListener("popstate", () => drawPage());
addEventListener("statechange", () => drawPage());
addEventListener("error", replaceBrokenImage, { capture: true }); // an image's error event does not bubble
setUpTheme();
setUpPanel();
setUpUploads();
drawPage().then(pollCollection);
