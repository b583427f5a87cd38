// The panel's Vocabulary section. What is typed there goes into the address, and the collection is left as it is.

import { callApi } from "../base/api.js";
import { byId } from "../base/dom.js";
import { oneAtATime, showNotice } from "../base/notice.js";
import { parseVocabulary, vocabularyText } from "../base/requests.js";
import { updateState } from "../base/state.js";
import { readPhrases } from "./search-box.js";

const MIN_WORDS = 2; // of a factor

export function setUpVocabulary() {
  const form = byId("vocabulary-form");
  form.addEventListener("submit", oneAtATime(form, useTypedWords));
  byId("suggest").addEventListener("click", oneAtATime(byId("suggest"), suggestWords));
}

/** Show the words that are in use, unless they are the same as before and the user may be editing them. */
export function drawVocabulary(state, collection) {
  const input = byId("vocabulary-text");
  const text = state.vocabulary || vocabularyText(collection.vocabulary);
  if (input.defaultValue !== text) input.value = input.defaultValue = text;
}

/** Open the section for typing. */
export function openVocabulary() {
  byId("vocabulary").open = true;
  byId("vocabulary-text").focus();
}

/** Return the collection as it is with the state's vocabulary, if there is one. */
export async function withTypedVocabulary(collection, state, signal) {
  if (!state.vocabulary) return collection;
  const { vocabulary } = await readPhrases({}, state, signal);
  return { ...collection, vocabulary, methods: [...new Set([...collection.methods, "vocabulary"])] };
}

async function useTypedWords() {
  const vocabulary = byId("vocabulary-text").value.trim();
  await readPhrases({}, { vocabulary }); // refuses a bad one, while the user can still mend it
  updateState({ vocabulary });
  showNotice(vocabulary ? "Searches now use your words. A bookmark keeps them." : "Your words are no longer used.");
}

/** Add, to what is typed, those words that the collection seems to show and that are not there yet. */
async function suggestWords() {
  const { concepts } = await callApi("concepts");
  const factors = [...Map.groupBy(concepts, ({ factor }) => factor)].filter(([, own]) => own.length >= MIN_WORDS);
  if (!factors.length) throw new Error("No words stand out in this collection. Type your own.");

  const input = byId("vocabulary-text");
  const vocabulary = new Map(Object.entries(parseVocabulary(input.value) ?? {}));
  const typed = new Set([...vocabulary.values()].flat().map((word) => word.toLowerCase()));
  for (const [factor, own] of factors) {
    const name = [...vocabulary.keys()].find((other) => other.toLowerCase() === factor) ?? factor;
    const newWords = own.map(({ word }) => word).filter((word) => !typed.has(word));
    const words = [...(vocabulary.get(name) ?? []), ...newWords];
    if (words.length >= MIN_WORDS) vocabulary.set(name, words);
  }
  input.value = vocabularyText(Object.fromEntries(vocabulary));
  input.focus();
}
