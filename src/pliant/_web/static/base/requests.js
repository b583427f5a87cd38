// The state in the forms that the API takes.

import { splitLabel } from "./state.js";

export const MAX_PER_REQUEST = 500; // the most hits or items that the server gives at once

/** Return the state's filters. */
export function requestFilters(state) {
  const labelsByFactor = new Map();
  for (const [factor, label] of state.where.map(splitLabel)) {
    labelsByFactor.set(factor, [...(labelsByFactor.get(factor) ?? []), label]);
  }
  return {
    where: Object.fromEntries(labelsByFactor),
    id_contains: state.path || null,
    path: state.inside ? [state.inside] : [],
    dates: state.dates || null,
    within: state.within || null,
    near: state.near || null,
    distance: (state.near && state.distance) || null,
  };
}

/** Return the state's query with its filters, as a review starts from it. */
export function queryRequest(state, method = state.method) {
  return {
    like: [...state.like, ...state.good],
    uploads: state.upload,
    unlike: state.bad,
    plus: state.plus,
    minus: state.minus,
    keep: state.keep,
    vocabulary: parseVocabulary(state.vocabulary),
    method,
    alpha: state.alpha ? Number(state.alpha) : undefined,
    before: state.before || null,
    after: state.after || null,
    ...requestFilters(state),
  };
}

/** Return the body of the state's search. */
export function searchRequest(state, method = state.method) {
  return { ...queryRequest(state, method), k: Math.min(Number(state.k), MAX_PER_REQUEST) };
}

/** Read lines such as "colour: red, blue" as a vocabulary. With no lines, return null. */
export function parseVocabulary(text) {
  const wordsByFactor = new Map();
  for (const line of text.split("\n").filter((one) => one.trim())) {
    const match = line.trim().match(/^([^:]+):(.+)$/);
    if (!match) throw new Error(`Write “${line.trim()}” as a name, a colon and its words: “colour: red, blue”.`);
    const factor = match[1].trim();
    const words = match[2].split(",").map((word) => word.trim());
    wordsByFactor.set(factor, [...(wordsByFactor.get(factor) ?? []), ...words.filter(Boolean)]);
  }
  return wordsByFactor.size ? Object.fromEntries(wordsByFactor) : null;
}

/** Write a vocabulary, or null, as `parseVocabulary` reads it. */
export function vocabularyText(vocabulary) {
  const lines = Object.entries(vocabulary ?? {}).map(([factor, words]) => `${factor}: ${words.join(", ")}`);
  return lines.join("\n");
}
