// The panel's Change section, which asks what changed from one thing to another between two dates.

import { callApi } from "../base/api.js";
import { byId } from "../base/dom.js";
import { isChange, NO_EXAMPLES } from "../base/state.js";
import { updateQuery } from "./actions.js";

export function setUpChange() {
  byId("change-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const { before, after, was, now } = Object.fromEntries(new FormData(event.target));
    const dates = { before: before.trim(), after: after.trim() };
    const problem = await problemWith(dates);
    byId("change-problem").textContent = problem;
    if (problem) return;
    const terms = { minus: words(was), plus: words(now) };
    updateQuery({ ...NO_EXAMPLES, ...dates, ...terms, dates: "", date: "", method: "auto", versus: "" });
  });
}

/** Return why two dates cannot be compared, or an empty text. */
async function problemWith(dates) {
  if (!dates.before || !dates.after) return "Give both dates.";
  try {
    const { parts } = await callApi("stale", { body: dates });
    return parts.map(({ reason }) => reason).join(" ");
  } catch (error) {
    return error.message;
  }
}

/** Show the state's search for change, or else offer the collection's first and last dates. */
export function drawChange(state, collection) {
  const [first, last] = collection.dates ?? [];
  byId("change").hidden = !collection.extent || first === last;
  if (byId("change").hidden) return;

  const values = isChange(state)
    ? { before: state.before, after: state.after, was: state.minus.join(", "), now: state.plus.join(", ") }
    : { ...widestDates(first, last), was: "", now: "" };
  for (const [name, value] of Object.entries(values)) {
    const input = byId("change-form").elements[name];
    if (input.defaultValue !== value) input.value = input.defaultValue = value; // else the user may be typing
  }
}

/** Return the years of two days if those differ, or else their months, or else the days. */
function widestDates(first, last) {
  const length = ["YYYY", "YYYY-MM"].map((form) => form.length).find((n) => !last.startsWith(first.slice(0, n)));
  return { before: first.slice(0, length), after: last.slice(0, length) };
}

function words(text) {
  return text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);
}
