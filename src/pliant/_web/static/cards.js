// A grid of image cards, each of which can be picked as the example, marked, or viewed large.

import { imageUrl } from "./api.js";
import { withArrowKeys } from "./arrow-keys.js";
import { byId, faint, h } from "./dom.js";
import { joinWithDots } from "./format.js";
import { pickExample, toggleMark } from "./state.js";

const VIEWER_SIZE = 1024; // the longer side of the large image, in pixels

/**
 * Build a grid with a card for each item.
 *
 * @param {object[]} items Items or hits, as the API gives them.
 * @param {object} [settings]
 * @param {boolean} [settings.markable] Whether the cards can be marked good or bad.
 * @param {?Set<string>} [settings.sharedIds] The ids to flag as found by both methods.
 * @param {(id: string) => void} [settings.onPick] Called when an image is clicked.
 * @param {(score: number) => string} [settings.formatScore]
 */
export function cardGrid(
  items,
  { markable = false, sharedIds = null, onPick = pickExample, formatScore = (score) => score.toFixed(3) } = {},
) {
  const cards = items.map((item, index) => card(item, index, { markable, sharedIds, onPick, formatScore }));
  return withArrowKeys(h("ul", { class: "cards" }, cards));
}

function card(item, index, { markable, sharedIds, onPick, formatScore }) {
  const actions = cardActions(item, markable);

  function runShortcut(event) {
    if (event.ctrlKey || event.metaKey) return;
    const action = actions.find(({ key }) => key === event.key.toLowerCase());
    action?.run();
  }

  const imageButton = h(
    "button",
    {
      class: "stop",
      "aria-label": `Use ${item.id} as the example`,
      "data-key": `card ${index}`,
      onclick: () => onPick(item.id),
    },
    h("img", { src: imageUrl(item.id), alt: "", loading: "lazy", draggable: "false" }),
  );
  const idAndScore = h(
    "div",
    { class: "caption", title: item.id },
    h("span", { class: "id" }, h("bdi", {}, item.id)),
    "score" in item && faint(formatScore(item.score)),
  );
  return h(
    "li",
    { class: "card", "data-id": item.id, onkeydown: runShortcut },
    imageButton,
    h("div", { class: "actions" }, actions.map((action) => actionButton(action, item))),
    sharedIds?.has(item.id) && h("span", { class: "both" }, "both"),
    idAndScore,
    h("div", { class: "caption faint" }, h("span", {}, labelsText(item))),
  );
}

/** Return a card's actions in the order of their buttons, each with its shortcut key. */
function cardActions(item, markable) {
  const view = { name: "View", key: "v", symbol: "⤢", run: () => openViewer(item) };
  if (!markable) return [view];
  const bad = { name: "Bad", key: "b", symbol: "✕", run: () => toggleMark("bad", item.id) };
  const good = { name: "Good", key: "g", symbol: "✓", run: () => toggleMark("good", item.id) };
  return [bad, good, view];
}

function actionButton({ name, symbol, run }, item) {
  const properties = {
    class: `round ${name.toLowerCase()}`,
    tabindex: -1,
    title: name,
    "aria-label": `${name}: ${item.id}`,
    onclick: run,
  };
  return h("button", properties, symbol);
}

function labelsText(item) {
  return joinWithDots([...Object.values(item.labels), item.date]);
}

/** Show the item large, in a modal dialog. */
function openViewer(item) {
  const viewer = byId("viewer");

  function useAsExample() {
    viewer.close();
    pickExample(item.id, { view: "images" });
  }

  // The content covers the dialog, so a click that hits the dialog itself is on its backdrop.
  viewer.onclick = (event) => {
    if (event.target === viewer) viewer.close();
  };
  const content = h(
    "div",
    {},
    h("img", { src: imageUrl(item.id, VIEWER_SIZE), alt: item.id }),
    h("p", {}, item.id, " ", faint(labelsText(item))),
    h("button", { onclick: () => viewer.close() }, "Close"),
    " ",
    h("button", { onclick: useAsExample }, "Use as the example"),
  );
  viewer.replaceChildren(content);
  viewer.showModal();
}
