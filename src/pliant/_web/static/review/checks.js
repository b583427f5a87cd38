// Two checks of a catalogue: its labels that are probably wrong, and its groups of copies.

import { callApi, download, imageUrl, reviewPath, withParameters } from "../base/api.js";
import { faint, h, linkButton, message } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { noticingErrors, oneAtATime } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { updateState } from "../base/state.js";
import { questionGrid, SCREENFUL } from "./cards.js";

const LABEL_REVIEW = "label check"; // the review that stores the corrections
const MAX_SUSPECTS = 500;
const GROUPS_AT_A_TIME = 20;
const MAX_SHOWN_COPIES = 12; // of one group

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
  const batches = []; // one for each screenful that has been confirmed
  let grid;

  function draw() {
    const shown = items.slice(batches.length * SCREENFUL, (batches.length + 1) * SCREENFUL);
    grid = shown.length ? questionGrid(shown, { withProposals: true }) : null;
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
    const { batch } = await callApi(reviewPath(LABEL_REVIEW, "answers"), { body: { answers: grid.read().answers } });
    batches.push(batch);
    draw();
  });
  const undo = oneAtATime(questions, async () => {
    await callApi(reviewPath(LABEL_REVIEW, "undo"), { body: { batch: batches.at(-1) } });
    batches.pop();
    draw();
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

async function copyCheck(collection, signal) {
  const { groups } = await callApi("duplicates", { signal });
  if (!groups.length) return message("No duplicates", "No two images are the same picture.");

  const list = h("div", { class: "copies" });
  const more = h("button", { class: "more", onclick: showMore }, "Show more");
  function showMore() {
    const start = list.childElementCount;
    list.append(...groups.slice(start, start + GROUPS_AT_A_TIME).map(copyGroup));
    more.hidden = list.childElementCount === groups.length;
  }
  showMore();

  const onclick = noticingErrors(() => download("duplicates.csv", "duplicates.csv"));
  const text = `${countOf(groups.length, "group")}. Pliant deletes no file: download the list, and remove your spares.`;
  return [h("p", { class: "lead" }, faint(text), h("button", { onclick }, "↓ CSV")), list, more];
}

function copyGroup(ids) {
  const cards = ids.slice(0, MAX_SHOWN_COPIES).map((id) => {
    const picture = h("img", { src: imageUrl(id), alt: "", loading: "lazy" });
    return h("li", { class: "card" }, picture, h("span", {}, id));
  });
  return h("section", {}, h("h2", {}, countOf(ids.length, "image")), h("ul", { class: "cards" }, cards));
}
