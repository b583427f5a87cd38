// The Combinations view: a grid of two factors, and one cell's best images and tilt.

import { ask, imageUrl } from "./api.js";
import { cards } from "./cards.js";
import { count, h, message, options, percent, withArrows } from "./dom.js";
import { change, pick } from "./state.js";
import { tiltPlot } from "./tilt.js";

const LIKELY = 0.15; // below this, a cell's best image is probably something else

export async function combinationsView(state, about, signal) {
  const factors = Object.keys(about.vocabulary ?? {});
  if (factors.length < 2) return message("No factors", "This view needs a composer or a vocabulary with two factors.");
  const rows = state.rows || factors[0];
  const columns = state.columns || factors.find((factor) => factor !== rows);
  const [row, column] = state.cell.map((text) => text.slice(2));
  const grid = await ask(`combinations?${new URLSearchParams({ rows, columns })}`, { signal });
  const cell = column && (await ask(`combination?${new URLSearchParams({ rows, columns, row, column })}`, { signal }));
  const unseen = about.remembers.includes("composer") ? "had no training image" : "no image is read as it";
  const choice = (name, own, other) => h("label", {}, `${name === "rows" ? "Down" : "Across"} `, h("select", {
    "data-key": name,
    onchange: ({ target }) => change({ rows, columns, ...(target.value === other && { rows: columns, columns: rows }), [name]: target.value, cell: [] }),
  }, options(factors, own)));
  const button = (one, first, second) => {
    const title = `${first} ${second}: ${count(one.count, "image")}${one.seen ? "" : `; ${unseen}`}`;
    const classes = ["stop", !one.seen && "unseen", one.probability < LIKELY && "unlikely"].filter(Boolean).join(" ");
    const chosen = String(first === row && second === column);
    const onclick = () => change({ cell: [`r:${first}`, `c:${second}`] });
    return h("button", { class: classes, title, "aria-label": title, "aria-pressed": chosen, "data-key": `${first}|${second}`, onclick },
      h("img", { src: imageUrl(one.id, 128), alt: "", loading: "lazy" }), one.count > 0 && h("span", {}, one.count));
  };
  return [
    h("p", { class: "lead" }, choice("rows", rows, columns), choice("columns", columns, rows),
      h("span", { class: "faint" }, h("span", { class: "swatch" }), ` Unseen: ${unseen}. Faded: no good match. Numbers count the images read so.`)),
    h("div", { class: "combinations" },
      h("div", { class: "scroller", "data-scroll": "grid" }, withArrows(h("table", {},
        h("tr", {}, h("td"), grid.columns.map((word) => h("th", { scope: "col" }, h("span", {}, word)))),
        grid.cells.map((cells, place) => h("tr", {}, h("th", { scope: "row" }, grid.rows[place]),
          cells.map((one, other) => h("td", {}, button(one, grid.rows[place], grid.columns[other])))))))),
      h("section", { class: "cell" }, cell ? [
        h("h2", {}, `${row} ${column}`),
        cell.hits[0].score < LIKELY && h("p", { class: "reason" }, "No image here is likely to be this. These come nearest."),
        cards(cell.hits, { format: percent, choose: (id) => pick(id, { view: "images" }) }),
        cell.tilt ? tiltPlot(cell.tilt, [row, column]) : h("p", { class: "faint" }, "There is no tilt, since no image is read as one of these words."),
      ] : h("p", { class: "faint" }, "Click a combination for its best images and its tilt."))),
  ];
}
