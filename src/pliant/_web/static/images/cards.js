// A grid of image cards, each of which can be picked as the example, marked, or viewed large.

import { arrowKeyGrid } from "../base/arrow-keys.js";
import { faint, h, whenDrawn } from "../base/dom.js";
import { decimal, fileName, joinWithDots } from "../base/format.js";
import { itemPicture } from "../base/pictures.js";
import { updateState } from "../base/state.js";
import { markHit, pickExample } from "../query/actions.js";

const IMAGE_SIZE = 256; // pixels
const SCORE_DECIMALS = 3;
const TILE_SUFFIX = /#[\d,]+$/;

/** What can be done with a card, in the order of the buttons. */
export const ACTIONS = {
  bad: { title: "Bad: fewer like this", key: "b", symbol: "✕", run: (id) => markHit("bad", id) },
  good: { title: "Good: more like this", key: "g", symbol: "✓", run: (id) => markHit("good", id) },
  example: { title: "Use as the example", key: "e", symbol: "◎", run: pickExample },
  view: { title: "View larger", key: "v", symbol: "⤢", run: (id) => updateState({ show: id }) },
};

/**
 * Build a grid with a card for each item.
 *
 * @param {object[]} items Items or hits, as the API gives them. One may bring a `note` for its caption.
 * @param {object} [settings]
 * @param {boolean} [settings.ranked] Whether they are hits, which show their ranks and can be marked.
 * @param {boolean} [settings.withScores]
 * @param {?Set<string>} [settings.sharedIds] The ids to flag as found by both methods.
 * @param {string} [settings.currentId] The id of the card to set apart.
 * @param {{verb: string, run: (item: object) => void}} [settings.click] What a click does, in place of picking.
 */
export function cardGrid(items, settings = {}) {
  const cards = items.map((item, index) => card(item, index, settings));
  return arrowKeyGrid("ul", { class: "cards" }, cards);
}

/** Build the button that doubles the number of images. The focus goes on to the first new one. */
export function showMoreButton(shown) {
  function onclick({ currentTarget: { parentElement } }) {
    updateState({ k: 2 * shown }, { replace: true });
    whenDrawn(() => parentElement.querySelector(`.card:nth-child(${shown + 1}) .stop`)?.focus({ preventScroll: true }));
  }
  return h("button", { class: "more", onclick }, "Show more");
}

/** Return the action that a key event asks for among the named ones, if any. */
export function actionForKey(event, names) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return undefined;
  return names.map((name) => ACTIONS[name]).find(({ key }) => key === event.key.toLowerCase());
}

/** Wrap the handler of a click that puts another image under the pointer, so that a double click counts once. */
export function firstClickOnly(handler) {
  return (event) => event.detail > 1 || handler(event);
}

/** Cards go by their positions, so when a mark reorders the hits, the focus stays where it is on the screen. */
function card(item, index, { ranked, withScores, sharedIds, currentId, click }) {
  const actionNames = [ranked && ["bad", "good"], click && "example", "view"].flat().filter(Boolean);

  function runShortcut(event) {
    const action = actionForKey(event, actionNames);
    if (!action) return;
    event.preventDefault();
    action.run(item.id);
  }

  const pictureProperties = {
    class: "stop",
    "aria-label": click ? `${click.verb} ${item.id}` : `Use ${item.id} as the example`,
    "data-key": `card ${index}`,
    onclick: firstClickOnly(() => (click ? click.run(item) : pickExample(item.id))),
  };
  const picture = itemPicture(item, IMAGE_SIZE, { loading: "lazy" });
  const buttons = actionNames.map((name) => actionButton(name, item));
  const name = item.window ? fileName(item.id).replace(TILE_SUFFIX, "") : fileName(item.id);
  const place = item.window && `at ${item.window[0]}, ${item.window[1]}`;
  const labels = Object.entries(item.labels)
    .filter(([, label]) => label !== item.date)
    .map(([factor, label]) => (item.guessed?.includes(factor) ? `${label} (model)` : label));
  const facts = joinWithDots([item.note, ...labels, !item.earlier && item.date, place]);
  const cardProperties = {
    class: "card",
    "data-id": item.id,
    "data-pair": item.earlier && JSON.stringify({ date: item.date, earlier: item.earlier }), // for the viewer
    "aria-current": item.id === currentId && "true",
    onkeydown: runShortcut,
  };
  return h(
    "li",
    cardProperties,
    h("button", pictureProperties, picture),
    h("div", { class: "actions" }, buttons),
    h(
      "div",
      { class: "caption", title: item.id },
      ranked && h("span", { class: "rank" }, index + 1),
      h("span", { class: "name" }, name),
    ),
    h(
      "div",
      { class: "facts", title: facts },
      sharedIds?.has(item.id) && h("span", { class: "both", title: "Both methods found it" }, "both"),
      withScores && h("span", { class: "score" }, decimal(item.score, SCORE_DECIMALS)),
      faint(facts),
    ),
  );
}

function actionButton(name, item) {
  const { title, symbol, run } = ACTIONS[name];

  const onclick = firstClickOnly(({ currentTarget }) => {
    currentTarget.closest(".card").querySelector(".stop").focus({ preventScroll: true });
    run(item.id);
  });

  const label = `${title}: ${item.id}`;
  return h("button", { class: `round ${name}`, tabindex: -1, title, "aria-label": label, onclick }, symbol);
}
