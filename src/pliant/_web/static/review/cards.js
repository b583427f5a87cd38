// A screenful of images to answer: yes or no, or a word for each factor.

import { arrowKeyGrid } from "../base/arrow-keys.js";
import { h } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { options } from "../base/menus.js";
import { itemPicture } from "../base/pictures.js";

export const SCREENFUL = 12; // images

const IMAGE_SIZE = 320; // pixels
const UNCHOSEN = ""; // the value of a menu in which nothing is chosen
export const NONE_OF_THESE = "none of these";

/**
 * Build a grid with a card for each item, and return its `element` with the functions `read` and `offer`.
 *
 * `read` gives the `answers` as the API takes them, and the number of cards whose answer is `missing`.
 * `offer` takes the vocabulary once it has grown, and adds its new words to the menus.
 *
 * @param {object[]} items As the API gives them, each with its `prediction`. One may bring a `note`, and a
 *   `vocabulary` of its own.
 * @param {object} settings
 * @param {?Object<string, string[]>} settings.vocabulary The words of each factor, or null for yes or no.
 * @param {boolean} settings.withProposals Whether the cards start with the predictions chosen.
 * @param {object} [settings.drafts] Answers in the form that `read` gives. Their cards start with those instead.
 */
export function questionGrid(items, { vocabulary, withProposals, drafts = {} }) {
  const cards = items.map((item) => {
    const draft = Object.hasOwn(drafts, item.id) ? drafts[item.id] : undefined;
    const chosen = draft ?? (withProposals ? item.prediction : undefined);
    const words = item.vocabulary ?? vocabulary;
    return questionCard(item, words ? wordMenus(item, words, chosen) : yesOrNo(item, chosen), draft === null);
  });

  function read() {
    const entries = cards.map((card, index) => [items[index].id, card.read()]);
    const missing = entries.filter(([, answer]) => answer === undefined).length;
    return { answers: Object.fromEntries(entries), missing };
  }

  const elements = cards.map((card) => card.element);
  const offer = (grown) => cards.forEach((card) => card.offer(grown));
  return { element: arrowKeyGrid("ul", { class: "cards" }, elements), read, offer };
}

/** Build a card around its `controls`. Its `read` gives their answer, null for a skip, or undefined for none yet. */
function questionCard(item, controls, isSkipped) {
  const skip = h("input", { type: "checkbox", checked: isSkipped, tabindex: -1, "aria-label": `Skip ${item.id}` });

  /** The keys work on the picture, so it gets the focus after a click anywhere on the card but its menus. */
  function onclick({ target }) {
    if (!target.closest(".menus, .stop")) picture.focus({ preventScroll: true });
  }

  function runShortcut(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (key === "s") skip.checked = !skip.checked;
    else if (controls.chooseByKey?.(key)) skip.checked = false;
    else return;
    element.nextElementSibling?.querySelector(".stop").focus();
  }

  const picture = h(
    "button",
    { class: "stop", "aria-label": item.id, title: item.id, onclick: controls.onPictureClick, onkeydown: runShortcut },
    itemPicture(item, IMAGE_SIZE),
  );
  const name = h("span", { class: "name faint", title: item.id }, fileName(item.id));
  const caption = h("div", { class: "caption" }, name, h("label", {}, skip, "Skip"));
  const note = item.note && h("span", {}, item.note);
  const element = h("li", { class: "card", "data-id": item.id, onclick }, picture, note, controls.element, caption);
  return { element, offer: controls.offer, read: () => (skip.checked ? null : controls.read()) };
}

/** Build a pair of buttons. A click on the picture turns the answer round. */
function yesOrNo(item, proposal) {
  let answer;
  const buttons = new Map([true, false].map((value) => [value, choiceButton(value)]));

  function choiceButton(value) {
    const title = value ? "Yes" : "No";
    const properties = { class: title.toLowerCase(), tabindex: -1, "aria-label": `${title}: ${item.id}` };
    return h("button", { ...properties, onclick: () => choose(value) }, title);
  }

  function choose(value) {
    answer = value;
    for (const [own, button] of buttons) button.setAttribute("aria-pressed", own === value);
  }

  function chooseByKey(key) {
    const isAnswer = key === "y" || key === "n";
    if (isAnswer) choose(key === "y");
    return isAnswer;
  }

  choose(proposal);
  const element = h("div", { class: "choices" }, [...buttons.values()]);
  return { element, read: () => answer, chooseByKey, onPictureClick: () => choose(!answer) };
}

/** Build a menu for each factor. */
function wordMenus(item, vocabulary, proposal) {
  const menus = Object.entries(vocabulary).map(([factor, words]) => {
    const choices = [...words, NONE_OF_THESE];
    if (!proposal) choices.unshift([UNCHOSEN, `${factor}?`]);
    const chosen = proposal ? (proposal[factor] ?? NONE_OF_THESE) : UNCHOSEN;
    return [factor, h("select", { "aria-label": `${factor} of ${item.id}`, title: factor }, options(choices, chosen))];
  });

  function read() {
    if (menus.some(([, menu]) => menu.value === UNCHOSEN)) return undefined;
    return Object.fromEntries(menus.map(([factor, { value }]) => [factor, value === NONE_OF_THESE ? null : value]));
  }

  function offer(grown) {
    for (const [factor, menu] of menus) {
      const offered = new Set([...menu.options].map((option) => option.value));
      menu.lastChild.before(...options(grown[factor].filter((word) => !offered.has(word))));
    }
  }

  const element = h(
    "div",
    { class: "menus" },
    menus.map(([, menu]) => menu),
  );
  return { element, read, offer, onPictureClick: () => element.firstChild.focus() };
}
