// Updating the page in place.
//
// Views describe what they want by building new elements. Those are compared with the ones on screen, which are
// changed to match and otherwise stay. So the focus, scroll positions, open menus and half-typed words all survive.

const handlersOf = new WeakMap(); // for each element, its handlers by the type of event
const persistentElements = new WeakSet();

/** Set an element's handlers, by the type of event. A handler should reach its element through the event. */
export function setHandlers(element, handlers) {
  handlersOf.set(element, handlers);
  for (const type of Object.keys(handlers)) element.addEventListener(type, runHandler);
}

function runHandler(event) {
  handlersOf.get(event.currentTarget)[event.type]?.(event);
}

/** Mark an element that its owner keeps and updates. It goes into the page as it is. Return the element. */
export function persistent(element) {
  persistentElements.add(element);
  return element;
}

/** Make the parent's children look like the `wanted` nodes, by changing those that correspond. That uses them up. */
export function patchChildren(parent, wanted) {
  const reusable = [...parent.childNodes].filter((node) => !persistentElements.has(node));
  const candidates = Map.groupBy(reusable, identityOf);
  const children = wanted.map((model) => {
    const node = persistentElements.has(model) ? null : candidates.get(identityOf(model))?.shift();
    return node ? patch(node, model) : model;
  });

  const staying = new Set(children);
  for (const node of [...parent.childNodes]) {
    if (!staying.has(node)) node.remove();
  }
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** Nodes correspond, in order, if they have the same tag and `data-key`; or else source, value or first class. */
function identityOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const key = node.dataset.key ?? node.getAttribute("src") ?? node.getAttribute("value") ?? node.classList[0];
  return `${node.nodeName} ${key}`;
}

function patch(node, model) {
  if (!(node instanceof Element)) {
    if (node.data !== model.data) node.data = model.data;
    return node;
  }
  setHandlers(node, handlersOf.get(model) ?? {});
  if (node.hasAttribute("data-typing")) return node; // a menu in which the user is still spelling a choice

  const { value, checked } = model; // a menu loses its value along with its options
  patchAttributes(node, model);
  patchChildren(node, [...model.childNodes]);
  if (node instanceof HTMLSelectElement && node.value !== value) node.value = value;
  if (node instanceof HTMLInputElement) node.checked = checked;
  return node;
}

function patchAttributes(node, model) {
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}
