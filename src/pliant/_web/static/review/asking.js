// Answering a review's images a screenful at a time: to teach it, or for its audit.

import { callApi, reviewPath, withParameters } from "../base/api.js";
import { faint, h, message, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { options } from "../base/menus.js";
import { oneAtATime, showNotice } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { updateState } from "../base/state.js";
import { confirmingByKey, keysHint, questionGrid, SCREENFUL } from "./cards.js";
import { CLIENT, Draft } from "./drafts.js";

const AUDIT_SIZES = { images: 100, cells: 200, objects: 30 };
const IMAGES_OF_OBJECTS = 4; // on a screen

export class Asking {
  #workspace;
  #task = null;
  #size = null;
  #grid = null;
  #offered = null; // the vocabulary of the grid, as JSON
  #batches = []; // the number, the task and the draft of each screenful sent from here, which Undo takes back
  #wordForm = null;

  #questions = h("div", { class: "questions" });
  #actions = h("div", { class: "confirm" });

  /** `workspace` has the review's `name`, its `collection`, its `summary`, and `loadSummary` to renew that. */
  constructor(workspace) {
    this.#workspace = workspace;
    const onkeydown = confirmingByKey(this.#confirm);
    this.element = persistent(h("div", { class: "task", onkeydown }, this.#questions, this.#actions));
  }

  get hasImages() {
    return Boolean(this.#grid);
  }

  /** The images on screen stay, unless the task or their size has changed. */
  async show({ task, size }) {
    if (task !== this.#task || size !== this.#size || !this.#grid || !this.element.isConnected) {
      this.#size = size;
      await this.#loadQuestions(task);
    }
    this.#offerWords();
  }

  get #auditSize() {
    const { unit, counts_objects: countsObjects } = this.#workspace.summary;
    return AUDIT_SIZES[countsObjects ? "objects" : unit] ?? AUDIT_SIZES.images;
  }

  #call(route, body) {
    return callApi(reviewPath(this.#workspace.name, route), { body });
  }

  #draftOf(task) {
    const { collection, name, summary } = this.#workspace;
    return new Draft(collection.name, name, summary.vocabulary ? "words" : summary.question, task);
  }

  /** Return the images of a draft in which something was chosen, or else new ones. */
  async #fetchItems(task) {
    const { ids, answers = {}, isUndone } = this.#draftOf(task).read();
    if (isUndone || Object.keys(answers).length) {
      const { items } = await this.#call("predictions", { ids, client: CLIENT });
      if (items.length) return items;
    }
    const n = this.#workspace.summary.counts_objects ? IMAGES_OF_OBJECTS : SCREENFUL;
    const parameters = { n, audit: task === "audit", client: CLIENT };
    return (await this.#call(withParameters("next", parameters))).items;
  }

  async #loadQuestions(task = this.#task) {
    const items = await this.#fetchItems(task);
    const draft = this.#draftOf(task);
    const { vocabulary, tagged } = this.#workspace.summary;
    const settings = {
      vocabulary,
      tagged,
      withProposals: task === "teach",
      drafts: draft.read().answers,
      onChoose: () => draft.update({ answers: this.#grid.read().answers }),
      size: this.#size,
    };
    draft.update({ ids: items.map(({ id }) => id) });
    this.#task = task;
    this.#offered = JSON.stringify(vocabulary);
    this.#grid = items.length ? questionGrid(items, settings) : null;

    const hadFocus = this.element.contains(document.activeElement);
    this.#questions.replaceChildren(this.#grid?.element ?? this.#nothingToAsk());
    this.#drawActions();
    if (hadFocus) this.#questions.querySelector(".stop, button")?.focus();
  }

  /** Follow a change of the words, whoever made it. */
  #offerWords() {
    const { vocabulary, tagged } = this.#workspace.summary;
    if (JSON.stringify(vocabulary) === this.#offered) return;
    this.#offered = JSON.stringify(vocabulary);
    this.#grid?.offer(vocabulary, tagged);
  }

  async #renew() {
    await this.#workspace.loadSummary();
    await this.#loadQuestions();
  }

  #confirm = oneAtATime(this.#questions, async () => {
    if (!this.#grid || this.#workspace.collection.read_only) return;
    const content = this.#grid.read();
    if (content.missing) {
      showNotice(`Answer or skip every image first. ${countOf(content.missing, "image")} to go.`);
      return;
    }
    const draft = this.#draftOf(this.#task);
    const { ids } = draft.read();
    const batch = await draft.send(this.#workspace.name, content);
    if (batch) this.#batches.push({ batch, task: this.#task, draft: { ids, answers: content.answers } });

    this.#grid = null; // so that it is not sent again if the next images fail to come
    this.#questions.replaceChildren(h("button", { class: "more", onclick: () => updateState({}) }, "Next images"));
    this.#questions.firstChild.focus({ preventScroll: true });
    await this.#renew();
  });

  #undo = oneAtATime(this.#questions, async () => {
    const { batch, task, draft } = this.#batches.at(-1);
    await this.#call("undo", { batch });
    this.#batches.pop();
    this.#draftOf(task).update({ ...draft, isUndone: true });
    if (task === this.#task) await this.#renew();
    else updateState({ task });
  });

  #drawAudit = oneAtATime(this.#questions, async () => {
    await this.#call("audit", { n: this.#auditSize });
    await this.#renew();
  });

  #changeWords(route) {
    return oneAtATime(this.#questions, async () => {
      const { factor, word } = this.#wordForm.elements;
      if (!word.reportValidity()) return;
      await this.#call(route, { vocabulary: { [factor.value]: word.value.split(",").filter((one) => one.trim()) } });
      word.value = "";
      await this.#workspace.loadSummary();
      this.#offerWords();
    });
  }

  #drawActions() {
    const { collection, summary } = this.#workspace;
    if (collection.read_only) {
      redraw(this.#actions, faint("This server is read-only, so answers cannot be stored."));
      return;
    }
    let keys = summary.vocabulary ? undefined : "Y yes · N no · S skips";
    if (summary.counts_objects) keys = "Shift+arrows aim · Enter marks · N none · S skips";
    this.#wordForm = summary.vocabulary && persistent(this.#newWordForm());
    redraw(
      this.#actions,
      this.#grid && h("button", { class: "primary", onclick: this.#confirm }, "Confirm these"),
      this.#batches.length > 0 && h("button", { "data-key": "undo", onclick: this.#undo }, "Undo"),
      this.#grid && keysHint(keys),
      this.#wordForm,
    );
  }

  #newWordForm() {
    const factors = options(Object.keys(this.#workspace.summary.vocabulary));
    const wordProperties = { name: "word", required: true, maxlength: 300, placeholder: "a word" };
    return h(
      "form",
      { onsubmit: this.#changeWords("words") },
      h("select", { name: "factor", "aria-label": "The property whose words to change" }, factors),
      h("input", { ...wordProperties, "aria-label": "Word to add or remove" }),
      h("button", {}, "Add"),
      h("button", { type: "button", onclick: this.#changeWords("remove-words") }, "Remove"),
    );
  }

  #nothingToAsk() {
    const { answered, partly_answered: partly, total, audited } = this.#workspace.summary;
    if (answered - partly === total) return message("Every image is answered", "Download the result above.");
    if (this.#task === "teach") return message("Nothing is left to teach", "The rest are skipped or in the audit.");

    const things = this.#workspace.summary.unit === "cells" ? "cells" : "images";
    const button = h("button", { class: "primary", onclick: this.#drawAudit }, `Draw ${this.#auditSize} ${things}`);
    const [title, text] = audited
      ? ["The audit is done", "The estimate is above. More images make its ranges narrower."]
      : ["Measure the result", "Answer some images drawn at random, to learn how right the rest are. Teach first."];
    return message(title, text, !this.#workspace.collection.read_only && button);
  }
}
