// The list of a collection's reviews, and the forms that start one.

import { callApi, reviewPath } from "../base/api.js";
import { faint, h, linkButton, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { options } from "../base/menus.js";
import { noticingErrors } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { parseVocabulary, vocabularyText } from "../base/requests.js";
import { NO_REVIEW, updateState } from "../base/state.js";
import { CHECKS } from "./checks.js";
import { freeName, startReview, startTaught } from "./start.js";

export class ReviewHome {
  #list = h("ul", { class: "reviews" });
  #deleted = h("div");
  #isReadOnly;

  constructor(collection) {
    this.#isReadOnly = collection.read_only;
    const starters = [findAllForm(collection), labellingForm(collection), taughtForm(collection)];
    const forms = this.#isReadOnly ? faint("This server is read-only.") : starters;
    const checks = Object.entries(CHECKS).map(([check, { title }]) =>
      h("button", { onclick: () => updateState({ check }) }, title),
    );
    const above = [h("div", { class: "starters" }, forms), h("div", { class: "lead" }, checks)];
    this.element = persistent(h("div", { class: "review" }, above, this.#list, this.#deleted));
  }

  /** Show the reviews and the deleted ones, as the API lists them. The forms keep what has been typed. */
  update(reviews, deleted, collection) {
    const words = this.element.querySelector("textarea");
    if (words) words.defaultValue = vocabularyText(collection.vocabulary);
    const rows = reviews.map((review) => row(review, openButton(review), !this.#isReadOnly && deleteButton(review)));
    redraw(this.#list, rows);

    const latest = [...new Map(deleted.map((review) => [review.name, review])).values()]; // of each name
    const deletedRows = latest.map((review) => row(review, review.name, restoreButton(review, reviews)));
    const isOpen = Boolean(this.#deleted.firstChild?.open);
    const list = h("ul", { class: "deleted" }, deletedRows);
    const details = h("details", { open: isOpen }, h("summary", {}, countOf(latest.length, "deleted review")), list);
    redraw(this.#deleted, latest.length > 0 && !this.#isReadOnly && details);
  }
}

function row({ name, question, answered }, title, button) {
  const about = [h("span", { class: "faint question" }, question), faint(`${answered.toLocaleString("en")} answered`)];
  return h("li", { "data-key": name }, title, about, button);
}

function restoreButton({ name }, reviews) {
  const onclick = noticingErrors(async () => {
    const isTaken = reviews.some((review) => review.name === name);
    await callApi(reviewPath(name, "restore"), { body: { name: isTaken ? await freeName(name) : name } });
    updateState({});
  });
  return h("button", { onclick, "aria-label": `Restore ${name}` }, "Restore");
}

function openButton({ name }) {
  return linkButton(name, () => updateState({ ...NO_REVIEW, review: name }));
}

function deleteButton({ name, answered }) {
  const onclick = noticingErrors(async () => {
    const question = `Delete “${name}” with its ${countOf(answered, "answer")}? You can restore it from this list.`;
    if (answered && !confirm(question)) return;
    await callApi(reviewPath(name), { method: "DELETE" });
    updateState({}); // draws the list again
  });
  return h("button", { onclick, "aria-label": `Delete ${name}` }, "Delete");
}

const UNITS = {
  item: "Decide each whole image",
  object: "Count objects inside the images",
  cell: "Map the ground, in cells of 8 pixels",
};

/** Build the menu of those of some units that a collection can have. Cells are only of scenes. */
function unitMenu(label, units, { scenes }) {
  const choices = units.filter((unit) => unit !== "cell" || scenes > 0).map((unit) => [unit, UNITS[unit]]);
  return h("select", { "aria-label": label, hidden: choices.length < 2 }, options(choices));
}

function findAllForm(collection) {
  const placeholder = "storage tanks";
  const input = h("input", { required: true, maxlength: 300, placeholder, "aria-label": "What to find" });
  const text = "Say what to look for. Answer yes or no for a few images, and get all of them, with a count.";
  const unit = unitMenu("What to find it in", ["item", "object", "cell"], collection);
  const start = () => startReview(input.value, { text: input.value, unit: unit.value });
  return starter("Find all of something", text, [input, unit], start);
}

function labellingForm(collection) {
  const placeholder = "colour: red, blue, green\ntype: shirt, jeans";
  const properties = { required: true, rows: 3, placeholder, "aria-label": "Words for each property" };
  const input = h("textarea", properties);
  const text =
    "List each property's words on a line. Correct a few proposals, and get labels for all. " +
    "Of a property called “tags”, an image may have several.";
  const unit = unitMenu("What to label", ["item", "cell"], collection);
  return starter("Label everything", text, [input, unit], () => {
    const vocabulary = parseVocabulary(input.value);
    return startReview(Object.keys(vocabulary ?? {}).join(" and "), { vocabulary, unit: unit.value });
  });
}

function taughtForm(collection) {
  const file = h("input", { type: "file", required: true, "aria-label": "A saved review" });
  const [first, last] = collection.dates ?? [];
  const dateInput = (name) => h("input", { name, maxlength: 300, placeholder: name, "aria-label": `Change: ${name}` });
  const dates = first === last ? [] : ["before", "after"].map(dateInput);
  const text = "Use what you have taught in another collection of the same model.";
  const inputs = [file, dates.length > 0 && h("span", { class: "lead" }, faint("If it is of change:"), dates)];
  const start = () => startTaught(file.files[0], Object.fromEntries(dates.map(({ name, value }) => [name, value])));
  return starter("Start from a saved review", text, inputs, start);
}

function starter(title, text, input, start) {
  const button = h("button", { class: "primary", "aria-label": `Start: ${title}` }, "Start");
  const onsubmit = noticingErrors(async (event) => {
    event.preventDefault();
    button.disabled = true; // the model may take some seconds to load
    try {
      await start();
    } finally {
      button.disabled = false;
    }
  });
  return h("form", { onsubmit }, h("h2", {}, title), h("p", { class: "faint" }, text), input, button);
}
