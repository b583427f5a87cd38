// The controls above the map: which scene, which date, and the area to search.

import { faint, h } from "../base/dom.js";
import { countOf, joinWithDots } from "../base/format.js";
import { menu } from "../base/menus.js";
import { updateState } from "../base/state.js";
import { drawBox } from "./box-drawing.js";

/** Build the menu that goes to a scene, and lays it on top. */
export function sceneMenu(scenes, selected, hits) {
  const hitsByScene = Map.groupBy(hits, (hit) => hit.scene);
  const choices = scenes.map((scene) => {
    const hitCount = hitsByScene.get(scene.number)?.length;
    const parts = [scene.id, scene.date, !scene.outline && "in pixels", hitCount && countOf(hitCount, "hit")];
    return [scene.number, joinWithDots(parts)];
  });
  if (scenes.some((scene) => scene.outline)) choices.unshift(["", "All scenes"]);
  const onChoose = (scene) => updateState({ scene, at: "", hit: "", date: "" });
  return menu({ "aria-label": "Scene" }, choices, selected?.number ?? "", onChoose);
}

/** Return the dates of some scenes, from the latest back. The imported vectors count as a scene with several. */
export function datesOf(scenes) {
  return [...new Set(scenes.flatMap((scene) => scene.dates ?? scene.date).filter(Boolean))].sort().reverse();
}

/** Build the menu that shows the scenes of one date, if there are several. The position and the hits stay. */
export function dateMenu(scenes, selected) {
  const dates = datesOf(scenes);
  const onChoose = (date) => updateState({ date, scene: "" });
  return dates.length > 1 && menu({ "aria-label": "Date" }, [["", "All dates"], ...dates], selected, onChoose);
}

/** Build the key to the ranks of two methods, and to dashed outlines, as far as the map has those. */
export function outlineKey(results, hasOtherDates) {
  const methods = (results?.columns ?? []).map(({ request, result }) => result?.method ?? request.method);
  const swatch = (kind) => h("span", { class: `swatch ${kind}` });
  return [
    methods.length > 1 && faint(swatch("first"), ` ${methods[0]} `, swatch("second"), ` ${methods[1]}`),
    hasOtherDates && faint(swatch("other-date"), " hit of another date"),
  ];
}

/** Build the buttons that make an area the filter. Each replaces the area before it. */
export function areaButtons(sheet, scene) {
  const useBox = (corners) => corners && updateState({ within: sheet.ground.boxText(...corners), inside: "" });
  const button = (title, onclick) => h("button", { "data-key": title, onclick }, title);
  return h(
    "span",
    { class: "downloads", role: "group", "aria-label": "Search only in" },
    faint("Search in"),
    sheet.ground.isEarth && button("a box", async () => useBox(await drawBox(sheet))),
    sheet.ground.isEarth && button("this view", () => useBox(sheet.corners())),
    scene && button("this scene", () => searchOnlyIn(scene)),
  );
}

export function searchOnlyIn(scene) {
  updateState({ inside: scene.id, within: "" });
}
