// The user's place on the page. Each step of the browser's history keeps its scroll positions.

import { byId } from "./dom.js";

const SCROLL_REST_MS = 150;

let isReturning = true; // whether the address came from Back, Forward or loading, and is not drawn yet
let shownSubject = null;
let scrollTimer;

export function setUpPlaces() {
  history.scrollRestoration = "manual"; // the browser would restore it before the content is there
  addEventListener("popstate", () => {
    isReturning = true;
  });
  function rememberAfterRest() {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(rememberPlace, SCROLL_REST_MS);
  }
  addEventListener("scroll", rememberAfterRest, { capture: true, passive: true });
}

/** Return whether the page is being drawn for an address that the user has come back to, or has loaded. */
export function isReturnVisit() {
  return isReturning;
}

/** Store the scroll positions in the current step of the history, if they are that step's. */
export function rememberPlace() {
  if (isReturning || byId("main").hasAttribute("aria-busy")) return;
  const positions = scrollers().map(([name, element]) => [name, [element.scrollLeft, element.scrollTop]]);
  history.replaceState({ ...history.state, scroll: Object.fromEntries(positions) }, "");
}

/** After a drawing: go back to the stored place on a return, and otherwise to the top if the `subject` is new. */
export function settlePlace(subject) {
  const stored = isReturning && history.state?.scroll;
  if (stored) {
    for (const [name, element] of scrollers()) element.scrollTo(...(stored[name] ?? [0, 0]));
  } else if (subject !== shownSubject) {
    goToTop();
  }
  shownSubject = subject;
  isReturning = false;
  rememberPlace();
}

/** The focus comes along, or the next key would act on an image that is out of sight. */
function goToTop() {
  const main = byId("main");
  main.scrollTo(0, 0);
  document.scrollingElement.scrollTo(0, 0);
  const isFocusInResults = document.activeElement === main || document.activeElement.matches("main .card *");
  if (isFocusInResults) main.querySelector(".stop")?.focus({ preventScroll: true });
}

/** Return the name and the element of everything that scrolls. */
function scrollers() {
  const named = [...document.querySelectorAll("[data-scroll]")].map((element) => [element.dataset.scroll, element]);
  return [["window", document.scrollingElement], ...named];
}
