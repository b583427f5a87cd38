// What the map is of: the Earth, or the pixels of one scene that has no place on it.
// Both take points as [x, y], which is a longitude and a latitude, or a column and a row.

import { decimal } from "../base/format.js";
import * as L from "./leaflet.js";

const DEGREE_DECIMALS = 5; // about a metre
const MAX_LATITUDE = 85.0511; // Web Mercator ends here

/** The Earth as one sheet, whose middle is at `layout.meridian`. So longitudes may pass ±180. */
export class Earth {
  key = "earth";
  isEarth = true;
  mapOptions = { crs: L.CRS.EPSG3857, minZoom: 0, maxZoom: 24 };

  /** `layout` is the answer of /api/map. */
  constructor(layout) {
    this.scenes = layout.scenes.filter((scene) => scene.outline);
    this.meridian = layout.meridian;
  }

  toLatLng([longitude, latitude]) {
    return L.latLng(latitude, longitude);
  }

  toPoint({ lat, lng }) {
    return [lng, Math.max(-MAX_LATITUDE, Math.min(lat, MAX_LATITUDE))];
  }

  sceneOutline(scene) {
    return scene.outline;
  }

  /** Return the corners of a tile, from its top left, or null if it is not on this ground. */
  tileOutline(item) {
    const scene = this.scenes.find(({ number }) => number === item.scene);
    if (!scene || !item.corners) return null;
    return this.nearTo(item.window ? middleLongitude(scene.outline) : this.meridian, item.corners);
  }

  /** Return whether a tile's centre lies in a scene: whether a ray to the east crosses its outline an odd count. */
  covers({ outline }, item) {
    const corners = this.tileOutline(item);
    if (!corners) return false;
    const [x, y] = [0, 1].map((axis) => (corners[0][axis] + corners[2][axis]) / 2);
    const crossings = outline.filter(([x1, y1], index) => {
      const [x0, y0] = outline.at(index - 1);
      return y0 > y !== y1 > y && x < x0 + ((y - y0) / (y1 - y0)) * (x1 - x0);
    });
    return crossings.length % 2 === 1;
  }

  /** Return some points, moved by whole turns of the globe to lie near a longitude. */
  nearTo(longitude, points) {
    const shift = 360 * Math.round((longitude - middleLongitude(points)) / 360);
    return points.map(([x, y]) => [x + shift, y]);
  }

  describe([longitude, latitude]) {
    const degrees = (value, sides) => `${decimal(Math.abs(value), DEGREE_DECIMALS)}° ${sides[value < 0 ? 1 : 0]}`;
    return `${degrees(latitude, "NS")}, ${degrees(wrapped(longitude), "EW")}`;
  }

  /** Return the box between two corners as the filter takes it. Across the antimeridian, its east is below its west. */
  boxText([x0, y0], [x1, y1]) {
    const isWholeTurn = Math.abs(x1 - x0) >= 360;
    const [west, east] = isWholeTurn ? [-180, 180] : [Math.min(x0, x1), Math.max(x0, x1)].map(wrapped);
    const edges = [west, Math.min(y0, y1), east, Math.max(y0, y1)];
    return edges.map((edge) => decimal(edge, DEGREE_DECIMALS + 1)).join(",");
  }

  /** Return two corners of a filter's box, or null if the text is no box. */
  boxCorners(text) {
    const edges = text.split(",").map(Number);
    if (edges.length !== 4 || !edges.every(Number.isFinite)) return null;
    const [west, south, east, north] = edges;
    const southWest = [west, south];
    const northEast = [east < west ? east + 360 : east, north];
    return this.nearTo(this.meridian, [southWest, northEast]);
  }
}

/** One scene in its own pixels. */
export class ScenePixels {
  isEarth = false;
  mapOptions = { crs: L.CRS.Simple, minZoom: -12, maxZoom: 6 }; // at zoom 0, a pixel is a pixel of the screen

  constructor(scene) {
    this.key = `scene ${scene.number}`;
    this.scenes = [scene];
  }

  toLatLng([column, row]) {
    return L.latLng(-row, column);
  }

  toPoint({ lat, lng }) {
    return [lng, -lat];
  }

  sceneOutline({ width, height }) {
    return corners([0, 0, width, height]);
  }

  tileOutline(item) {
    return item.scene === this.scenes[0].number ? corners(item.window) : null;
  }

  describe([column, row]) {
    return `column ${Math.floor(column)}, row ${Math.floor(row)}`;
  }
}

function corners([left, top, width, height]) {
  return [
    [left, top],
    [left, top + height],
    [left + width, top + height],
    [left + width, top],
  ];
}

function middleLongitude(points) {
  const longitudes = points.map(([longitude]) => longitude);
  return (Math.min(...longitudes) + Math.max(...longitudes)) / 2;
}

function wrapped(longitude) {
  return L.Util.wrapNum(longitude, [-180, 180], true);
}
