// The notice at the foot of the page, and event handlers whose failures become notices.

import { byId, h, redraw } from "./dom.js";

const NOTICE_SECONDS = 12;

let timer;

/**
 * Show a notice. It goes after some seconds, unless it is `persistent`.
 * One with an `undo` function offers that, and goes as soon as the user does anything else.
 */
export function showNotice(text, { persistent = false, undo = null } = {}) {
  clearNotice();
  const undoButton = undo && h("button", { onclick: undo }, "Undo");
  const closeButton = h("button", { class: "quiet", "aria-label": "Dismiss", onclick: clearNotice }, "✕");
  redraw(byId("notice"), h("span", {}, text), undoButton, closeButton);
  byId("notice").hidden = false;
  if (!persistent) timer = setTimeout(clearNotice, 1000 * NOTICE_SECONDS);
  if (undo) {
    addEventListener("statechange", clearNotice);
    addEventListener("popstate", clearNotice);
  }
}

export function clearNotice() {
  clearTimeout(timer);
  removeEventListener("statechange", clearNotice);
  removeEventListener("popstate", clearNotice);
  redraw(byId("notice"));
  byId("notice").hidden = true;
}

/** Wrap an async event handler, so that its failure is shown as a notice. */
export function noticingErrors(handler) {
  return async (event) => {
    try {
      await handler(event);
    } catch (error) {
      showNotice(error.message);
    }
  };
}

/** Wrap an action, so that a failure is shown, and so that it does not run while `element` is busy with another. */
export function oneAtATime(element, action) {
  return noticingErrors(async (event) => {
    event?.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    try {
      await action();
    } finally {
      element.removeAttribute("aria-busy");
    }
  });
}
