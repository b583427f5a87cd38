// Starting a review, from any view.

import { callApi, withParameters } from "../base/api.js";
import { NO_REVIEW, updateState } from "../base/state.js";

const MAX_NAME_LENGTH = 60; // leaves room for a number, within the server's limit

/** Start a review under a name that is still free, and open it. `question` holds its query or its vocabulary. */
export async function startReview(wantedName, question) {
  open(await callApi("reviews", { body: { ...question, name: await freeName(wantedName) } }));
}

/** Do likewise from the file of a saved review. One of change needs the `dates` before and after. */
export async function startTaught(file, dates) {
  const name = await freeName(file.name.replace(/\.review$/i, ""));
  open(await callApi(withParameters("saved-reviews", { name, ...dates }), { body: file }));
}

function open(summary) {
  updateState({ ...NO_REVIEW, view: "review", review: summary.name });
}

/** Return a name like the wanted one that no review has. */
export async function freeName(wantedName) {
  const { reviews } = await callApi("reviews");
  const taken = new Set(reviews.map((review) => review.name));
  const base =
    wantedName
      .replace(/[\s/\\.]+/g, " ")
      .slice(0, MAX_NAME_LENGTH)
      .trim() || "review";
  let name = base;
  for (let number = 2; taken.has(name); number += 1) name = `${base} ${number}`;
  return name;
}
