// The lines on the map: round the scenes, the hits, the examples and the filter's box.

import { h } from "../base/dom.js";
import { countOf, fileName, joinWithDots } from "../base/format.js";
import * as L from "./leaflet.js";

const DOT_SPACING = 24; // screen pixels; the scenes in a square of this side share a dot
const DOT_RADIUS = 7;
const MAX_NAMED_DOTS = 12;
const RANK_SIZE = [22, 16];
const TOP_RANK_Z = 1_000_000; // better ranks lie on top. Leaflet adds each marker's row on the screen to this.
const Z_PER_RANK = 2000;

export class Outlines {
  #sheet;
  #scenes = L.layerGroup();
  #tiles = L.layerGroup();
  #shapes = []; // of the hits, each with its id
  #ranks = []; // each with its marker

  constructor(sheet) {
    this.#sheet = sheet;
    this.#scenes.addTo(sheet.map);
    this.#tiles.addTo(sheet.map);
    sheet.map.on("moveend", () => this.drawScenes());
    sheet.map.on("zoomend", () => this.#thinRanks());
  }

  /** Outline the scenes in sight. Those too small to see become dots, on which a click zooms in. */
  drawScenes() {
    const { map, ground } = this.#sheet;
    const inSight = map.getBounds().pad(1);
    const rings = [];
    const smallScenes = [];
    for (const scene of ground.scenes) {
      const ring = this.#sheet.latLngs(ground.sceneOutline(scene));
      const bounds = L.latLngBounds(ring);
      if (!bounds.intersects(inSight)) continue;
      if (this.#sheet.isDot(scene)) smallScenes.push({ id: scene.id, bounds });
      else rings.push([ring]);
    }

    this.#scenes.clearLayers();
    const style = { className: "scene-outline", pane: "scenes", interactive: false, fillRule: "nonzero" };
    if (rings.length) this.#scenes.addLayer(L.polygon(rings, style));
    const screenCell = ({ bounds }) => map.project(bounds.getCenter()).divideBy(DOT_SPACING).floor().toString();
    const groups = Map.groupBy(smallScenes, screenCell);
    for (const group of groups.values()) this.#scenes.addLayer(this.#dot(group, groups.size <= MAX_NAMED_DOTS));
  }

  /** Return the dot for some scenes that lie close together. Its name shows always, or else under the pointer. */
  #dot(scenes, isNamed) {
    const bounds = scenes.reduce((all, scene) => all.extend(scene.bounds), L.latLngBounds([]));
    const name = scenes.length === 1 ? fileName(scenes[0].id) : countOf(scenes.length, "scene");
    const style = { className: "scene-dot", radius: DOT_RADIUS, bubblingMouseEvents: false };
    return L.circleMarker(bounds.getCenter(), style)
      .bindTooltip(h("span", {}, name), { permanent: isNamed, offset: [DOT_RADIUS, 0] })
      .on("click", () => this.#sheet.map.fitBounds(bounds));
  }

  /**
   * Outline some tiles, and the filter's box.
   *
   * @param {object} content
   * @param {object[][]} content.hitLists The hits of one method, or of two.
   * @param {object[]} content.examples
   * @param {?number[][]} content.box Two of its corners.
   * @param {(hit: object) => boolean} content.isOfOtherDate Whether the map shows a hit's ground at another date.
   * @param {(hit: object) => void} onRankClick
   */
  drawTiles({ hitLists, examples, box, isOfOtherDate }, onRankClick) {
    this.#tiles.clearLayers();
    this.#shapes = [];
    this.#ranks = [];
    if (box) this.#tiles.addLayer(L.rectangle(this.#sheet.latLngs(box), { className: "box", interactive: false }));
    for (const example of examples) this.#outline(example, "example");
    for (const [column, hits] of hitLists.entries()) {
      const kind = column === 0 ? "hit" : "hit versus";
      for (const [index, hit] of hits.entries()) {
        const corners = this.#outline(hit, isOfOtherDate(hit) ? `${kind} other-date` : kind);
        if (corners) this.#rank(hit, index + 1, column, corners, onRankClick);
      }
    }
    this.#thinRanks();
  }

  /** Hide each rank that would touch a better one. It shows while its hit is lit, and when the map is zoomed in. */
  #thinRanks() {
    const taken = [];
    for (const { marker } of this.#ranks.toSorted((one, other) => one.rank - other.rank)) {
      const corner = this.#sheet.map.project(marker.getLatLng()).subtract(marker.getIcon().options.iconAnchor);
      const box = L.bounds(corner, corner.add(RANK_SIZE));
      const isCrowded = taken.some((other) => other.overlaps(box));
      marker.getElement().classList.toggle("crowded", isCrowded);
      if (!isCrowded) taken.push(box);
    }
  }

  /** Light up the outlines of these ids, and no others. */
  highlight(...ids) {
    for (const { id, element } of this.#shapes) element.classList.toggle("lit", ids.includes(id));
  }

  /** Return the tile's corners, or null if it is not on this ground. */
  #outline(item, kind) {
    const className = item.window ? kind : `${kind} bare`; // with no imagery under it
    const points = this.#sheet.ground.tileOutline(item);
    if (!points) return null;
    const corners = this.#sheet.latLngs(points);
    const style = { className, interactive: false };
    const isPoint = corners[0].equals(corners[2]);
    this.#add(item, isPoint ? L.circleMarker(corners[0], { ...style, radius: DOT_RADIUS }) : L.polygon(corners, style));
    return corners;
  }

  /** The first method's ranks stand in the top left corners, and the second's in the bottom right. */
  #rank(hit, rank, column, corners, onClick) {
    const icon = L.divIcon({
      html: h("span", {}, rank),
      className: column === 0 ? "rank" : "rank versus",
      iconSize: RANK_SIZE,
      iconAnchor: column === 0 ? [0, 0] : RANK_SIZE,
    });
    const lean = ({ lat, lng }) => lng - lat; // least in the top left; an imported ring may start anywhere
    const ordered = corners.toSorted((one, other) => lean(one) - lean(other));
    const title = joinWithDots([hit.id, hit.date]);
    const settings = { icon, keyboard: false, title, zIndexOffset: TOP_RANK_Z - Z_PER_RANK * rank };
    const marker = L.marker(ordered.at(-column), settings).on("click", () => onClick(hit));
    this.#add(hit, marker);
    this.#ranks.push({ rank, marker });
  }

  #add({ id }, layer) {
    this.#tiles.addLayer(layer);
    const element = layer.getElement();
    element.dataset.id = id;
    this.#shapes.push({ id, element });
  }
}
