// Elements are built from nodes and text only, never from markup, so that names and words stay text.

export const $ = (id) => document.getElementById(id);

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

/** Each choice is a word, or a value and its wording. */
export function options(choices, chosen) {
  return choices.map((choice) => {
    const [value, text] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: String(value) === String(chosen) }, text);
  });
}

export const message = (title, text, ...more) => h("div", { class: "message" }, h("h2", {}, title), h("p", {}, text), more);

/** Replace the children, and put the focus back on the element with the same data-key. */
export function redraw(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children.flat(2).filter(Boolean));
  if (!focused) return;
  const keyed = [...parent.querySelectorAll("[data-key]")];
  (keyed.find((element) => element.dataset.key === focused) ?? keyed[0] ?? $("main")).focus({ preventScroll: true });
}

let noticeTimer;

/** An empty text clears it. */
export function notify(text, seconds = 6) {
  clearTimeout(noticeTimer);
  Object.assign($("notice"), { textContent: text, hidden: !text });
  if (seconds) noticeTimer = setTimeout(() => notify("", 0), 1000 * seconds);
}

/** Arrow keys move among the `.stop` buttons of a grid, which is one stop for Tab. */
export function withArrows(grid) {
  const stops = () => [...grid.querySelectorAll(".stop")];
  stops().forEach((stop, place) => (stop.tabIndex = place ? -1 : 0));
  grid.addEventListener("focusin", ({ target }) => {
    if (target.matches(".stop")) stops().forEach((stop) => (stop.tabIndex = stop === target ? 0 : -1));
  });
  grid.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return;
    const all = stops();
    const top = (stop) => Math.round(stop.getBoundingClientRect().top);
    const across = all.findIndex((stop) => top(stop) > top(all[0]) + 8);
    const row = across < 0 ? all.length : across;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
    if (!step) return;
    event.preventDefault();
    all[all.indexOf(event.target) + step]?.focus();
  });
  return grid;
}
