// Finding the parts of the address that no longer fit the collection, so that they can be dropped.

import { callApi, Refusal } from "../base/api.js";
import { parseVocabulary, queryRequest } from "../base/requests.js";
import { DEFAULTS, StaleState, without } from "../base/state.js";

/** For each field of a request, the state's parameters that it is made from. */
const PARAMETERS = {
  like: ["like", "good"],
  unlike: ["bad"],
  uploads: ["upload"],
  where: ["where"],
  path: ["inside"],
  within: ["within"],
  dates: ["dates"],
  before: ["before", "after"],
  near: ["near", "distance"],
  vocabulary: ["vocabulary"],
};

/** Throw a `StaleState` for a setting that cannot be used. */
export function checkSettings(state, collection) {
  const isUsable = {
    method: collection.methods.includes(state.method),
    versus: !state.versus || collection.methods.includes(state.versus),
    alpha: Number(state.alpha) >= 0 && Number(state.alpha) <= collection.max_alpha,
    k: /^[1-9]\d{0,4}$/.test(state.k),
  };
  const name = Object.keys(isUsable).find((setting) => !isUsable[setting]);
  if (name) throw new StaleState(`The setting “${name}=${state[name]}” cannot be used.`, { [name]: DEFAULTS[name] });
}

/** Return a `StaleState` if stale parts of the state can explain an error, and otherwise the error itself. */
export async function explainFailure(error, state) {
  try {
    parseVocabulary(state.vocabulary);
  } catch (problem) {
    return new StaleState(problem.message, { vocabulary: "" });
  }
  if (!(error instanceof Refusal)) return error;

  const { parts } = await callApi("stale", { body: queryRequest(state) }).catch(() => ({ parts: [] }));
  const changes = {};
  for (const { field, value } of parts) {
    for (const name of PARAMETERS[field]) {
      changes[name] = Array.isArray(state[name]) ? without(changes[name] ?? state[name], value) : "";
    }
  }
  const dropsSomething = Object.keys(changes).some((name) => changes[name].length < state[name].length);
  return dropsSomething ? new StaleState(parts.map(({ reason }) => reason).join(" "), changes) : error;
}
