// The query's controls.

import { ask, imageUrl } from "./api.js";
import { $, h, notify, options, percent, redraw } from "./dom.js";
import { change, current, toggled } from "./state.js";

const MOST_UPLOAD = 20 * 2 ** 20;
const TYPED = ["path", "dates", "within"];

export function startPanel() {
  for (const side of ["plus", "minus"]) {
    $(side).addEventListener("keydown", (event) => {
      const words = event.target.value.trim();
      if (event.isComposing) return;
      if (event.key === "Enter" && words) {
        event.target.value = "";
        change({ [side]: [...current()[side], words] });
      } else if (event.key === "Backspace" && !event.target.value && !event.repeat) {
        change({ [side]: current()[side].slice(0, -1) });
      } else if (event.key === "Escape") (document.querySelector("main .stop") ?? $("main")).focus();
    });
  }
  for (const name of ["alpha", "method", "versus", ...TYPED]) {
    $(name).addEventListener("change", () => change({ [name]: $(name).value.trim() }));
  }
  $("alpha").addEventListener("input", () => ($("alpha-value").value = $("alpha").value));
  $("clear").addEventListener("click", () => change({}, { from: { view: current().view, scene: current().scene } }));
  $("choose").addEventListener("click", () => $("file").click());
  $("file").addEventListener("change", () => upload($("file").files[0]).then(() => ($("file").value = "")));
  addEventListener("paste", (event) => upload(event.clipboardData.files[0]));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  });
  addEventListener("keydown", (event) => {
    const side = { "+": "plus", "/": "plus", "-": "minus" }[event.key];
    if (!side || event.ctrlKey || event.metaKey || event.defaultPrevented || event.target.matches("input, select")) return;
    event.preventDefault();
    $(side).focus();
  });
}

async function upload(file) {
  if (!file) return;
  if (file.size > MOST_UPLOAD) return notify("That file is over the limit of 20 MB.");
  notify("Reading your image…", 0);
  try {
    const { key } = await ask("uploads", { body: file });
    notify("");
    change({ upload: [key], like: [], good: [], bad: [] });
  } catch (error) {
    notify(error.message);
  }
}

export function drawPanel(state, about, signal) {
  const remove = (name, value) => () => change({ [name]: toggled(current()[name], value) });
  const picture = (name, value) => {
    const text = name === "upload" ? "your image" : value;
    const src = name === "upload" ? `/api/uploads/${encodeURIComponent(value)}` : imageUrl(value, 320);
    const about = { "aria-label": `Remove ${text}`, title: `Remove ${text}`, "data-key": value };
    return h("figure", { class: name }, h("img", { src, alt: "" }), h("figcaption", {}, text),
      h("button", { class: "round", ...about, onclick: remove(name, value) }, "✕"));
  };
  const pictures = (...names) => names.flatMap((name) => state[name].map((value) => picture(name, value)));
  redraw($("examples"), pictures("like", "upload"));
  redraw($("marks"), state.good.length + state.bad.length > 0 && [h("h2", {}, "Marked"), h("div", {}, pictures("good", "bad"))]);
  for (const side of ["plus", "minus"]) {
    redraw($(`${side}-chips`), state[side].map((word) =>
      h("button", { class: `chip ${side}`, "aria-label": `Remove ${word}`, "data-key": word, onclick: remove(side, word) },
        h("span", {}, word), "✕")));
  }
  $("alpha").value = $("alpha-value").value = state.alpha;
  redraw($("method"), options(about.methods, state.method));
  redraw($("versus"), options([["", "nothing"], ...about.methods], state.versus));
  redraw($("words"), [...new Set(Object.values(about.vocabulary ?? {}).flat())].slice(0, 1000).map((value) => h("option", { value })));
  drawFilters(state, about);
  drawFactors(state, about, signal);
}

function drawFilters(state, about) {
  for (const name of TYPED) if (document.activeElement !== $(name)) $(name).value = state[name];
  $("dates").parentElement.hidden = !about.dates;
  $("within").parentElement.hidden = !about.extent;
  const active = state.where.length + TYPED.filter((name) => state[name]).length;
  $("filter-count").textContent = active ? `${active} on` : "";
  if (active) $("filters").open = true;
  redraw($("where"), Object.entries(about.labels).map(([factor, values]) => {
    const others = () => current().where.filter((text) => !text.startsWith(`${factor}=`));
    const choices = Object.entries(values).map(([value, number]) => [`${factor}=${value}`, `${value} (${number})`]);
    const chosen = state.where.find((text) => text.startsWith(`${factor}=`));
    const onchange = ({ target }) => change({ where: [...others(), target.value].filter(Boolean) });
    return h("label", { class: "row" }, h("span", {}, factor),
      h("select", { onchange, "data-key": factor }, options([["", "any"], ...choices], chosen)));
  }));
}

async function drawFactors(state, about, signal) {
  if (!about.vocabulary || !(state.like.length + state.upload.length)) return redraw($("factors"));
  let reading;
  try {
    reading = await ask("reading", { body: { like: state.like, uploads: state.upload }, signal });
  } catch {
    return signal.aborted || redraw($("factors")); // the search meets the same error, and shows it
  }
  redraw($("factors"), Object.entries(reading).map(([factor, { word, probability }]) => {
    const words = about.vocabulary[factor] ?? [];
    const shared = (one) => Object.values(about.vocabulary).filter((list) => list.includes(one)).length > 1;
    const term = (one) => (shared(one) ? `${factor}=${one}` : one);
    const own = new Set(words.map(term));
    const onchange = ({ target }) => change({
      plus: [...current().plus.filter((one) => !own.has(one)), target.value].filter(Boolean),
      minus: current().minus.filter((one) => !own.has(one)),
    });
    const choices = [["", "keep"], ...words.map((one) => [term(one), one])];
    return h("label", { class: "factor", title: `Read with a probability of ${percent(probability)}` },
      h("span", {}, h("span", { class: "faint" }, `${factor}: `), `${word} →`),
      h("select", { onchange, "data-key": factor, "aria-label": `Change ${factor}` },
        options(choices, state.plus.find((one) => own.has(one)))));
  }));
}
