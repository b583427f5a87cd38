// Calls to the server's API. A failure becomes an Error whose message is fit to show to the user.

/** The server has answered, and has not done what was asked. */
export class Refusal extends Error {}

/**
 * Call a route under /api/, and return its JSON, or a Blob if it answers with anything else.
 * With a `body`, the call is a POST: a Blob is sent as it is, and any other value as JSON.
 * Without one, it is a GET unless another `method` is given.
 */
export async function callApi(path, { body, signal, method } = {}) {
  let response;
  try {
    response = await fetch(`/api/${path}`, { method, ...requestOptions(body), signal });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server does not answer. Is 'pliant serve' still running?");
  }
  if (!response.ok) {
    const failure = await response.json().catch(() => ({}));
    throw new Refusal(failure.error ?? `The server failed (${response.status}). Its terminal says why.`);
  }
  const isJson = response.headers.get("Content-Type") === "application/json";
  return isJson ? response.json() : response.blob();
}

const REMEMBERED_ANSWERS = 40;
const answers = new Map(); // from the oldest to the latest

/** Call a route that changes nothing. Its answer is remembered, so the caller must not alter it. */
export async function askApi(path, { body, signal } = {}) {
  const key = JSON.stringify([path, body]);
  const answer = answers.get(key) ?? (await callApi(path, { body, signal }));
  answers.delete(key);
  answers.set(key, answer);
  if (answers.size > REMEMBERED_ANSWERS) answers.delete(answers.keys().next().value);
  return answer;
}

/** Forget what `askApi` remembers, since the collection has changed. */
export function forgetAnswers() {
  answers.clear();
}

function requestOptions(body) {
  if (!body) return {};
  if (body instanceof Blob) return { method: "POST", body };
  return { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
}

const DOWNLOAD_URL_LIFETIME_MS = 60_000; // ample time for the browser to save the file

/** Call a route that answers with a file, and have the browser save that under `fileName`. */
export async function download(path, fileName, body) {
  saveFile(await callApi(path, { body }), fileName);
}

/** Have the browser save a Blob. */
export function saveFile(blob, fileName) {
  const url = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_URL_LIFETIME_MS);
}

/** Return the path of one of a review's routes, or of the review itself. */
export function reviewPath(name, route = "") {
  return `reviews/${encodeURIComponent(name)}${route && `/${route}`}`;
}

/** Return the path with the parameters as its query string. */
export function withParameters(path, parameters) {
  return `${path}?${new URLSearchParams(parameters)}`;
}

/** Return the URL of an item's thumbnail. `size` is its longer side, in pixels. */
export function imageUrl(id, size = 256) {
  return withParameters("/api/image", { id, size });
}

/** Return the URL of an uploaded image's thumbnail. */
export function uploadUrl(key) {
  return `/api/uploads/${encodeURIComponent(key)}`;
}
