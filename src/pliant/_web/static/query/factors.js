// The panel's factor menus. Each shows the example's word for one factor, and what the query makes of it.

import { askApi } from "../base/api.js";
import { byId, faint, h, redraw } from "../base/dom.js";
import { percent } from "../base/format.js";
import { menu } from "../base/menus.js";
import { noticingErrors } from "../base/notice.js";
import { parseVocabulary } from "../base/requests.js";
import { currentState, hasExample, updateState } from "../base/state.js";
import { readPhrases } from "./search-box.js";

const KEEP = "";
const SEVERAL = "\n"; // the value of a reading such as "red or blue"; no word can be this

/** Draw a menu for each factor, or none if there is no example or no vocabulary. */
export async function drawFactorMenus(state, collection, signal) {
  const container = byId("factors");
  if (!collection.vocabulary || !hasExample(state)) {
    redraw(container);
    return;
  }

  const examples = { like: state.like, uploads: state.upload, vocabulary: parseVocabulary(state.vocabulary) };
  let menus = [];
  try {
    const [predictions, phrases] = await Promise.all([
      askApi("reading", { body: examples, signal }),
      readPhrases({ plus: state.plus, minus: state.minus }, state, signal),
    ]);
    menus = Object.entries(predictions).map(([factor, prediction]) => factorMenu(factor, prediction, phrases));
  } catch {
    // The search meets the same error, and shows it.
  }
  if (!signal.aborted) redraw(container, menus);
}

function factorMenu(factor, prediction, phrases) {
  const choices = [[KEEP, "keep"], ...phrases.vocabulary[factor]];
  const wordsOf = (side) => side.filter((phrase) => phrase.factor === factor).map(({ word }) => word);
  const added = [...new Set(wordsOf(phrases.plus))];
  const removed = wordsOf(phrases.minus);

  let selected = added[0] ?? KEEP;
  if (added.length > 1 || (!added.length && removed.length)) {
    selected = SEVERAL;
    choices.push([SEVERAL, added.length ? added.join(" or ") : `not ${removed.join(" or ")}`]);
  }
  const onChoose = noticingErrors((word) => word === SEVERAL || chooseWord(factor, word));
  return h(
    "label",
    { class: "factor", "data-key": factor, title: `Read with a probability of ${percent(prediction.probability)}` },
    h("span", {}, faint(`${factor}: `), `${prediction.word} →`),
    menu({ "aria-label": `Change ${factor}` }, choices, selected, onChoose),
  );
}

/** Replace every phrase of the query that belongs to a factor by one word, or by none. */
async function chooseWord(factor, word) {
  const state = currentState();
  const phrases = await readPhrases({ plus: state.plus, minus: state.minus }, state);
  const others = (side) => side.filter((phrase) => phrase.factor !== factor).map(({ text }) => text);
  const chosen = word === KEEP ? [] : [queryTerm(word, factor, phrases.vocabulary)];
  updateState({ plus: [...others(phrases.plus), ...chosen], minus: others(phrases.minus) });
}

/** Return the word as a term of a query: "factor=word" if several factors have it, and otherwise the word alone. */
function queryTerm(word, factor, vocabulary) {
  const listsWithWord = Object.values(vocabulary).filter((words) => words.includes(word));
  return listsWithWord.length > 1 ? `${factor}=${word}` : word;
}
