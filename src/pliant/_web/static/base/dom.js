// Helpers that build and update the page.
// Elements are built from nodes and text only, never from markup, so that file names and words stay text.

import { patchChildren, setHandlers } from "./patch.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const CONTROLS = ":is(button, select, input):not([tabindex='-1'])";

export function byId(id) {
  return document.getElementById(id);
}

/**
 * Build an HTML element, as hyperscript does: `h("a", { href, onclick }, "text")`.
 *
 * A property whose name starts with "on" is an event listener, and any other is an attribute. Attributes that are
 * false, null or undefined are left out, and so are such children, which allows `condition && h(...)`. Children may
 * come in nested arrays.
 */
export function h(tag, properties = {}, ...children) {
  return fill(document.createElement(tag), properties, children);
}

/** Build an SVG element, with the same arguments as `h`. */
export function svg(tag, properties = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), properties, children);
}

function fill(element, properties, children) {
  const handlers = {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) {
      handlers[name.slice("on".length)] = value;
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value != null) {
      element.setAttribute(name, value);
    }
  }
  setHandlers(element, handlers);
  element.append(...asNodes(children));
  return element;
}

function asNodes(children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Build a span of secondary text. */
export function faint(...children) {
  return h("span", { class: "faint" }, ...children);
}

/** Build a centred message that stands in for a view's content. */
export function message(title, text, ...buttons) {
  return h("div", { class: "message" }, h("h2", {}, title), h("p", {}, text), h("div", { class: "lead" }, buttons));
}

/** Build a button that looks like a link. */
export function linkButton(title, onclick, properties = {}) {
  return h("button", { class: "link", onclick, ...properties }, title);
}

/** Make the parent's content look like the children. If the focused element goes, a neighbour gets the focus. */
export function redraw(parent, ...children) {
  const focused = document.activeElement;
  const peers = () => [...parent.querySelectorAll(focused.matches(".stop") ? ".stop" : CONTROLS)];
  const focusedIndex = parent.contains(focused) ? peers().indexOf(focused) : -1;
  patchChildren(parent, asNodes(children));
  if (focusedIndex < 0 || document.activeElement === focused) return;

  const target = focused.isConnected ? focused : (peers()[focusedIndex] ?? peers().at(-1) ?? byId("main"));
  target.focus({ preventScroll: true });
}

/** Call a function once, when the page has next been drawn. */
export function whenDrawn(callback) {
  addEventListener("drawn", callback, { once: true });
}
