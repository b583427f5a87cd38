// The panel's factor menus. Each shows the example's predicted word for one factor, and offers the words to change to.

import { callApi } from "./api.js";
import { byId, faint, h, options, redraw } from "./dom.js";
import { percent } from "./format.js";
import { currentState, updateState } from "./state.js";

/** Draw a menu for each factor, or none if there is no example or no vocabulary. */
export async function drawFactorMenus(state, collection, signal) {
  const container = byId("factors");
  const hasExample = state.like.length > 0 || state.upload.length > 0;
  if (!collection.vocabulary || !hasExample) {
    redraw(container);
    return;
  }

  let predictions;
  try {
    predictions = await callApi("reading", { body: { like: state.like, uploads: state.upload }, signal });
  } catch {
    if (!signal.aborted) redraw(container); // the search meets the same error, and shows it
    return;
  }
  const menus = Object.entries(predictions).map(([factor, prediction]) =>
    factorMenu(factor, prediction, collection.vocabulary, state),
  );
  redraw(container, menus);
}

/** Build one factor's menu. Choosing a word replaces every term of the query that belongs to that factor. */
function factorMenu(factor, prediction, vocabulary, state) {
  const words = vocabulary[factor] ?? [];
  const choices = words.map((word) => [queryTerm(word, factor, vocabulary), word]);
  const factorTerms = new Set(choices.map(([term]) => term));
  const withoutFactorTerms = (terms) => terms.filter((term) => !factorTerms.has(term));

  function chooseWord({ target }) {
    const { plus, minus } = currentState();
    updateState({
      plus: [...withoutFactorTerms(plus), target.value].filter(Boolean),
      minus: withoutFactorTerms(minus),
    });
  }

  const selectedTerm = state.plus.find((term) => factorTerms.has(term));
  const menu = h(
    "select",
    { onchange: chooseWord, "data-key": factor, "aria-label": `Change ${factor}` },
    options([["", "keep"], ...choices], selectedTerm),
  );
  return h(
    "label",
    { class: "factor", title: `Read with a probability of ${percent(prediction.probability)}` },
    h("span", {}, faint(`${factor}: `), `${prediction.word} →`),
    menu,
  );
}

/** Return the word as a term of a query: "factor=word" if several factors have it, and otherwise the word alone. */
function queryTerm(word, factor, vocabulary) {
  const listsWithWord = Object.values(vocabulary).filter((words) => words.includes(word));
  return listsWithWord.length > 1 ? `${factor}=${word}` : word;
}
