// Helpers that build and update the page.
// Elements are built from nodes and text only, never from markup, so that file names and words stay text.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const NOTICE_SECONDS = 6;

export function byId(id) {
  return document.getElementById(id);
}

/**
 * Build an HTML element, as hyperscript does: `h("a", { href, onclick }, "text")`.
 *
 * A property whose name starts with "on" is an event listener, and any other is an attribute. Attributes that are
 * false, null or undefined are left out, and so are such children, which allows `condition && h(...)`. Children may
 * come in arrays, nested two deep.
 */
export function h(tag, properties = {}, ...children) {
  return fill(document.createElement(tag), properties, children);
}

/** Build an SVG element, with the same arguments as `h`. */
export function svg(tag, properties = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), properties, children);
}

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice("on".length), value);
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value != null) {
      element.setAttribute(name, value);
    }
  }
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

/** Build a span of secondary text. */
export function faint(...children) {
  return h("span", { class: "faint" }, ...children);
}

/** Build the options of a menu. Each choice is a word, or a pair of a value and its label. */
export function options(choices, selectedValue) {
  return choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: String(value) === String(selectedValue) }, label);
  });
}

/** Build a centred message that stands in for a view's content. */
export function message(title, text, ...buttons) {
  return h("div", { class: "message" }, h("h2", {}, title), h("p", {}, text), buttons);
}

/** Replace the parent's children. If one had the focus, give it to the new element with the same `data-key`. */
export function redraw(parent, ...children) {
  const focusedKey = parent.contains(document.activeElement) ? document.activeElement.dataset.key : null;
  parent.replaceChildren(...children.flat(2).filter(Boolean));
  if (!focusedKey) return;

  const candidates = [...parent.querySelectorAll("[data-key]")];
  const successor = candidates.find((element) => element.dataset.key === focusedKey);
  const target = successor ?? candidates[0] ?? byId("main");
  target.focus({ preventScroll: true });
}

let noticeTimer;

/** Show a notice at the foot of the page. It goes after a few seconds, unless it is `persistent`. */
export function showNotice(text, { persistent = false } = {}) {
  clearTimeout(noticeTimer);
  const notice = byId("notice");
  notice.textContent = text;
  notice.hidden = !text;
  if (!persistent) noticeTimer = setTimeout(clearNotice, 1000 * NOTICE_SECONDS);
}

export function clearNotice() {
  showNotice("", { persistent: true });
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
