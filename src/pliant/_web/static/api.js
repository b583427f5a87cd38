// Talking to the server. A failure becomes an Error whose message is fit to show.

export async function ask(path, { body, signal } = {}) {
  const raw = body instanceof Blob;
  const sending = body && {
    method: "POST",
    body: raw ? body : JSON.stringify(body),
    headers: raw ? {} : { "Content-Type": "application/json" },
  };
  let response;
  try {
    response = await fetch(`/api/${path}`, { ...sending, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is 'pliant serve' still running?");
  }
  if (response.ok) return response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob();
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? `The server failed (${response.status}). Its terminal says why.`);
}

export const imageUrl = (id, size = 256) => `/api/image?${new URLSearchParams({ id, size })}`;
