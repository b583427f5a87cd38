// The Map view: a search's hits and scores, drawn over a preview of one scene.

import { callApi, withParameters } from "./api.js";
import { cardGrid } from "./cards.js";
import { faint, h, message, options, showNotice, svg } from "./dom.js";
import { joinWithDots } from "./format.js";
import { Stage } from "./stage.js";
import { currentState, hasQuery, pickExample, searchRequest, updateState } from "./state.js";
import { searchSummary } from "./summary.js";

const MAX_OUTLINED_HITS = 20;

let stage = null; // outlives a redraw, so that a new search keeps the pan and zoom
let heatMapUrl = null; // the object URL on display, to be revoked when the next replaces it
let showHeatMap = true;

/** Fetch and build the view's content. */
export async function mapView(state, collection, signal) {
  const scenes = await callApi("scenes", { signal });
  if (!scenes.length) return message("No scenes", "Index GeoTIFFs that are larger than a tile to see them here.");

  const request = hasQuery(state) ? searchRequest(state) : null;
  const result = request ? await callApi("search", { body: request, signal }) : null;
  const hits = result?.hits ?? [];
  const examples = result?.examples ?? [];

  const sceneNumber = chooseSceneNumber(state, hits, scenes);
  let scene = scenes.find(({ number }) => number === sceneNumber);
  if (!scene) {
    // The server lists a limited number of scenes, but gives any other on request.
    scene = await callApi(`scenes/${sceneNumber}`, { signal });
    scenes.push(scene);
  }
  const heatMap = request ? await callApi(`scenes/${sceneNumber}/heat`, { body: request, signal }) : null;
  updateStage(scene, heatMap, outlines(hits, examples, sceneNumber));

  const lead = result
    ? searchSummary(result, request, collection)
    : h("p", { class: "lead faint" }, "Click the scene to pick the example. Drag to pan, and scroll to zoom.");
  return [
    lead,
    h("p", { class: "lead" }, sceneMenu(scenes, sceneNumber, hits), heatMap && heatMapSwitch()),
    h("div", { class: "map" }, stage.element, hits.length > 0 && hitList(hits)),
  ];
}

/** Return the scene that the user chose, or else that of the best hit that is a tile, or else the first. */
function chooseSceneNumber(state, hits, scenes) {
  if (state.scene) return Number(state.scene);
  const bestTile = hits.find((hit) => "scene" in hit && hit.id.includes("#"));
  return bestTile?.scene ?? scenes[0].number;
}

/** Show the scene with a heat map (a Blob, or null) and outlines. A new stage is made only for a different scene. */
function updateStage(scene, heatMap, outlineElements) {
  if (JSON.stringify(stage?.scene) !== JSON.stringify(scene)) {
    stage = new Stage(scene, (column, row) => pickTileAt(scene.number, column, row));
  }
  if (heatMapUrl) URL.revokeObjectURL(heatMapUrl);
  heatMapUrl = heatMap ? URL.createObjectURL(heatMap) : null;
  stage.setOverlay(heatMapUrl, outlineElements);
  stage.setHeatMapVisible(showHeatMap);
}

/** Build outlines for those of the best hits and the examples that lie in the scene. A hit's shows its rank. */
function outlines(hits, examples, sceneNumber) {
  const isInScene = (item) => item.window && item.scene === sceneNumber;
  const elements = [];
  for (const [index, hit] of hits.slice(0, MAX_OUTLINED_HITS).entries()) {
    if (isInScene(hit)) elements.push(outline(hit, "hit", String(index + 1)));
  }
  for (const example of examples) {
    if (isInScene(example)) elements.push(outline(example, "example", "example"));
  }
  return elements;
}

function outline(item, className, label) {
  const [x, y, width, height] = item.window;
  return svg(
    "g",
    { class: className, "data-id": item.id },
    svg("rect", { x, y, width, height }),
    svg("text", { x, y, dx: "0.3em", dy: "1.15em" }, label),
  );
}

function sceneMenu(scenes, selectedNumber, hits) {
  const choices = scenes.map((scene) => {
    const hitCount = hits.filter((hit) => hit.scene === scene.number).length;
    const hitsText = hitCount > 0 ? `${hitCount} of the hits` : "";
    return [scene.number, joinWithDots([scene.id, scene.date, hitsText])];
  });
  const onchange = ({ target }) => updateState({ scene: target.value });
  return h("select", { "aria-label": "Scene", "data-key": "scene", onchange }, options(choices, selectedNumber));
}

/** Build the checkbox that shows or hides the heat map, with the legend of its colours. */
function heatMapSwitch() {
  function onchange({ target }) {
    showHeatMap = target.checked;
    stage.setHeatMapVisible(showHeatMap);
  }

  const legend = [faint("typical "), h("span", { class: "ramp" }), faint(" best")];
  return h("label", {}, h("input", { type: "checkbox", checked: showHeatMap, onchange }), " Scores ", legend);
}

/** Build the cards beside the map. Pointing at one highlights its outline, and picking one moves to its scene. */
function hitList(hits) {
  function pickHit(id) {
    const picked = hits.find((hit) => hit.id === id);
    pickExample(id, { scene: picked.scene ?? "" });
  }

  function highlightOutline({ target }) {
    stage.highlight(target.closest(".card")?.dataset.id);
  }

  const grid = cardGrid(hits, { markable: true, onPick: pickHit });
  grid.addEventListener("pointerover", highlightOutline);
  grid.addEventListener("focusin", highlightOutline);
  return h("div", { class: "scroller" }, grid);
}

/** Make the tile at a pixel of the scene the example, unless the user leaves the map before the server answers. */
async function pickTileAt(sceneNumber, column, row) {
  try {
    const { id } = await callApi(withParameters(`scenes/${sceneNumber}/tile`, { column, row }));
    if (currentState().view === "map") pickExample(id, { scene: sceneNumber });
  } catch (error) {
    showNotice(error.message);
  }
}
