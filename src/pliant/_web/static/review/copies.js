// The groups of copies, in each of which the user chooses what to keep. The collection stores the choices.

import { callApi, download, saveFile } from "../base/api.js";
import { faint, h, message } from "../base/dom.js";
import { countOf } from "../base/format.js";
import { noticingErrors } from "../base/notice.js";
import { enlargingPicture } from "../base/pictures.js";

const GROUPS_AT_A_TIME = 20;
const MAX_SHOWN_COPIES = 100; // of one group

const SIMILAR = "similar"; // the kind of group whose images may show different things
const HEADINGS = {
  identical: "identical files",
  "same picture": "files of the same picture",
  cropped: "files of one picture, some cropped",
  "nearly the same": "files of nearly the same picture",
  [SIMILAR]: "similar images, which may show different things",
};

/** Which images are kept. Until the user says otherwise, that is those that the server would keep. */
class Choices {
  #isKeptById;

  /** `decisions` are the stored ones, by id. */
  constructor(decisions) {
    this.#isKeptById = new Map(Object.entries(decisions));
  }

  isKept(id, group) {
    return this.#isKeptById.get(id) ?? group.keep.includes(id);
  }

  keepsAny(group) {
    return group.ids.some((id) => this.isKept(id, group));
  }

  /** Return the ids that a group can do without. One that keeps nothing is undecided, and has none. */
  spares(group) {
    if (group.kind === SIMILAR || !this.keepsAny(group)) return [];
    return group.ids.filter((id) => !this.isKept(id, group));
  }

  /** Store a choice, and what the rest of its group shows, so that the group stays as the user has left it. */
  async set(id, isKept, group) {
    const shown = group.ids.slice(0, MAX_SHOWN_COPIES).map((one) => [one, this.isKept(one, group)]);
    const undecided = shown.filter(([one]) => !this.#isKeptById.has(one));
    await callApi("duplicates", { body: { keep: Object.fromEntries([...undecided, [id, isKept]]) } });
    for (const [one, value] of [...undecided, [id, isKept]]) this.#isKeptById.set(one, value);
  }
}

/** Fetch and build the check's content: all groups, or only those with images in several splits. */
export async function copyCheck(collection, signal, { onlyLeaks = false } = {}) {
  if (onlyLeaks && Object.keys(collection.labels.split ?? {}).length < 2) {
    return message("No splits", "Leaks lie between splits. Give the images a label “split”, such as train and test.");
  }
  const answer = await callApi("duplicates", { signal });
  const { kinds, keep, leaks, reasons, splits } = answer;
  const groups = answer.groups
    .map((ids, index) => ({ ids, kind: kinds[index], keep: keep[index], isLeak: leaks[index], reasons, splits }))
    .filter(({ isLeak }) => isLeak || !onlyLeaks);
  if (!groups.length && onlyLeaks) return message("No leaks", "No picture is in two splits.");
  if (!groups.length) return message("No duplicates", "No two images are the same picture.");

  const choices = new Choices(answer.decisions);
  const spares = () => groups.flatMap((group) => choices.spares(group));
  const saveSpares = () => saveFile(new Blob(spares().map((id) => `${id}\n`)), "spares.txt");
  const sparesButton = h("button", { onclick: saveSpares });
  function countSpares() {
    sparesButton.textContent = `↓ List of ${countOf(spares().length, "spare")}`;
  }

  const list = h("div", { class: "copies" });
  const more = h("button", { class: "more", onclick: showMore }, "Show more");
  function showMore() {
    const start = list.childElementCount;
    const build = (group) => copyGroup(group, choices, { isReadOnly: collection.read_only, onStored: countSpares });
    list.append(...groups.slice(start, start + GROUPS_AT_A_TIME).map(build));
    more.hidden = list.childElementCount === groups.length;
  }
  showMore();
  countSpares();

  const saveGroups = noticingErrors(() => download("duplicates.csv", "duplicates.csv"));
  const advice = "Tick what to keep. An export leaves the rest out, and Pliant deletes no file.";
  const text = `${countOf(groups.length, "group")}. ${advice}`;
  const groupsButton = h("button", { onclick: saveGroups }, "↓ All groups as CSV");
  return [h("p", { class: "lead" }, faint(text), sparesButton, groupsButton), list, more];
}

function copyGroup(group, choices, { isReadOnly, onStored }) {
  const undecided = faint("Nothing is ticked, so an export leaves all of these out. The list of spares has none.");
  function showIfUndecided() {
    undecided.hidden = group.kind === SIMILAR || choices.keepsAny(group);
  }
  showIfUndecided();

  const cards = group.ids.slice(0, MAX_SHOWN_COPIES).map((id) => {
    const picture = enlargingPicture(id);
    const reason = faint(group.reasons[id]);
    const onchange = noticingErrors(async ({ target }) => {
      const isKept = target.checked;
      await choices.set(id, isKept, group).finally(() => (target.checked = choices.isKept(id, group)));
      reason.textContent = "You decided so.";
      showIfUndecided();
      onStored();
    });
    const checked = choices.isKept(id, group);
    const box = h("input", { type: "checkbox", checked, disabled: isReadOnly, "aria-label": `Keep ${id}`, onchange });
    const split = Object.hasOwn(group.splits, id) && h("strong", {}, group.splits[id]);
    const label = h("label", {}, group.kind === SIMILAR ? null : box, id);
    return h("li", { class: "card" }, picture, label, split, group.kind !== SIMILAR && reason);
  });
  const heading = h("h2", {}, `${group.ids.length.toLocaleString("en")} ${HEADINGS[group.kind]}`);
  return h("section", {}, heading, h("ul", { class: "cards" }, cards), undecided);
}
