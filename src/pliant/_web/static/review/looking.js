// Looking through a review's answers or its results. Any one of them can be changed, which is stored at once.

import { callApi, reviewPath, withParameters } from "../base/api.js";
import { faint, h, message, redraw } from "../base/dom.js";
import { percent } from "../base/format.js";
import { menu } from "../base/menus.js";
import { noticingErrors, showNotice } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { splitLabel, updateState } from "../base/state.js";
import { NONE_OF_THESE, questionGrid } from "./cards.js";

const PAGE_SIZE = 48; // images
const DECIDERS = { person: "answered", label: "labelled" };

export class Looking {
  #workspace;
  #shown = null; // the request and the size of the images on screen, as JSON

  #controls = h("div", { class: "lead" });
  #questions = h("div", { class: "questions" });
  element = persistent(h("div", { class: "task" }, this.#controls, this.#questions));
  hasImages = true;

  /** `workspace` is as for `Asking`. */
  constructor(workspace) {
    this.#workspace = workspace;
  }

  /** The images on screen keep their places while they are changed. */
  async show({ task, size, only, from }) {
    const { name, summary, ofDay, collection } = this.#workspace;
    const choices = wordChoices(summary.vocabulary);
    const filter = choices.some(([value]) => value === only) ? only : "";
    const [factor, word] = splitLabel(filter);
    const offset = /^\d{1,9}$/.test(from) ? Number(from) : 0;
    const parameters = { only_answered: task === "answers", offset, n: PAGE_SIZE, ...ofDay };
    const path = reviewPath(name, withParameters("images", { ...parameters, ...(filter && { factor, word }) }));
    const wanted = JSON.stringify([path, size, summary.vocabulary]);
    if (wanted === this.#shown && this.element.isConnected) return;

    const { items, total } = await callApi(path);
    this.#shown = wanted;
    const noted = items.map((item) => ({ ...item, note: whoDecided(item) }));
    const onChoose = (id, choice) => this.#store(id, choice);
    const { vocabulary, tagged } = summary;
    const settings = { vocabulary, tagged, withProposals: true, isLive: true, onChoose, size };
    const nothing = message("Nothing here", "No image is like that.");
    const grid = items.length ? questionGrid(noted, settings).element : nothing;
    const controls = grid.querySelectorAll(".choices button, .tags button, select");
    for (const control of controls) control.disabled = collection.read_only;
    this.#questions.replaceChildren(grid);

    const step = (title, to) => h("button", { "data-key": title, onclick: () => updateState({ from: to }) }, title);
    const range = [offset + 1, offset + items.length, total].map((number) => number.toLocaleString("en"));
    redraw(
      this.#controls,
      menu({ "aria-label": "Show only" }, choices, filter, (chosen) => updateState({ only: chosen, from: 0 })),
      offset > 0 && step("← Previous", Math.max(offset - PAGE_SIZE, 0)),
      items.length > 0 && faint(`${range[0]} to ${range[1]} of ${range[2]}`),
      offset + PAGE_SIZE < total && step("Next →", offset + PAGE_SIZE),
    );
  }

  /** Store one answer. If that fails or is undone, the images are fetched again, so that they show what is stored. */
  async #store(id, choice) {
    const call = (route, body) => callApi(reviewPath(this.#workspace.name, route), { body });
    const fetchAgain = () => {
      this.#shown = null;
      updateState({});
    };
    try {
      const { batch } = await call("answers", { answers: { [id]: choice } });
      const undo = noticingErrors(() => call("undo", { batch }).then(fetchAgain));
      showNotice("Your answer is stored.", { undo });
      const { items } = await call("predictions", { ids: [id] });
      this.#questions.querySelector(`[data-id="${CSS.escape(id)}"] .note`)?.replaceChildren(whoDecided(items[0]));
      await this.#workspace.loadSummary();
    } catch (error) {
      fetchAgain();
      showNotice(error.message);
    }
  }
}

/** Return the choices of the filter, each as "factor=word" with its title. */
function wordChoices(vocabulary) {
  const ofFactor = ([factor, words]) =>
    [...words, NONE_OF_THESE].map((word) => [`${factor}=${word}`, `${factor}: ${word}`]);
  const ofYesOrNo = ["yes", "no"].map((word) => [`=${word}`, `Only ${word}`]);
  return [["", "All"], ...(vocabulary ? Object.entries(vocabulary).flatMap(ofFactor) : ofYesOrNo)];
}

/** Say who has decided an item's answer, or each of its factors. */
function whoDecided({ prediction, probability, decided_by: decidedBy }) {
  const describe = (decider, chance) => DECIDERS[decider] ?? `model, ${percent(chance)}`;
  if (Array.isArray(prediction)) return DECIDERS[decidedBy] ?? "model";
  if (typeof prediction === "boolean") return describe(decidedBy, prediction ? probability : 1 - probability);
  const parts = Object.keys(prediction).map((factor) => describe(decidedBy[factor], probability[factor]));
  return parts.every((part) => part === parts[0]) ? parts[0] : parts.join(" · ");
}
