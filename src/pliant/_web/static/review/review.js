// The Review view: the list of reviews, or one review with its figures, its downloads and its tasks.
// Its elements hold what the user has chosen and not yet sent, so they are kept when the page is drawn again.

import { callApi, download, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { menu } from "../base/menus.js";
import { noticingErrors, oneAtATime, showNotice } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { NO_REVIEW, StaleState, updateState } from "../base/state.js";
import { Asking } from "./asking.js";
import { SIZES } from "./cards.js";
import { CHECKS, checkView } from "./checks.js";
import { ReviewHome } from "./home.js";
import { Looking } from "./looking.js";
import { reviewProgress, wordTables } from "./progress.js";

const DOWNLOADS = [
  { title: "Report", format: "html" },
  { title: "CSV", format: "csv" },
  { title: "Parquet", format: "parquet" },
  { title: "GeoJSON", format: "geojson", isLayer: true },
  { title: "GeoPackage", format: "gpkg", isLayer: true },
  { title: "Polygons", format: "gpkg", isLayer: true, merge: true, isOfItems: true },
  { title: "Rasters", format: "zip", isOfCells: true },
];

const TASKS = {
  teach: {
    title: "Teach",
    hint: "These are the images that would teach most. Correct the wrong proposals, and confirm.",
  },
  audit: {
    title: "Audit",
    hint: "These are drawn at random, to measure the result. No proposal is shown, so that none can sway you.",
  },
  answers: {
    title: "Answers",
    hint: "These have been answered, the latest first. A change is stored at once.",
  },
  results: {
    title: "Results",
    hint: "The least sure come first. A change is stored at once.",
  },
};

let home = null;
let workspace = null;
let openCheck = null; // its name and its element

/** Bring the view up to date, and return its element. */
export async function reviewView(state, collection, signal) {
  if (Object.hasOwn(CHECKS, state.check)) {
    if (openCheck?.name !== state.check) {
      openCheck = { name: state.check, element: await checkView(state.check, collection, signal) };
    }
    return openCheck.element;
  }
  openCheck = null;

  const { reviews, deleted } = await callApi("reviews", { signal });
  if (reviews.some(({ name }) => name === state.review)) {
    const isNew = workspace?.name !== state.review;
    if (isNew) workspace = new Workspace(state.review, collection);
    const task = Object.hasOwn(TASKS, state.task) ? state.task : "teach";
    await workspace.show({ ...state, task });
    return Object.assign(workspace.element, { onceInPage: () => isNew && workspace.focusFirstImage() });
  }

  if (state.review) {
    throw new StaleState(`There is no review called “${state.review}”.`, NO_REVIEW);
  }
  workspace = null;
  home ??= new ReviewHome(collection);
  home.update(reviews, deleted, collection);
  return home.element;
}

/** One open review. */
class Workspace {
  summary = null;

  #day = ""; // the one date whose figures are shown
  #onlyYes = false; // whether downloads leave out the noes
  #asking = new Asking(this);
  #looking = new Looking(this);

  #heading = h("div", { class: "headline" });
  #progress = h("div", { class: "progress", "aria-live": "polite" });
  #tables = h("div", { class: "tables" });
  #tasks = h("div", { class: "lead" });
  #body = h("div");

  constructor(name, collection) {
    this.name = name;
    this.collection = collection;
    const parts = [this.#heading, this.#progress, this.#tables, this.#tasks, this.#body];
    this.element = persistent(h("div", { class: "review" }, parts));
  }

  /** The parameters that limit a request to the chosen date. */
  get ofDay() {
    return this.#day ? { dates: this.#day } : {};
  }

  get #isOfItems() {
    return this.summary.unit !== "cells" && !this.summary.counts_objects;
  }

  /** Renew the progress, and show the state's task. */
  async show(wanted) {
    this.#day = wanted.day;
    await this.loadSummary();
    const usualSize = this.summary.counts_objects ? "large" : "small";
    const state = { ...wanted, size: Object.hasOwn(SIZES, wanted.size) ? wanted.size : usualSize };
    const body = ["teach", "audit"].includes(state.task) ? this.#asking : this.#looking;
    await body.show(state);
    this.#drawTasks(state, body.hasImages);
    redraw(this.#body, body.element);
  }

  /** Let the keys work at once. */
  focusFirstImage() {
    this.#body.querySelector(".stop")?.focus({ preventScroll: true });
  }

  /** Unless it is to be `whole`, a result of many cells or objects is left out, and can be asked for. */
  async loadSummary({ whole = false } = {}) {
    const path = withParameters(reviewPath(this.name), { quick: !whole });
    this.summary = await callApi(path);
    if (!this.summary.dates.includes(this.#day)) this.#day = "";
    const pathOfDay = withParameters(reviewPath(this.name), { quick: !whole, ...this.ofDay });
    const shown = this.#day ? await callApi(pathOfDay) : this.summary;
    const loadTables = () => callApi(reviewPath(this.name, withParameters("tables", this.ofDay)));
    this.#drawHeading();
    const compute = oneAtATime(this.#progress, () => this.loadSummary({ whole: true }));
    const computeButton = !shown.predicted && h("p", {}, h("button", { onclick: compute }, "Compute the result"));
    redraw(this.#progress, reviewProgress(shown), computeButton);
    this.#tables.replaceChildren(...wordTables(shown, loadTables, this.#tables.firstChild?.open));
  }

  #drawHeading() {
    const { extent, scenes } = this.collection;
    const { dates, question } = this.summary;
    const days = [["", "All dates"], ...dates];
    const chooseDay = (day) => updateState({ day, from: 0 });
    const dayMenu = menu({ "aria-label": "The date of the figures" }, days, this.#day, chooseDay);
    const toMap = () => updateState({ view: "map", layer: `review:${this.name}`, word: "", ...this.ofDay });
    const mapButton = (scenes > 0 || extent) && h("button", { onclick: toMap }, "Show on the map");
    redraw(
      this.#heading,
      linkButton("← All reviews", () => updateState(NO_REVIEW)),
      h("strong", {}, this.name),
      h("span", { class: "faint question", title: question }, question),
      h("span", { class: "downloads" }, dates.length > 1 && dayMenu, mapButton, this.#downloads(), this.#reuse()),
    );
  }

  #downloads() {
    const { unit, vocabulary, counts_objects: countsObjects } = this.summary;
    const isOffered = ({ isLayer, isOfItems, isOfCells }) =>
      (!isLayer || this.collection.extent) && (!isOfItems || this.#isOfItems) && (!isOfCells || unit === "cells");
    const offered = DOWNLOADS.filter(isOffered);
    const buttons = offered.map(({ title, format, merge = false }) => {
      const onclick = noticingErrors(() => {
        const parameters = { format, merge, only_yes: this.#onlyYes, ...this.ofDay };
        const fileName = [this.name, this.#day, merge && "polygons"].filter(Boolean).join(" ");
        return download(reviewPath(this.name, withParameters("export", parameters)), `${fileName}.${format}`);
      });
      return h("button", { onclick, "aria-label": `Download ${title}`, "data-key": title }, `↓ ${title}`);
    });
    const onchange = ({ target }) => (this.#onlyYes = target.checked);
    const onlyYes = h("label", {}, h("input", { type: "checkbox", checked: this.#onlyYes, onchange }), "Only yes");
    return [buttons, !vocabulary && !countsObjects && onlyYes];
  }

  /** Build the buttons that save what was taught, and that make labels of the result. */
  #reuse() {
    const button = (title, hint, action) =>
      h("button", { "data-key": title, title: hint, onclick: noticingErrors(action) }, title);
    const changeLabels = async (method) => {
      const { adopted } = await callApi(reviewPath(this.name, "labels"), { method });
      const text = `${countOf(adopted, "image")} now have labels from this result, marked as the model's.`;
      showNotice(method === "POST" ? text : "The model's labels are gone. The answers stay.");
      await this.loadSummary();
    };
    const save = () => download(withParameters("saved-reviews", { name: this.name }), `${this.name}.review`);
    const adopt = () => changeLabels("POST");
    const { adopted } = this.summary;
    const labelButtons = [
      button(adopted ? "Update labels" : "Use as labels", "Label the images that have no label by this result", adopt),
      adopted > 0 && button("Remove labels", "Take away the labels that the model gave", () => changeLabels("DELETE")),
    ];
    const saveButton = button("↓ Saved review", "All that was taught, to start from in another collection", save);
    return [saveButton, !this.collection.read_only && this.#isOfItems && labelButtons];
  }

  #drawTasks(state, hasImages) {
    const tabs = Object.entries(TASKS).map(([task, { title }]) => {
      const onclick = () => updateState({ task, from: 0 });
      return h("button", { "data-key": task, "aria-pressed": String(task === state.task), onclick }, title);
    });
    const sizes = Object.keys(SIZES).map((size) => [size, `${size} pictures`]);
    const sizeMenu = menu({ "aria-label": "Size", class: "size" }, sizes, state.size, (size) => updateState({ size }));
    const hint = [TASKS[state.task].hint, this.#unitHint].join(" ");
    redraw(this.#tasks, h("span", { class: "tabs" }, tabs), faint(hasImages && hint), sizeMenu);
  }

  get #unitHint() {
    if (this.summary.counts_objects) return "Click every object. A click on a mark takes it away.";
    if (this.summary.tagged.length) return "Which of these does it show? Press each tag that fits.";
    return this.summary.unit === "cells" ? "Answer for the marked square." : "";
  }
}
