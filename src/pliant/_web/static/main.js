// Draws the page from the address, and again whenever that or the collection changes.

import { ask } from "./api.js";
import { combinationsView } from "./combinations.js";
import { $, count, h, message, notify, redraw } from "./dom.js";
import { mapView } from "./map.js";
import { drawPanel, startPanel } from "./panel.js";
import { imagesView } from "./results.js";
import { change, current } from "./state.js";

const VIEWS = {
  images: { title: "Images", draw: imagesView, offered: () => true },
  combinations: { title: "Combinations", draw: combinationsView, offered: (about) => Object.keys(about.vocabulary ?? {}).length > 1 },
  map: { title: "Map", draw: mapView, offered: (about) => about.scenes > 0 },
};
const MISSING = "/static/missing.svg";
const POLL = 3000;

let about, running, shown;

/** `quietly` is for news from the collection: the page does not dim, and keeps its place. */
async function draw({ quietly = false } = {}) {
  running?.abort();
  const { signal } = (running = new AbortController());
  const state = current();
  const main = $("main");
  if (!quietly) main.setAttribute("aria-busy", "true");
  let content;
  try {
    about ??= await ask("collection", { signal });
    drawHeader(state);
    if (!(quietly && document.activeElement.matches("aside select"))) drawPanel(state, about, signal);
    const view = Object.hasOwn(VIEWS, state.view) ? VIEWS[state.view] : VIEWS.images;
    content = about.items
      ? await view.draw(state, about, signal)
      : message("This collection is empty", "Run 'pliant index' on a folder. Its images appear here as they come.");
  } catch (error) {
    content = message("That did not work", error.message, h("button", { onclick: () => draw() }, "Try again"));
    content.setAttribute("role", "alert");
  }
  if (signal.aborted) return;
  const grid = main.querySelector("[data-scroll]");
  const scrolled = grid && [grid.scrollLeft, grid.scrollTop];
  redraw(main, content);
  if (scrolled) main.querySelector("[data-scroll]")?.scrollTo(...scrolled);
  const subject = JSON.stringify([state.view, state.like, state.upload, state.plus, state.minus, state.where]);
  if (subject !== shown) main.scrollTo(0, 0);
  shown = subject;
  main.removeAttribute("aria-busy");
  running = null;
}

function drawHeader(state) {
  const words = [...state.like, ...state.minus.map((word) => `− ${word}`), ...state.plus.map((word) => `+ ${word}`)];
  document.title = [words.join(" "), about.name, "Pliant"].filter(Boolean).join(" · ");
  $("name").textContent = about.name;
  $("size").textContent = `${count(about.items, "image")} · ${about.model}`;
  const offered = Object.entries(VIEWS).filter(([, view]) => view.offered(about));
  redraw($("views"), offered.length > 1 && offered.map(([name, { title }]) =>
    h("button", { "aria-current": name === state.view && "page", "data-key": name, onclick: () => change({ view: name }) }, title)));
}

async function watch(lost = false) {
  try {
    if (!document.hidden && !running) {
      const { version } = await ask("status");
      if (lost) notify("");
      if (lost || version !== about?.version) {
        about = await ask("collection");
        if (!running) await draw({ quietly: true });
      }
      lost = false;
    }
  } catch (error) {
    lost = true;
    notify(error.message, 0);
  }
  setTimeout(() => watch(lost), POLL);
}

function startTheme() {
  const root = document.documentElement;
  root.style.colorScheme = localStorage.getItem("pliant-theme") ?? "";
  $("theme").addEventListener("click", () => {
    const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("pliant-theme", (root.style.colorScheme = dark ? "light" : "dark"));
  });
}

for (const type of ["popstate", "statechange"]) addEventListener(type, () => draw());
addEventListener("error", ({ target }) => {
  if (target instanceof HTMLImageElement && !target.src.endsWith(MISSING)) target.src = MISSING;
}, true);
startTheme();
startPanel();
draw().then(() => watch());
