// The page's state. The address holds all of it, so Back, reloading and bookmarks need nothing else.

import { rememberPlace } from "./places.js";

/** The parameters that may repeat. Each is an array of strings in the state. */
const LIST_PARAMETERS = [
  "like", // ids of example images
  "upload", // keys of uploaded examples
  "good", // ids of hits marked good
  "bad", // ids of hits marked bad
  "plus", // words to add
  "minus", // words to take away
  "keep", // words for what the example is
  "where", // label filters, each as "factor=label"
  "cell", // the open combination, as "r:word" and "c:word"
];

/** The parameters with one value. Each is a string in the state, and is left out of the address at its default. */
export const DEFAULTS = {
  view: "images",
  k: "48", // the number of images
  show: "", // the id of the image in the viewer

  path: "", // a part of the ids to keep
  inside: "", // the id of the one scene to search
  dates: "",
  within: "",
  near: "", // words for what must lie nearby
  distance: "",

  before: "", // with `after`, the dates between which to look for change
  after: "",

  vocabulary: "", // as the user typed it
  method: "auto",
  versus: "", // a second method, shown beside the first
  alpha: "", // how much the words count against the example, if not as by default
  scores: "", // "on" to show methods and raw scores

  at: "", // the map's centre and zoom, as "longitude,latitude,zoom" or "column,row,zoom"
  scene: "", // the number of the scene on top
  date: "", // in a search for change, the date of the scenes to show; otherwise `dates` says which
  hit: "", // the id of the hit that the map has gone to
  layer: "scores", // what colours the tiles: "scores", "versus", "none" or "review:NAME"
  word: "", // the class that a review's layer shows, as "factor=word"

  rows: "", // the factor down the grid of combinations
  columns: "", // the factor across it
  details: "", // "on" to show the open combination's tilt

  review: "", // the name of the open review
  task: "teach", // what is shown of it: "teach", "audit", "answers" or "results"
  size: "", // of its pictures, if not the usual one
  only: "", // the class to which its answers or results are limited, as "factor=word"
  from: "0", // how many of those come before the page
  day: "", // the one date whose figures it shows and downloads
  check: "", // the open check of the data set, as `CHECKS` names it
};

export const NO_EXAMPLES = { like: [], upload: [], good: [], bad: [] };
export const NO_WORDS = { plus: [], minus: [], keep: [] };
export const NO_FILTERS = { where: [], path: "", inside: "", dates: "", within: "", near: "" };
export const NO_CHANGE = { before: "", after: "" };
export const NO_REVIEW = { review: "", task: "teach", day: "", only: "", from: "0", check: "" };

/** A change to one of these starts a new list, from its top. A mark only reorders the list. */
const SUBJECT = [
  "view",
  "review",
  "check",
  "like",
  "upload",
  "vocabulary",
  ...Object.keys({ ...NO_WORDS, ...NO_FILTERS, ...NO_CHANGE }),
];

/** Thrown while drawing, for a part of the address that no longer fits. The `changes` drop that part. */
export class StaleState extends Error {
  constructor(reason, changes) {
    super(reason);
    this.changes = changes;
  }
}

/** Read the state from the address. */
export function currentState() {
  const parameters = new URLSearchParams(location.search);
  const state = {};
  for (const name of LIST_PARAMETERS) state[name] = parameters.getAll(name);
  for (const [name, fallback] of Object.entries(DEFAULTS)) state[name] = parameters.get(name) ?? fallback;
  return state;
}

/** Return a text that is the same for two states if they list the same subject. */
export function subjectOf(state) {
  return JSON.stringify(SUBJECT.map((name) => state[name]));
}

/**
 * Change part of the state, and announce that with a "statechange" event.
 * With `replace`, the change adds no step to the browser's history.
 */
export function updateState(changes, { replace = false } = {}) {
  const state = currentState();
  const isNewSubject = subjectOf({ ...state, ...changes }) !== subjectOf(state);
  const resets = isNewSubject ? { k: DEFAULTS.k, show: "", hit: "" } : {};
  const address = addressOf({ ...state, ...resets, ...changes });

  if (replace || address === addressOf(state)) {
    history.replaceState(history.state, "", address);
  } else {
    rememberPlace();
    history.pushState({ previous: addressOf(state) }, "", address);
  }
  dispatchEvent(new Event("statechange"));
}

/** Write to the address something that is on screen already, such as where the user has dragged the map. */
export function recordState(changes) {
  history.replaceState(history.state, "", addressOf({ ...currentState(), ...changes }));
}

/** Make changes that close something. If they lead back to the previous address, go back, so that no step is left. */
export function leaveState(changes) {
  if (addressOf({ ...currentState(), ...changes }) === history.state?.previous) history.back();
  else updateState(changes, { replace: true });
}

/** Clear the query, the filters and the method. The view, the vocabulary and the map's position stay. */
export function resetState() {
  const { method, versus, alpha, k } = DEFAULTS;
  updateState({ ...NO_EXAMPLES, ...NO_WORDS, ...NO_FILTERS, ...NO_CHANGE, method, versus, alpha, k, cell: [] });
}

/** Return whether the state has a value for any of the parameters of a group, such as `NO_WORDS`. */
export function hasAny(state, group) {
  return Object.keys(group).some((name) => state[name].length > 0);
}

/** Return whether the state has anything to search by: an example, a mark, a word or two dates. */
export function hasQuery(state) {
  return hasAny(state, NO_EXAMPLES) || hasAny(state, NO_WORDS) || isChange(state);
}

/** Return whether the state's search is for change. Its minus words are then what was, and its plus words what is. */
export function isChange(state) {
  return hasAny(state, NO_CHANGE);
}

/** Return whether the state has an image to start from. */
export function hasExample(state) {
  return state.like.length > 0 || state.upload.length > 0;
}

export function without(list, value) {
  return list.filter((other) => other !== value);
}

/** Split "factor=word" in two. The word may itself contain "=". */
export function splitLabel(text) {
  const [factor, ...rest] = text.split("=");
  return [factor, rest.join("=")];
}

function addressOf(state) {
  const parameters = new URLSearchParams();
  for (const [name, entry] of Object.entries(state)) {
    const distinctValues = Array.isArray(entry) ? new Set(entry) : [entry];
    for (const value of distinctValues) {
      if (String(value) !== DEFAULTS[name]) parameters.append(name, value);
    }
  }
  return parameters.size ? `/?${parameters}` : "/";
}
