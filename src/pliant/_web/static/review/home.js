// The list of a collection's reviews, and the forms that start one.

import { callApi, reviewPath } from "../base/api.js";
import { faint, h, linkButton, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { noticingErrors } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { parseVocabulary, vocabularyText } from "../base/requests.js";
import { updateState } from "../base/state.js";
import { CHECKS } from "./checks.js";
import { startReview } from "./start.js";

export class ReviewHome {
  #list = h("ul", { class: "reviews" });
  #isReadOnly;

  constructor(collection) {
    this.#isReadOnly = collection.read_only;
    const forms = this.#isReadOnly ? faint("This server is read-only.") : [findAllForm(), labellingForm()];
    const checks = Object.entries(CHECKS).map(([check, { title }]) =>
      h("button", { onclick: () => updateState({ check }) }, title),
    );
    const parts = [h("div", { class: "starters" }, forms), h("div", { class: "lead" }, checks), this.#list];
    this.element = persistent(h("div", { class: "review" }, parts));
  }

  /** Show the reviews, as the API lists them. The forms keep what has been typed. */
  update(reviews, collection) {
    const words = this.element.querySelector("textarea");
    if (words) words.defaultValue = vocabularyText(collection.vocabulary);
    const rows = reviews.map((review) =>
      h(
        "li",
        { "data-key": review.name },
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
  return linkButton(name, () => updateState({ review: name, day: "" }));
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

function labellingForm() {
  const placeholder = "colour: red, blue, green\ntype: shirt, jeans";
  const properties = { required: true, rows: 3, placeholder, "aria-label": "Words for each property" };
  const input = h("textarea", properties);
  const text = "List each property's words on a line. Correct a few proposals, and get labels for all.";
  return starter("Label everything", text, input, () => {
    const vocabulary = parseVocabulary(input.value);
    return startReview(Object.keys(vocabulary ?? {}).join(" and "), { vocabulary });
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
