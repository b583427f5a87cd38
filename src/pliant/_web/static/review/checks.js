// The checks of a data set, and the first of them: its labels that are probably wrong.

import { callApi, download, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton, message, redraw } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { noticingErrors, oneAtATime } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { NO_REVIEW, updateState } from "../base/state.js";
import { confirmingByKey, keysHint, NONE_OF_THESE, questionGrid, SCREENFUL } from "./cards.js";
import { copyCheck } from "./copies.js";
import { Draft } from "./drafts.js";
import { outlierCheck } from "./outliers.js";

const LABEL_REVIEW = "label check"; // the review that stores the corrections
const MAX_SUSPECTS = 500;

/** For each check: its title, and the function that fetches and builds its content. */
export const CHECKS = {
  labels: { title: "Check labels", build: labelCheck },
  outliers: { title: "Find outliers", build: outlierCheck },
  copies: { title: "Find duplicates", build: copyCheck },
  leaks: { title: "Find leaks", build: (collection, signal) => copyCheck(collection, signal, { onlyLeaks: true }) },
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
  const items = suspectItems(suspects, collection);
  const progress = h("div", { class: "progress lead", "aria-live": "polite" });
  const questions = h("div", { class: "questions" });
  const actions = h("div", { class: "confirm" });
  const batches = []; // the number and the answers of each screenful that has been confirmed
  const draft = new Draft(collection.name, LABEL_REVIEW);
  let grid;

  // A screenful that was begun before a reload comes first again, however the labels rank now.
  const begun = draft.read().answers ?? {};
  items.sort((one, other) => Object.hasOwn(begun, other.id) - Object.hasOwn(begun, one.id));

  async function draw() {
    const done = batches.length * SCREENFUL;
    const shown = items.slice(done, done + SCREENFUL);
    const onChoose = () => draft.update({ answers: grid.read().answers });
    grid = shown.length ? questionGrid(shown, { withProposals: true, drafts: draft.read().answers, onChoose }) : null;
    questions.replaceChildren(grid?.element ?? message("Nothing to check", "No other label looks wrong."));
    const buttons = [
      grid && h("button", { class: "primary", onclick: confirmShown }, "Confirm these"),
      batches.length > 0 && h("button", { onclick: undo }, "Undo"),
      grid && keysHint(),
    ];
    actions.replaceChildren(...(collection.read_only ? [faint("This server is read-only.")] : buttons.filter(Boolean)));
    questions.querySelector(".stop")?.focus();
    redraw(progress, await labelProgress(Math.max(items.length - done, 0)));
  }

  const confirmShown = oneAtATime(questions, async () => {
    if (!grid || collection.read_only) return;
    const vocabulary = Object.assign({}, ...items.map((item) => item.vocabulary));
    await callApi("reviews", { body: { name: LABEL_REVIEW, vocabulary } });
    const content = grid.read();
    batches.push({ batch: await draft.send(LABEL_REVIEW, content), answers: content.answers });
    await draw();
  });
  const undo = oneAtATime(questions, async () => {
    const { batch, answers } = batches.at(-1);
    if (batch) await callApi(reviewPath(LABEL_REVIEW, "undo"), { body: { batch } });
    batches.pop();
    draft.update({ answers });
    await draw();
  });

  await draw();
  const task = h("div", { class: "task", onkeydown: confirmingByKey(confirmShown) }, questions, actions);
  const hint = "The least likely labels come first. Change those that are wrong, and confirm.";
  return [progress, h("p", { class: "faint" }, hint), task];
}

/** Build the line that says how many images have been checked and how many are `left`, with the corrections. */
async function labelProgress(left) {
  const { reviews } = await callApi("reviews");
  const checked = reviews.find(({ name }) => name === LABEL_REVIEW)?.answered ?? 0;
  const { corrections } = checked ? await callApi(reviewPath(LABEL_REVIEW, "corrections")) : { corrections: [] };
  const save = noticingErrors(() => download(reviewPath(LABEL_REVIEW, "corrections.csv"), "corrections.csv"));
  const look = () => updateState({ ...NO_REVIEW, review: LABEL_REVIEW, task: "answers" });
  const counts = `${countOf(checked, "image")} checked, ${countOf(corrections.length, "label")} corrected`;
  return [
    h("p", {}, `${counts}, ${left.toLocaleString("en")} to go.`),
    checked > 0 && [h("button", { onclick: save }, "↓ Corrections as CSV"), linkButton("See the answers", look)],
  ];
}

/** Return an item for each suspect image, with its suspect factors' words and labels, and a `note`. */
function suspectItems(suspects, { labels: labelCounts, tagged }) {
  const asValue = (factor, label) => (tagged.includes(factor) ? tagsOf(label) : label);
  const offered = suspects.filter(({ factor }) => Object.hasOwn(labelCounts, factor));
  return [...Map.groupBy(offered, ({ id }) => id)].map(([id, own]) => ({
    id,
    vocabulary: Object.fromEntries(own.map(({ factor }) => [factor, Object.keys(labelCounts[factor])])),
    tagged,
    prediction: Object.fromEntries(own.map(({ factor, label }) => [factor, asValue(factor, label)])),
    note: `Perhaps ${own.map(suggested).join(", ")}?`,
  }));
}

function suggested({ factor, suggestion }) {
  return suggestion === NONE_OF_THESE ? `no ${factor}` : `${factor}: ${suggestion}`;
}

/** Split a label as the server does. A comma between digits is a part of a number. */
function tagsOf(label) {
  return label.split(/[;|]|,(?!\d)|(?<!\d),/).map((tag) => tag.trim());
}
