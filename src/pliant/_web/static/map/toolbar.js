// The controls above the map: which scene, which date, and the area to search.

import { faint, h } from "../base/dom.js";
import { countOf, joinWithDots } from "../base/format.js";
import { menu } from "../base/menus.js";
import { currentState, isChange, updateState } from "../base/state.js";
import { drawBox } from "./box-drawing.js";

/**
 * Return the name of the parameter that says which dates the map shows. That is the filter of dates, so that the hits
 * are of what is seen. A search for change has its dates already, and the user only looks at one or the other.
 */
export function dateParameter(state) {
  return isChange(state) ? "date" : "dates";
}

/** Build the menu that goes to a scene, and lays it on top. If the dates on show hide it, its own is chosen. */
export function sceneMenu(scenes, selected, hits, isShown) {
  const hitsByScene = Map.groupBy(hits, (hit) => hit.scene);
  const choices = scenes.map((scene) => {
    const hitCount = hitsByScene.get(scene.number)?.length;
    const parts = [scene.id, scene.date, !scene.outline && "in pixels", hitCount && countOf(hitCount, "hit")];
    return [scene.number, joinWithDots(parts)];
  });
  if (scenes.some((scene) => scene.outline)) choices.unshift(["", "All scenes"]);
  function onChoose(number) {
    const scene = scenes.find((one) => String(one.number) === number);
    const dates = scene && !isShown(scene) && { [dateParameter(currentState())]: scene.date ?? "" };
    updateState({ scene: number, at: "", hit: "", ...dates });
  }
  return menu({ "aria-label": "Scene" }, choices, selected?.number ?? "", onChoose);
}

/** Return the dates of some scenes, from the latest back. The imported vectors count as a scene with several. */
export function datesOf(scenes) {
  return [...new Set(scenes.flatMap((scene) => scene.dates ?? scene.date).filter(Boolean))].sort().reverse();
}

/** Build the menu of dates, if there are several. It also has whatever was typed as the filter. The position stays. */
export function dateMenu(scenes, state) {
  const dates = datesOf(scenes);
  const parameter = dateParameter(state);
  const choices = [["", "All dates"], ...new Set([...dates, state[parameter]].filter(Boolean))];
  const onChoose = (date) => updateState({ [parameter]: date, scene: "" });
  return dates.length > 1 && menu({ "aria-label": "Date" }, choices, state[parameter], onChoose);
}

/** Build the button that turns from one of two `dates` to the other, if there are such. The later is seen first. */
export function flipButton(state, dates) {
  if (!dates) return null;
  const parameter = dateParameter(state);
  const [earlier, later] = dates;
  const onclick = () => updateState({ [parameter]: state[parameter] === earlier ? later : earlier, scene: "" });
  return h("button", { "data-key": "flip", onclick }, "⇄ Flip dates");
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
