// The viewer, which shows one image large. It steps through the cards that are on the page behind it.

import { byId, faint, h, redraw } from "../base/dom.js";
import { showNotice } from "../base/notice.js";
import { itemPicture, LARGE_SIZE } from "../base/pictures.js";
import { currentState, leaveState, recordState } from "../base/state.js";
import { actionForKey, ACTIONS, firstClickOnly } from "./cards.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

let card = null; // the one on show
let passed = []; // the ids of the images before it. A mark reorders the hits, and these must not come up again.

export function setUpViewer() {
  const viewer = byId("viewer");
  viewer.addEventListener("cancel", (event) => {
    event.preventDefault();
    close();
  });
  // The content covers the dialog, so a click that hits the dialog itself is on its backdrop.
  viewer.addEventListener("click", ({ target }) => {
    if (target === viewer) close();
  });
  viewer.addEventListener("keydown", handleKey);
}

/** Open, fill or close the viewer, as the state says. The view must have been drawn. */
export function drawViewer(state) {
  const viewer = byId("viewer");
  const lastCard = card;
  const { show } = currentState(); // the user may have stepped on since the drawing began
  card = show ? findCard(show, state) : null;
  if (card) {
    if (!viewer.open) passed = idsBefore(card);
    showCard(card);
    if (!viewer.open) viewer.showModal();
    return;
  }

  if (show) recordState({ show: "" });
  if (show && !lastCard) showNotice(`“${show}” is not among these images, so the viewer stays closed.`);
  if (!viewer.open) return;
  const opener = lastCard.isConnected && lastCard.querySelector(".stop");
  viewer.close();
  if (opener) opener.focus();
}

/** Return the card of an id: the focused one if two methods have it, or its successor if it has just been marked. */
function findCard(id, state) {
  const isMarked = state.good.includes(id) || state.bad.includes(id);
  if (isMarked && card?.isConnected) return cardsInOrder().find(isAhead) ?? cardsInOrder().at(-1);
  const all = [card, document.activeElement.closest(".card"), ...document.querySelectorAll("main .card")];
  return all.find((one) => one?.isConnected && one.dataset.id === id) ?? null;
}

function idsBefore(chosen) {
  const cards = [...chosen.parentElement.children];
  return cards.slice(0, cards.indexOf(chosen)).map(({ dataset }) => dataset.id);
}

function isAhead({ dataset }) {
  return !passed.includes(dataset.id);
}

/** Return the cards as the viewer steps through them: those that it has passed, the one on show, and the others. */
function cardsInOrder(shown = null) {
  const cards = [...card.parentElement.children].filter((one) => one !== shown);
  const behind = passed.map((id) => cards.find(({ dataset }) => dataset.id === id));
  return [...behind, shown, ...cards.filter(isAhead)].filter(Boolean);
}

function showCard(chosen) {
  card = chosen;
  const { id } = card.dataset;
  passed = passed.filter((other) => other !== id);
  recordState({ show: id });
  const cards = cardsInOrder(card);
  const facts = card.querySelector(".facts").title;

  const actionButtons = offeredActions().map((name) => {
    const { title, symbol, run } = ACTIONS[name];
    const onclick = firstClickOnly(() => run(id));
    return h("button", { class: name, title, onclick }, `${symbol} ${title.split(":")[0]}`);
  });
  const content = h(
    "div",
    {},
    h(
      "div",
      { class: "lead" },
      stepButton("← Previous", -1),
      faint(`${cards.indexOf(card) + 1} of ${cards.length}`),
      stepButton("Next →", 1),
      h("button", { class: "close", onclick: close }, "Close"),
    ),
    itemPicture({ id, ...JSON.parse(card.dataset.pair ?? "{}") }, LARGE_SIZE, { alt: id }),
    h("p", {}, id, " ", faint(facts)),
    h("div", { class: "lead" }, actionButtons),
  );
  redraw(byId("viewer"), content);
}

function offeredActions() {
  return card.querySelector(".rank") ? ["good", "bad", "example"] : ["example"];
}

/** A button at the end of the list is not disabled outright, since it would then lose the focus and the keys. */
function stepButton(title, step) {
  const properties = { "aria-disabled": !neighbour(step) && "true", autofocus: step > 0, onclick: () => move(step) };
  return h("button", properties, title);
}

function neighbour(step) {
  const cards = cardsInOrder(card);
  return cards[cards.indexOf(card) + step];
}

function move(step) {
  const next = neighbour(step);
  if (!next) return;
  if (step > 0) passed.push(card.dataset.id);
  showCard(next);
}

function handleKey(event) {
  if (Object.hasOwn(STEPS, event.key) && !event.altKey) move(STEPS[event.key]);
  else actionForKey(event, offeredActions())?.run(card.dataset.id);
}

function close() {
  leaveState({ show: "" });
}
