// The Review view: the list of reviews, or one review in which images are answered a screenful at a time.
// Its elements hold what the user has chosen and not yet sent, so they are kept when the page is drawn again.

import { callApi, download, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton, message, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { menu, options } from "../base/menus.js";
import { noticingErrors, oneAtATime, showNotice } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { recordState, StaleState, updateState } from "../base/state.js";
import { questionGrid, SCREENFUL } from "./cards.js";
import { CHECKS, checkView } from "./checks.js";
import { ReviewHome } from "./home.js";
import { reviewProgress, wordTables } from "./progress.js";

const AUDIT_SIZE = 100;

const DOWNLOADS = [
  { title: "Report", format: "html" },
  { title: "CSV", format: "csv" },
  { title: "Parquet", format: "parquet" },
  { title: "GeoJSON", format: "geojson", isLayer: true },
  { title: "GeoPackage", format: "gpkg", isLayer: true },
  { title: "Polygons", format: "gpkg", isLayer: true, merge: true },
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

  const { reviews } = await callApi("reviews", { signal });
  if (reviews.some(({ name }) => name === state.review)) {
    const isNew = workspace?.name !== state.review;
    if (isNew) workspace = new Workspace(state.review, collection);
    await workspace.show(Object.hasOwn(TASKS, state.task) ? state.task : "teach", state.day);
    return Object.assign(workspace.element, { onceInPage: () => isNew && workspace.focusFirstImage() });
  }

  if (state.review) {
    throw new StaleState(`There is no review called “${state.review}”.`, { review: "", task: "teach" });
  }
  workspace = null;
  home ??= new ReviewHome(collection);
  home.update(reviews, collection);
  return home.element;
}

/** One open review. */
class Workspace {
  #collection;
  #task = null;
  #summary = null;
  #day = ""; // the one date whose figures are shown
  #onlyYes = false; // whether downloads leave out the noes
  #grid = null;
  #batches = []; // the number, the task and the answers of each screenful sent from here, which Undo takes back
  #drafts = {}; // for each task, the answers that are chosen and not stored
  #wordForm = null;

  #heading = h("div", { class: "headline" });
  #progress = h("div", { class: "progress", "aria-live": "polite" });
  #tables = h("div", { class: "tables" });
  #tasks = h("div", { class: "lead" });
  #questions = h("div", { class: "questions" });
  #actions = h("div", { class: "confirm" });

  constructor(name, collection) {
    this.name = name;
    this.#collection = collection;
    const onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.#confirm(event);
    };
    const parts = [this.#heading, this.#progress, this.#tables, this.#tasks, this.#questions, this.#actions];
    this.element = persistent(h("div", { class: "review", onkeydown }, parts));
  }

  /** Renew the progress. The images on screen stay, unless the task has changed. */
  async show(task, day) {
    this.#day = day;
    await this.#loadSummary();
    if (task === this.#task) return;
    if (this.#grid) this.#drafts[this.#task] = this.#grid.read().answers;
    await this.#loadQuestions(task);
  }

  /** Let the keys work at once. */
  focusFirstImage() {
    this.#questions.querySelector(".stop")?.focus({ preventScroll: true });
  }

  #call(route, body) {
    return callApi(reviewPath(this.name, route), { body });
  }

  async #loadSummary() {
    this.#summary = await this.#call("");
    if (!this.#summary.dates.includes(this.#day)) this.#day = "";
    const shown = this.#day ? await callApi(withParameters(reviewPath(this.name), this.#ofDay())) : this.#summary;
    const loadTables = () => this.#call(withParameters("tables", this.#ofDay()));
    this.#drawHeading();
    redraw(this.#progress, reviewProgress(shown));
    this.#tables.replaceChildren(...wordTables(shown, loadTables, this.#tables.firstChild?.open));
  }

  #ofDay() {
    return this.#day ? { dates: this.#day } : {};
  }

  async #loadQuestions(task = this.#task, ids = null) {
    ids ??= task === "audit" ? this.#summary.awaiting_audit.slice(0, SCREENFUL) : null;
    const asked = ids ? this.#call("predictions", { ids }) : this.#call(withParameters("next", { n: SCREENFUL }));
    const { items } = await asked;

    this.#task = task;
    const { vocabulary } = this.#summary;
    const settings = { vocabulary, withProposals: task === "teach", drafts: this.#drafts[task] };
    this.#grid = items.length ? questionGrid(items, settings) : null;
    const hadFocus = this.element.contains(document.activeElement);
    this.#drawTasks();
    this.#questions.replaceChildren(this.#grid?.element ?? this.#nothingToAsk());
    this.#drawActions();
    if (hadFocus) this.#questions.querySelector(".stop, button")?.focus();
  }

  #confirm = oneAtATime(this.#questions, async () => {
    if (!this.#grid || this.#collection.read_only) return;
    const { answers, missing } = this.#grid.read();
    if (missing) {
      showNotice(`Answer or skip every image first. ${countOf(missing, "image")} to go.`);
      return;
    }
    const { batch } = await this.#call("answers", { answers });
    this.#batches.push({ batch, task: this.#task, answers });
    delete this.#drafts[this.#task];
    await this.#loadSummary();
    await this.#loadQuestions();
  });

  #undo = oneAtATime(this.#questions, async () => {
    const { batch, task, answers } = this.#batches.at(-1);
    const { ids } = await this.#call("undo", { batch });
    this.#batches.pop();
    if (this.#grid) this.#drafts[this.#task] = this.#grid.read().answers;
    this.#drafts[task] = answers;
    recordState({ task });
    await this.#loadSummary();
    await this.#loadQuestions(task, ids);
  });

  #drawAudit = oneAtATime(this.#questions, async () => {
    await this.#call("audit", { n: AUDIT_SIZE });
    await this.#loadSummary();
    await this.#loadQuestions();
  });

  #addWord = oneAtATime(this.#questions, async () => {
    const { factor, word } = this.#wordForm.elements;
    await this.#call("words", { vocabulary: { [factor.value]: word.value.split(",").filter((one) => one.trim()) } });
    word.value = "";
    await this.#loadSummary();
    this.#grid?.offer(this.#summary.vocabulary);
  });

  #drawHeading() {
    const { extent, scenes } = this.#collection;
    const { dates, vocabulary } = this.#summary;
    const downloads = DOWNLOADS.filter(({ isLayer }) => extent || !isLayer).map(({ title, format, merge = false }) => {
      const onclick = noticingErrors(() => {
        const parameters = { format, merge, only_yes: this.#onlyYes, ...this.#ofDay() };
        const fileName = [this.name, this.#day, merge && "polygons"].filter(Boolean).join(" ");
        return download(reviewPath(this.name, withParameters("export", parameters)), `${fileName}.${format}`);
      });
      return h("button", { onclick, "aria-label": `Download ${title}`, "data-key": title }, `↓ ${title}`);
    });
    const onchange = ({ target }) => (this.#onlyYes = target.checked);
    const onlyYes = h("label", {}, h("input", { type: "checkbox", checked: this.#onlyYes, onchange }), "Only yes");
    const days = [["", "All dates"], ...dates];
    const dayMenu = menu({ "aria-label": "The date of the figures" }, days, this.#day, (day) => updateState({ day }));
    const toList = () => updateState({ review: "", task: "teach" });
    const toMap = () => updateState({ view: "map", layer: `review:${this.name}`, word: "" });
    const mapButton = (scenes > 0 || extent) && h("button", { onclick: toMap }, "Show on the map");
    redraw(
      this.#heading,
      linkButton("← All reviews", toList),
      h("strong", {}, this.name),
      h("span", { class: "faint question", title: this.#summary.question }, this.#summary.question),
      h("span", { class: "downloads" }, dates.length > 1 && dayMenu, mapButton, downloads, !vocabulary && onlyYes),
    );
  }

  #drawTasks() {
    const tabs = Object.entries(TASKS).map(([task, { title }]) => {
      const properties = { "aria-pressed": String(task === this.#task), onclick: () => updateState({ task }) };
      return h("button", properties, title);
    });
    this.#tasks.replaceChildren(h("span", { class: "tabs" }, tabs), faint(this.#grid && TASKS[this.#task].hint));
  }

  #drawActions() {
    if (this.#collection.read_only) {
      redraw(this.#actions, faint("This server is read-only, so answers cannot be stored."));
      return;
    }
    const keys = this.#summary.vocabulary ? "S skips" : "Y yes · N no · S skips";
    this.#wordForm = this.#grid && this.#summary.vocabulary && persistent(this.#newWordForm());
    redraw(
      this.#actions,
      this.#grid && h("button", { class: "primary", onclick: this.#confirm }, "Confirm these"),
      this.#batches.length > 0 && h("button", { "data-key": "undo", onclick: this.#undo }, "Undo"),
      this.#grid && h("span", { class: "faint keys" }, `Arrows move · ${keys} · Ctrl+Enter confirms`),
      this.#wordForm,
    );
  }

  #newWordForm() {
    const factors = options(Object.keys(this.#summary.vocabulary));
    return h(
      "form",
      { onsubmit: this.#addWord },
      h("select", { name: "factor", "aria-label": "The property that lacks a word" }, factors),
      h("input", { name: "word", required: true, maxlength: 300, placeholder: "new word", "aria-label": "New word" }),
      h("button", {}, "Add"),
    );
  }

  #nothingToAsk() {
    const { answered, total, audited } = this.#summary;
    if (answered === total) return message("Every image is answered", "Download the result above.");
    if (this.#task === "teach") return message("Nothing is left to teach", "The rest are skipped or in the audit.");

    const button = h("button", { class: "primary", onclick: this.#drawAudit }, `Draw ${AUDIT_SIZE} images`);
    const [title, text] = audited
      ? ["The audit is done", "The estimate is above. More images make its ranges narrower."]
      : ["Measure the result", "Answer some images drawn at random, to learn how right the rest are. Teach first."];
    return message(title, text, !this.#collection.read_only && button);
  }
}
