// Two checks of a catalogue: its labels that are probably wrong, and its groups of copies.

import { callApi, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton, message } from "../base/dom.js";
import { oneAtATime } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { updateState } from "../base/state.js";
import { questionGrid, SCREENFUL } from "./cards.js";
import { copyCheck } from "./copies.js";

const LABEL_REVIEW = "label check"; // the review that stores the corrections
const MAX_SUSPECTS = 500;

/** For each check: its title, and the function that fetches and builds its content. */
export const CHECKS = {
  labels: { title: "Check labels", build: labelCheck },
  copies: { title: "Find duplicates", build: copyCheck },
};

/** Fetch and build a check, under its heading. */
export async function checkView(name, collection, signal) {
  const { title, build } = CHECKS[name];
  const back = linkButton("← All reviews", () => updateState({ check: "" }));
  const heading = h("div", { class: "headline" }, back, h("strong", {}, title));
  return persistent(h("div", { class: "review" }, heading, await build(collection, signal)));
}

async function labelCheck(collection, signal) {
  const { suspects } = await callApi(withParameters("suspects", { k: MAX_SUSPECTS }), { signal });
  const items = suspectItems(suspects, collection.labels);
  const questions = h("div", { class: "questions" });
  const actions = h("div", { class: "confirm" });
  const batches = []; // the number and the answers of each screenful that has been confirmed
  let grid;

  function draw(drafts) {
    const shown = items.slice(batches.length * SCREENFUL, (batches.length + 1) * SCREENFUL);
    grid = shown.length ? questionGrid(shown, { withProposals: true, drafts }) : null;
    questions.replaceChildren(grid?.element ?? message("Nothing to check", "No other label looks wrong."));
    const buttons = [
      grid && h("button", { class: "primary", onclick: confirmShown }, "Confirm these"),
      batches.length > 0 && h("button", { onclick: undo }, "Undo"),
    ];
    actions.replaceChildren(...(collection.read_only ? [faint("This server is read-only.")] : buttons.filter(Boolean)));
    questions.querySelector(".stop")?.focus();
  }

  const confirmShown = oneAtATime(questions, async () => {
    const vocabulary = Object.assign({}, ...items.map((item) => item.vocabulary));
    await callApi("reviews", { body: { name: LABEL_REVIEW, vocabulary } });
    const { answers } = grid.read();
    const { batch } = await callApi(reviewPath(LABEL_REVIEW, "answers"), { body: { answers } });
    batches.push({ batch, answers });
    draw();
  });
  const undo = oneAtATime(questions, async () => {
    await callApi(reviewPath(LABEL_REVIEW, "undo"), { body: { batch: batches.at(-1).batch } });
    draw(batches.pop().answers);
  });

  draw();
  const hint = "The least likely labels come first. Change those that are wrong, and confirm.";
  return [h("p", { class: "faint" }, hint), questions, actions];
}

/** Return an item for each suspect image, with its suspect factors' words and labels, and a `note`. */
function suspectItems(suspects, labelCounts) {
  const offered = suspects.filter(({ factor }) => Object.hasOwn(labelCounts, factor));
  return [...Map.groupBy(offered, ({ id }) => id)].map(([id, own]) => ({
    id,
    vocabulary: Object.fromEntries(own.map(({ factor }) => [factor, Object.keys(labelCounts[factor])])),
    prediction: Object.fromEntries(own.map(({ factor, label }) => [factor, label])),
    note: `Perhaps ${own.map(({ suggestion }) => suggestion).join(", ")}?`,
  }));
}
