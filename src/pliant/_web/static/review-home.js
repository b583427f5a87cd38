// The list of a collection's reviews, and the forms that start one.

import { callApi, reviewPath } from "./api.js";
import { faint, h, noticingErrors, redraw } from "./dom.js";
import { countOf } from "./format.js";
import { CHECKS } from "./review-checks.js";
import { updateState } from "./state.js";

const MAX_NAME_LENGTH = 60; // leaves room for a number, within the server's limit

/** Start a review under a name that is still free, and open it. `question` holds its query or its vocabulary. */
export async function startReview(wantedName, question) {
  const { reviews } = await callApi("reviews");
  const taken = new Set(reviews.map((review) => review.name));
  const base = wantedName.replace(/[\s/\\.]+/g, " ").slice(0, MAX_NAME_LENGTH).trim() || "review";
  let name = base;
  for (let number = 2; taken.has(name); number += 1) name = `${base} ${number}`;

  const summary = await callApi("reviews", { body: { ...question, name } });
  updateState({ view: "review", review: summary.name, task: "teach", check: "" });
}

/** Read lines such as "colour: red, blue" as a vocabulary. */
function parseVocabulary(text) {
  const wordsByFactor = new Map();
  for (const line of text.split("\n").filter((one) => one.trim())) {
    const match = line.match(/^([^:]+):(.+)$/);
    if (!match) throw new Error(`Write “${line.trim()}” as a name, a colon and its words: “colour: red, blue”.`);
    const factor = match[1].trim();
    const words = match[2].split(",").map((word) => word.trim());
    wordsByFactor.set(factor, [...(wordsByFactor.get(factor) ?? []), ...words.filter(Boolean)]);
  }
  return Object.fromEntries(wordsByFactor);
}

export class ReviewHome {
  #list = h("ul", { class: "reviews" });
  #isReadOnly;

  constructor(collection) {
    this.#isReadOnly = collection.read_only;
    const forms = this.#isReadOnly ? faint("This server is read-only.") : [findAllForm(), labellingForm(collection)];
    const checks = Object.entries(CHECKS).map(([check, { title }]) =>
      h("button", { onclick: () => updateState({ check }) }, title),
    );
    const parts = [h("div", { class: "starters" }, forms), h("div", { class: "lead" }, checks), this.#list];
    this.element = h("div", { class: "review" }, parts);
  }

  /** Show the reviews, as the API lists them. The forms keep what has been typed. */
  list(reviews) {
    const rows = reviews.map((review) =>
      h(
        "li",
        {},
        openButton(review),
        h("span", { class: "faint question" }, review.question),
        faint(countOf(review.answered, "answer")),
        !this.#isReadOnly && deleteButton(review),
      ),
    );
    redraw(this.#list, rows);
  }
}

function openButton({ name }) {
  return h("button", { class: "link", "data-key": name, onclick: () => updateState({ review: name }) }, name);
}

function deleteButton({ name, answered }) {
  const onclick = noticingErrors(async () => {
    const question = `Delete “${name}” with its ${countOf(answered, "answer")}? This cannot be undone.`;
    if (answered && !confirm(question)) return;
    await callApi(reviewPath(name), { method: "DELETE" });
    updateState({}); // draws the list again
  });
  return h("button", { onclick, "aria-label": `Delete ${name}` }, "Delete");
}

function findAllForm() {
  const placeholder = "storage tanks";
  const input = h("input", { required: true, maxlength: 300, placeholder, "aria-label": "What to find" });
  const text = "Say what to look for. Answer yes or no for a few images, and get all of them, with a count.";
  return starter("Find all of something", text, input, () => startReview(input.value, { text: input.value }));
}

function labellingForm(collection) {
  const known = Object.entries(collection.vocabulary ?? {}).map(([factor, words]) => `${factor}: ${words.join(", ")}`);
  const placeholder = "colour: red, blue, green\ntype: shirt, jeans";
  const properties = { required: true, rows: 3, placeholder, "aria-label": "Words for each property" };
  const input = h("textarea", properties, known.join("\n"));
  const text = "List each property's words on a line. Correct a few proposals, and get labels for all.";
  return starter("Label everything", text, input, () => {
    const vocabulary = parseVocabulary(input.value);
    return startReview(Object.keys(vocabulary).join(" and "), { vocabulary });
  });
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
