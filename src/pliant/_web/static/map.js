// The Map view: hits and scores over a scene's own preview.

import { ask } from "./api.js";
import { cards } from "./cards.js";
import { h, message, notify, options, svg } from "./dom.js";
import { summary } from "./results.js";
import { Stage } from "./stage.js";
import { change, current, isQuery, pick, query } from "./state.js";

const OUTLINED = 20;
let stage, heatUrl;
let showHeat = true;

export async function mapView(state, about, signal) {
  const scenes = await ask("scenes", { signal });
  if (!scenes.length) return message("No scenes", "Index GeoTIFFs that are larger than a tile to see them here.");
  const body = isQuery(state) && query(state);
  const result = body && (await ask("search", { body, signal }));
  const hits = result ? result.hits : [];
  const listed = (hit) => "scene" in hit && hit.id.includes("#");
  const number = Number(state.scene || (hits.find(listed)?.scene ?? scenes[0].number));
  const scene = scenes.find((one) => one.number === number) ?? (await ask(`scenes/${number}`, { signal }));
  const heat = body && (await ask(`scenes/${number}/heat`, { body, signal }));

  if (JSON.stringify(stage?.scene) !== JSON.stringify(scene)) stage = new Stage(scene, (column, row) => pickAt(number, column, row));
  if (heatUrl) URL.revokeObjectURL(heatUrl);
  heatUrl = heat && URL.createObjectURL(heat);
  const box = (item, kind, text) => {
    const [x, y, width, height] = item.window;
    return item.scene === number && svg("g", { class: kind, "data-id": item.id },
      svg("rect", { x, y, width, height }), svg("text", { x, y, dx: "0.3em", dy: "1.15em" }, text));
  };
  stage.overlay(heatUrl, [
    hits.slice(0, OUTLINED).map((hit, place) => hit.window && box(hit, "hit", String(place + 1))),
    result && result.examples.map((example) => example.window && box(example, "example", "example")),
  ]);
  stage.element.classList.toggle("plain", !showHeat);

  const here = (one) => hits.filter((hit) => hit.scene === one.number).length;
  const names = [...new Set([...scenes, scene])].map((one) => [one.number, [one.id, one.date, here(one) && `${here(one)} of the hits`].filter(Boolean).join(" · ")]);
  const toggle = ({ target }) => stage.element.classList.toggle("plain", !(showHeat = target.checked));
  const list = cards(hits, { marks: true, choose: (id) => pick(id, { scene: hits.find((hit) => hit.id === id).scene ?? "" }) });
  for (const type of ["pointerover", "focusin"]) list.addEventListener(type, ({ target }) => stage.light(target.closest(".card")?.dataset.id));
  return [
    result ? summary(result, body, about) : h("p", { class: "lead faint" }, "Click the scene to pick the example. Drag to pan, and scroll to zoom."),
    h("p", { class: "lead" },
      h("select", { "aria-label": "Scene", "data-key": "scene", onchange: ({ target }) => change({ scene: target.value }) }, options(names, number)),
      heat && h("label", {}, h("input", { type: "checkbox", checked: showHeat, onchange: toggle }), " Scores ",
        h("span", { class: "faint" }, "typical "), h("span", { class: "ramp" }), h("span", { class: "faint" }, " best"))),
    h("div", { class: "map" }, stage.element, hits.length > 0 && h("div", { class: "scroller" }, list)),
  ];
}

async function pickAt(scene, column, row) {
  try {
    const { id } = await ask(`scenes/${scene}/tile?${new URLSearchParams({ column, row })}`);
    if (current().view === "map") pick(id, { scene });
  } catch (error) {
    notify(error.message);
  }
}
