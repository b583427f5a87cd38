// A screenful of images to answer: yes or no, a word or tags for each factor, or the objects in each.

import { arrowKeyGrid } from "../base/arrow-keys.js";
import { h } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { menu, options } from "../base/menus.js";
import { itemPicture, LARGE_SIZE } from "../base/pictures.js";
import { objectMarks } from "./marks.js";

export const SCREENFUL = 12; // images

/** For each size of the cards, the pixels on the longer side of their pictures. */
export const SIZES = { small: 320, medium: 512, large: LARGE_SIZE };

const UNCHOSEN = ""; // the value of a menu in which nothing is chosen
export const NONE_OF_THESE = "none of these";

/**
 * Build a grid with a card for each item, and return its `element` with the functions `read` and `offer`.
 *
 * `read` gives the `answers` that the user has chosen and the proposals that stand `confirmed`, as the API takes them,
 * and the number of cards whose answer is `missing`. `offer` takes the vocabulary and `tagged` anew.
 *
 * @param {object[]} items As the API gives them, each with its `prediction`. One may bring a `note`, and a
 *   `vocabulary` and `tagged` of its own.
 * @param {object} settings
 * @param {?Object<string, string[]>} settings.vocabulary The words of each factor, or null for yes or no.
 * @param {string[]} [settings.tagged] The factors of which an image may have several words.
 * @param {boolean} settings.withProposals Whether the cards start with the predictions chosen.
 * @param {object} [settings.drafts] Earlier `answers` of `read`, with which their cards start.
 * @param {(id: string, choice: any) => void} [settings.onChoose] Gets each choice as an answer of its own.
 * @param {boolean} [settings.isLive] Whether each choice is stored at once. Then no stray click or key may make one.
 * @param {string} [settings.size] One of `SIZES`.
 */
export function questionGrid(items, settings) {
  const { vocabulary, tagged, withProposals, drafts = {}, onChoose, isLive = false, size = "small" } = settings;
  const cards = items.map((item) => {
    const own = {
      proposal: withProposals ? item.prediction : undefined,
      draft: Object.hasOwn(drafts, item.id) ? drafts[item.id] : undefined,
      onChoose: (choice) => onChoose?.(item.id, choice),
      isLive,
      size,
    };
    const words = item.vocabulary ?? vocabulary;
    if (Array.isArray(item.prediction)) return questionCard(item, objectMarks(item, own), own);
    return questionCard(item, words ? wordMenus(item, words, item.tagged ?? tagged, own) : yesOrNo(item, own), own);
  });

  function read() {
    const states = cards.map((card) => card.read());
    const byId = (part) =>
      Object.fromEntries(states.flatMap((state, index) => (part in state ? [[items[index].id, state[part]]] : [])));
    const missing = states.filter(({ isMissing }) => isMissing).length;
    return { answers: byId("chosen"), confirmed: byId("standing"), missing };
  }

  const elements = cards.map((card) => card.element);
  const offer = (...changed) => cards.forEach((card) => card.offer?.(...changed));
  return { element: arrowKeyGrid("ul", { class: "cards", "data-size": size }, elements), read, offer };
}

/** Return a handler of keys that calls `confirm` for Ctrl+Enter. */
export function confirmingByKey(confirm) {
  return (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) confirm(event);
  };
}

/** Build the line that names the keys of a screenful. `own` are those of its kind of question. */
export function keysHint(own = "Enter and Tab reach the words · S skips") {
  return h("span", { class: "faint keys" }, `Arrows move · ${own} · Ctrl+Enter confirms`);
}

/**
 * Build a card around its `controls`. Its `read` gives what was `chosen`, which is null for a skip; what is `standing`
 * as proposed; and whether any answer `isMissing`.
 */
function questionCard(item, controls, { draft, onChoose, isLive, size }) {
  const skipProperties = { type: "checkbox", checked: draft === null, tabindex: -1, onchange: () => onChoose(null) };
  const skip = h("input", { ...skipProperties, "aria-label": `Skip ${item.id}` });

  /** The keys work on the picture, so it gets the focus after a click anywhere on the card but its menus. */
  function onclick({ target }) {
    if (!target.closest(".menus, .stop")) picture.focus({ preventScroll: true });
  }

  function runShortcut(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (controls.onKey?.(event)) {
      event.preventDefault();
      event.stopPropagation();
      return;
    }
    const key = event.key.toLowerCase();
    if (key === "s" && !isLive) {
      skip.checked = !skip.checked;
      onChoose(null);
    } else if ((key === "y" || key === "n") && controls.choose) {
      skip.checked = false;
      controls.choose(key === "y");
    } else if (key === "n" && controls.chooseNone && !isLive) {
      skip.checked = false;
      controls.chooseNone();
    } else return;
    element.nextElementSibling?.querySelector(".stop").focus();
  }

  const onPictureClick = isLive && !controls.drawing ? () => {} : controls.onPictureClick;
  const picture = h(
    "button",
    { class: "stop", "aria-label": item.id, title: item.id, onclick: onPictureClick, onkeydown: runShortcut },
    itemPicture(item, controls.drawing ? SIZES.large : SIZES[size]),
    controls.drawing,
  );
  const name = h("span", { class: "name faint", title: item.id }, fileName(item.id));
  const caption = h("div", { class: "caption" }, name, !isLive && h("label", {}, skip, "Skip"));
  const note = item.note && h("span", { class: "note" }, item.note);
  const element = h("li", { class: "card", "data-id": item.id, onclick }, picture, note, controls.element, caption);
  return { element, offer: controls.offer, read: () => (skip.checked ? { chosen: null } : controls.read()) };
}

/** Build a pair of buttons. A click on the picture turns the answer round. */
function yesOrNo(item, { proposal, draft, onChoose }) {
  let chosen = typeof draft === "boolean" ? draft : undefined;
  const buttons = new Map([true, false].map((value) => [value, choiceButton(value)]));

  function choiceButton(value) {
    const title = value ? "Yes" : "No";
    const properties = { class: title.toLowerCase(), tabindex: -1, "aria-label": `${title}: ${item.id}` };
    return h("button", { ...properties, onclick: () => choose(value) }, title);
  }

  function show() {
    for (const [own, button] of buttons) button.setAttribute("aria-pressed", own === (chosen ?? proposal));
  }

  function choose(value) {
    chosen = value;
    show();
    onChoose(value);
  }

  function read() {
    if (chosen !== undefined) return { chosen };
    return proposal === undefined ? { isMissing: true } : { standing: proposal };
  }

  show();
  const element = h("div", { class: "choices" }, [...buttons.values()]);
  return { element, read, choose, onPictureClick: () => choose(!(chosen ?? proposal)) };
}

/** Build a menu for each factor, or for one of tags a button for each. */
function wordMenus(item, vocabulary, tagged, { proposal, draft, onChoose, isLive }) {
  const chosen = new Map(Object.entries(draft ?? {})); // by factor; null is "none of these"
  const element = h("div", { class: "menus" });
  let offered;
  let withTags;

  /** Return a factor's word or its list of tags, or undefined if it has none that is on offer. */
  function wordOf(factor) {
    const word = chosen.has(factor) ? chosen.get(factor) : proposal?.[factor];
    if (withTags.includes(factor)) {
      return Array.isArray(word) ? offered[factor].filter((tag) => word.includes(tag)) : undefined;
    }
    return word === null || offered[factor].includes(word) ? word : undefined;
  }

  function factorMenu(factor) {
    function choose(value) {
      const word = value === NONE_OF_THESE ? null : value;
      chosen.set(factor, word);
      onChoose({ [factor]: word });
    }
    const word = wordOf(factor);
    const choices = [...(word === undefined ? [[UNCHOSEN, `${factor}?`]] : []), ...offered[factor], NONE_OF_THESE];
    const shown = word === null ? NONE_OF_THESE : (word ?? UNCHOSEN);
    const properties = { "aria-label": `${factor} of ${item.id}`, title: factor };
    if (isLive) return menu(properties, choices, shown, choose);
    return h("select", { ...properties, onchange: ({ target }) => choose(target.value) }, options(choices, shown));
  }

  function tagButtons(factor) {
    const isPressed = (tag) => (tag === NONE_OF_THESE ? wordOf(factor)?.length === 0 : wordOf(factor)?.includes(tag));
    const show = () => buttons.forEach((one) => one.setAttribute("aria-pressed", Boolean(isPressed(one.textContent))));
    function toggle(tag) {
      const tags = offered[factor].filter((own) => Boolean(isPressed(own)) !== (own === tag));
      chosen.set(factor, tag === NONE_OF_THESE ? [] : tags);
      show();
      onChoose({ [factor]: chosen.get(factor) });
    }
    const buttons = [...offered[factor], NONE_OF_THESE].map((tag) => h("button", { onclick: () => toggle(tag) }, tag));
    show();
    return h("div", { class: "tags", role: "group", "aria-label": `${factor} of ${item.id}`, title: factor }, buttons);
  }

  function offer(words, factorsOfTags = []) {
    [offered, withTags] = [words, factorsOfTags];
    const controls = Object.keys(offered).map((name) => (withTags.includes(name) ? tagButtons : factorMenu)(name));
    element.replaceChildren(...controls);
  }

  function read() {
    const known = Object.keys(offered).filter((factor) => wordOf(factor) !== undefined);
    const state = { isMissing: known.length < Object.keys(offered).length };
    for (const factor of known) {
      const part = chosen.has(factor) ? "chosen" : "standing";
      state[part] = { ...state[part], [factor]: wordOf(factor) };
    }
    return state;
  }

  offer(vocabulary, tagged);
  return { element, read, offer, onPictureClick: () => element.querySelector("select, button").focus() };
}
