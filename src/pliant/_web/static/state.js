// The page's state. The URL holds all of it, so Back, reloading and bookmarks need nothing else.

/** The parameters that may repeat. Each is an array of strings in the state. */
const LIST_PARAMETERS = [
  "like", // ids of example images
  "upload", // keys of uploaded examples
  "good", // ids of hits marked good
  "bad", // ids of hits marked bad
  "plus", // words to add
  "minus", // words to take away
  "where", // label filters, each as "factor=label"
  "cell", // the open combination, as "r:word" and "c:word"
];

/** The parameters with one value. Each is a string in the state, and is left out of the URL at its default. */
const DEFAULTS = {
  view: "images",
  method: "auto",
  versus: "", // a second method, shown beside the first
  alpha: "3", // how much the words count against the example
  k: "48", // the number of hits
  path: "",
  dates: "",
  within: "",
  scene: "", // the number of the scene on the map
  review: "", // the name of the open review
  task: "teach", // what is being answered in it: "teach" or "audit"
  check: "", // the open check of the catalogue: "labels" or "copies"
  rows: "", // the factor down the grid of combinations
  columns: "", // the factor across it
};

const QUERY_PARAMETERS = ["like", "upload", "good", "bad", "plus", "minus"];

/** Read the state from the URL. */
export function currentState() {
  const parameters = new URLSearchParams(location.search);
  const state = {};
  for (const name of LIST_PARAMETERS) state[name] = parameters.getAll(name);
  for (const [name, fallback] of Object.entries(DEFAULTS)) state[name] = parameters.get(name) ?? fallback;
  return state;
}

/**
 * Change part of the state. The number of hits goes back to its default, unless it is among the changes.
 * With `replace`, the change adds no step to the browser's history.
 */
export function updateState(changes, { replace = false } = {}) {
  setState({ ...currentState(), k: DEFAULTS.k, ...changes }, { replace });
}

/** Clear the query and the filters, but stay on the same view and scene. */
export function resetState() {
  const { view, scene } = currentState();
  setState({ view, scene });
}

/** Write the state to the URL, and announce it with a "statechange" event. */
function setState(state, { replace = false } = {}) {
  const parameters = toParameters(state);
  const isUnchanged = `?${parameters}` === (location.search || "?");
  if (!isUnchanged) {
    const url = parameters.size ? `/?${parameters}` : "/";
    if (replace) history.replaceState(null, "", url);
    else history.pushState(null, "", url);
  }
  dispatchEvent(new Event("statechange"));
}

function toParameters(state) {
  const parameters = new URLSearchParams();
  for (const [name, entry] of Object.entries(state)) {
    const distinctValues = Array.isArray(entry) ? new Set(entry) : [entry];
    for (const value of distinctValues) {
      if (String(value) !== DEFAULTS[name]) parameters.append(name, value);
    }
  }
  return parameters;
}

/** Make an image the only example. The words stay, and the marks made for the last example go. */
export function pickExample(id, otherChanges = {}) {
  updateState({ like: [id], upload: [], good: [], bad: [], ...otherChanges });
}

/** Mark a hit as "good" or "bad", or remove that mark if it has it. A hit never has both. */
export function toggleMark(mark, id) {
  const state = currentState();
  const opposite = mark === "good" ? "bad" : "good";
  updateState({ [mark]: toggled(state[mark], id), [opposite]: without(state[opposite], id) });
}

/** Return a copy of the list with the value removed if it is there, and appended if it is not. */
export function toggled(list, value) {
  return list.includes(value) ? without(list, value) : [...list, value];
}

function without(list, value) {
  return list.filter((other) => other !== value);
}

/** Return whether the state has anything to search by: an example, a mark or a word. */
export function hasQuery(state) {
  return QUERY_PARAMETERS.some((name) => state[name].length > 0);
}

/** Return the state's filters, in the form that the API takes. */
export function requestFilters(state) {
  const labelsByFactor = new Map();
  for (const filter of state.where) {
    const [factor, ...labelParts] = filter.split("="); // a label may itself contain "="
    if (!labelsByFactor.has(factor)) labelsByFactor.set(factor, []);
    labelsByFactor.get(factor).push(labelParts.join("="));
  }
  return {
    where: Object.fromEntries(labelsByFactor),
    path: state.path ? [state.path] : [],
    dates: state.dates || null,
    within: state.within || null,
  };
}

/** Return the body of the search request for the state. */
export function searchRequest(state, method = state.method) {
  return {
    like: [...state.like, ...state.good],
    uploads: state.upload,
    unlike: state.bad,
    plus: state.plus,
    minus: state.minus,
    method,
    alpha: Number(state.alpha),
    k: Number(state.k),
    ...requestFilters(state),
  };
}
