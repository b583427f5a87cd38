// Drop-down menus.

import { h } from "./dom.js";

const TYPING_PAUSE_MS = 700; // after which a word that is being spelled in a closed menu counts as chosen

const timers = new WeakMap(); // for each menu in which the user is typing

/** Build the options of a menu. Each choice is a word, or a pair of a value and its label. */
export function options(choices, selectedValue) {
  return choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: String(value) === String(selectedValue) }, label);
  });
}

/**
 * Build a menu that calls `onChoose` with the chosen value.
 * A closed menu changes with every key, as from "green" to "grey". So keys count only once the user pauses or leaves.
 */
export function menu(properties, choices, selectedValue, onChoose) {
  function finishTyping(select) {
    if (!select.hasAttribute("data-typing")) return;
    const hasChanged = select.value !== select.dataset.typing;
    clearTimeout(timers.get(select));
    select.removeAttribute("data-typing");
    if (hasChanged) onChoose(select.value);
  }

  function onkeydown({ key, altKey, currentTarget: select }) {
    if (key === "Enter" || altKey) {
      finishTyping(select);
      return;
    }
    select.dataset.typing ??= select.value; // what it held before
    clearTimeout(timers.get(select));
    timers.set(select, setTimeout(finishTyping, TYPING_PAUSE_MS, select));
  }

  function onchange({ currentTarget: select }) {
    if (!select.hasAttribute("data-typing")) onChoose(select.value);
  }

  const onblur = ({ currentTarget }) => finishTyping(currentTarget);
  return h("select", { ...properties, onkeydown, onchange, onblur }, options(choices, selectedValue));
}
