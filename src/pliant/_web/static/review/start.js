// Starting a review, from any view.

import { callApi } from "../base/api.js";
import { updateState } from "../base/state.js";

const MAX_NAME_LENGTH = 60; // leaves room for a number, within the server's limit

/** Start a review under a name that is still free, and open it. `question` holds its query or its vocabulary. */
export async function startReview(wantedName, question) {
  const { reviews } = await callApi("reviews");
  const taken = new Set(reviews.map((review) => review.name));
  const base =
    wantedName
      .replace(/[\s/\\.]+/g, " ")
      .slice(0, MAX_NAME_LENGTH)
      .trim() || "review";
  let name = base;
  for (let number = 2; taken.has(name); number += 1) name = `${base} ${number}`;

  const summary = await callApi("reviews", { body: { ...question, name } });
  updateState({ view: "review", review: summary.name, task: "teach", day: "", check: "" });
}
