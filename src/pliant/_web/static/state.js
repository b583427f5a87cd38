// The address holds the whole state, so Back, reloading and bookmarks need nothing else.

const LISTS = ["like", "upload", "good", "bad", "plus", "minus", "where", "cell"];
const SINGLES = {
  view: "images", method: "auto", versus: "", alpha: "3", k: "48",
  path: "", dates: "", within: "", scene: "", rows: "", columns: "",
};

export function current() {
  const address = new URLSearchParams(location.search);
  return Object.fromEntries([
    ...LISTS.map((name) => [name, address.getAll(name)]),
    ...Object.entries(SINGLES).map(([name, usual]) => [name, address.get(name) ?? usual]),
  ]);
}

export function change(changes, { replace = false, from = { ...current(), k: SINGLES.k } } = {}) {
  const address = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...from, ...changes })) {
    for (const one of new Set([value].flat())) if (String(one) !== SINGLES[name]) address.append(name, one);
  }
  if (`?${address}` !== (location.search || "?")) {
    history[replace ? "replaceState" : "pushState"](null, "", address.size ? `/?${address}` : "/");
  }
  dispatchEvent(new Event("statechange"));
}

/** A new example starts without the marks of the last, and keeps the words. */
export const pick = (id, more = {}) => change({ like: [id], upload: [], good: [], bad: [], ...more });

export const toggled = (list, value) => (list.includes(value) ? list.filter((other) => other !== value) : [...list, value]);

export function mark(side, id) {
  const state = current();
  const other = side === "good" ? "bad" : "good";
  change({ [side]: toggled(state[side], id), [other]: state[other].filter((one) => one !== id) });
}

export const isQuery = (state) => ["like", "upload", "good", "bad", "plus", "minus"].some((name) => state[name].length);

export function filters(state) {
  const where = new Map();
  for (const [, factor, value] of state.where.map((text) => text.match(/^([^=]*)=?(.*)$/s))) {
    where.set(factor, [...(where.get(factor) ?? []), value]);
  }
  const path = state.path ? [state.path] : [];
  return { where: Object.fromEntries(where), path, dates: state.dates || null, within: state.within || null };
}

export function query(state, method = state.method) {
  const { plus, minus, upload, bad } = state;
  const numbers = { alpha: Number(state.alpha), k: Number(state.k) };
  return { like: [...state.like, ...state.good], uploads: upload, unlike: bad, plus, minus, method, ...numbers, ...filters(state) };
}
