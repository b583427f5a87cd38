// The search box. It takes a sentence, whose phrases become the query's words.

import { askApi } from "../base/api.js";
import { byId, h, redraw } from "../base/dom.js";
import { noticingErrors } from "../base/notice.js";
import { parseVocabulary } from "../base/requests.js";
import { currentState, hasAny, hasExample, NO_EXAMPLES, NO_WORDS, updateState } from "../base/state.js";
import { offerUndo, updateQuery } from "./actions.js";

const MAX_SUGGESTIONS = 1000;
const SHORTCUTS = { "/": "", "+": "+", "-": "-" }; // each key goes to the box, and types this there

let lastSentence = Promise.resolve(); // sentences take effect in the order in which they were typed

export function setUpSearchBox() {
  byId("search").addEventListener("submit", noticingErrors(submitSentence));
  byId("sentence").addEventListener("keydown", handleKey);
  addEventListener("keydown", focusOnShortcut);
}

/** Say what the box takes now, and offer the vocabulary's words as completions. */
export function drawSearchBox(state, collection) {
  byId("sentence").placeholder = invitation(state, collection);
  const words = [...new Set(Object.values(collection.vocabulary ?? {}).flat())].slice(0, MAX_SUGGESTIONS);
  const suggestions = words.map((word) => h("option", { value: word }));
  redraw(byId("words"), suggestions);
}

function invitation(state, collection) {
  if (!collection.takes_words && !collection.vocabulary) return "This model takes no words, so pick an example";
  const isEditing = showsQuery(state) && hasExample(state);
  return isEditing ? "What to change, as in “but red, without stripes”" : "Describe what to find";
}

/** The grid of combinations hides the example and the words, so a sentence that is typed there cannot mean them. */
function showsQuery(state) {
  return state.view !== "combinations";
}

/** Ask how the server reads some `text`, `plus` and `minus` words, with the state's vocabulary. */
export function readPhrases(words, state, signal) {
  return askApi("phrases", { body: { ...words, vocabulary: parseVocabulary(state.vocabulary) }, signal });
}

async function submitSentence(event) {
  event.preventDefault();
  const input = byId("sentence");
  const sentence = input.value.trim();
  if (!sentence) return;
  input.value = "";
  if (matchMedia("(pointer: coarse)").matches) input.blur(); // or the keyboard would hide the hits

  const apply = () => applySentence(sentence);
  lastSentence = lastSentence.then(apply, apply);
  try {
    await lastSentence;
  } catch (error) {
    input.value ||= sentence; // for the user to mend
    throw error;
  }
}

/**
 * Make a sentence's phrases the query's words.
 * They are added to the old words if there is an example to edit, or if the sentence goes on, as "but red" does.
 */
async function applySentence(sentence) {
  const state = currentState();
  const isEditing = showsQuery(state) && hasExample(state);
  const [typed, old] = await Promise.all([
    readPhrases({ text: sentence, has_example: isEditing }, state),
    readPhrases({ plus: state.plus, minus: state.minus }, state),
  ]);

  if (isEditing || (showsQuery(state) && typed.continues)) {
    const keep = typed.keep.length ? typed.keep.map(textOf) : state.keep;
    updateQuery({ ...merge(old, typed, { keepsAlternatives: /^[+-]/.test(sentence) }), keep });
    return;
  }
  const hadImages = hasAny(state, NO_EXAMPLES);
  updateQuery({ ...NO_EXAMPLES, ...merge(NO_WORDS, typed), keep: typed.keep.map(textOf) });
  if (hadImages) offerUndo(`This is a new search, so the ${hasExample(state) ? "example is" : "marks are"} gone.`);
}

/**
 * Return the words of each side, from old phrases and typed ones.
 * A typed phrase overrules the same old one, and a typed colour replaces the old colour unless `keepsAlternatives`.
 */
function merge(old, typed, { keepsAlternatives = false } = {}) {
  const meaning = ({ text, factor, word }) => (factor ? `${factor}=${word}` : text.toLowerCase());
  const typedMeanings = new Set([...typed.plus, ...typed.minus].map(meaning));
  const replacedKinds = new Set(keepsAlternatives ? [] : typed.plus.map(({ kind }) => kind).filter(Boolean));

  const isUntouched = (phrase) => !typedMeanings.has(meaning(phrase));
  const oldPlus = old.plus.filter(isUntouched).filter(({ kind }) => !replacedKinds.has(kind));
  return {
    plus: [...oldPlus, ...typed.plus].map(textOf),
    minus: [...old.minus.filter(isUntouched), ...typed.minus].map(textOf),
  };
}

function textOf({ text }) {
  return text;
}

/** Backspace in the empty box removes the last word, and Escape moves to the results. */
function handleKey(event) {
  if (event.isComposing) return; // the key belongs to an input method editor
  if (event.key === "Backspace" && !event.target.value && !event.repeat) {
    const state = currentState();
    const side = ["minus", "plus", "keep"].find((name) => state[name].length);
    if (side && showsQuery(state)) updateState({ [side]: state[side].slice(0, -1) });
  } else if (event.key === "Escape") {
    const results = document.querySelector("main .stop") ?? byId("main");
    results.focus();
  }
}

function focusOnShortcut(event) {
  if (!Object.hasOwn(SHORTCUTS, event.key) || event.ctrlKey || event.metaKey) return;
  if (event.target.closest("input, select, textarea, dialog, .leaflet-container")) return;
  event.preventDefault();
  byId("sentence").focus();
  byId("sentence").value ||= SHORTCUTS[event.key];
}
