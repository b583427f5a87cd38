// The PDE paper's tilt plot: two ideal words with their 1σ ellipses, and where their fusion lands.
// Points are [x, y] pairs in the plane that the server projects onto, with y upward.

import { h, svg } from "../base/dom.js";

// Lengths are in the units of the plot's viewBox.
const WIDTH = 360;
const HEIGHT = 250;
const SIDE_MARGIN = 52; // the wider of the two, to leave room for the labels
const VERTICAL_MARGIN = 26;
const DOT_RADIUS = 3.5;
const LABEL_OFFSET = 9;

const MAX_LABEL_CHARACTERS = 24;
const ELLIPSE_VERTICES = 60;
const MIN_VARIANCE = 1e-12; // avoids a division by zero for a word with no spread
const MAX_SCALE = 1e6; // keeps the scale finite when all points coincide
const BALANCE_TOLERANCE = 0.02; // a tilt this close to 0.5 counts as leaning toward neither word
const ORIGIN = [0, 0];

/**
 * Build the plot and its caption.
 *
 * @param {object} tilt
 * @param {number[][]} tilt.words The two ideal words, as points.
 * @param {number[][][]} tilt.covariances Their 2×2 covariances.
 * @param {number[]} tilt.equal Their plain sum, as a point.
 * @param {number[]} tilt.fused Their fusion, as a point.
 * @param {number} tilt.t The tilt, which is above 0.5 when the fusion leans toward the first word.
 * @param {string[]} names The two words.
 * @param {string[]} factors Their factors.
 */
export function tiltPlot(tilt, names, factors) {
  const ellipses = tilt.words.map((word, index) => ellipseVertices(word, tilt.covariances[index]));
  const toPlot = fitToPlot([ORIGIN, tilt.equal, tilt.fused, ...ellipses.flat()]);
  const origin = toPlot(ORIGIN);
  const equal = toPlot(tilt.equal);
  const fused = toPlot(tilt.fused);
  const words = tilt.words.map(toPlot);
  const conclusion = describeTilt(tilt.t, names);

  // Each word's colour goes by its factor, so that it is the same whichever factor is down the grid.
  const order = factors[0] < factors[1] ? [0, 1] : [1, 0];
  const markers = order.map((index, colour) =>
    wordMarker(`word${colour}`, names[index], words[index], ellipses[index].map(toPlot)),
  );
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": conclusion },
    markers,
    line("equal", [origin, equal]),
    dot("equal", equal),
    line("fused", [origin, fused]),
    dot("fused", fused),
  );
  const key = h(
    "ul",
    { class: "key" },
    order.map((index, colour) => keyEntry(`word${colour}`, `Where images of “${names[index]}” lie`)),
    keyEntry("equal", "Both words, counted equally"),
    keyEntry("fused", "Both words, as the model combines them"),
  );
  const title = h("h3", {}, "Which word decides how this looks?");
  return h("figure", { class: "tilt" }, title, plot, key, h("figcaption", {}, conclusion));
}

function keyEntry(className, text) {
  return h("li", {}, h("span", { class: `swatch ${className}` }), text);
}

function describeTilt(t, [firstName, secondName]) {
  if (Math.abs(t - 0.5) < BALANCE_TOLERANCE) return "Neither word dominates, so expect both to count in a search.";
  const [stronger, weaker] = t > 0.5 ? [firstName, secondName] : [secondName, firstName];
  return `It leans toward “${stronger}”, whose images are more alike, so check the hits for “${weaker}”.`;
}

/** Return points on the 1σ ellipse: mean + L·(cos θ, sin θ), where L is the Cholesky factor of the covariance. */
function ellipseVertices([meanX, meanY], covariance) {
  const l11 = Math.sqrt(Math.max(covariance[0][0], MIN_VARIANCE));
  const l21 = covariance[0][1] / l11;
  const l22 = Math.sqrt(Math.max(covariance[1][1] - l21 ** 2, 0));
  return Array.from({ length: ELLIPSE_VERTICES }, (_, index) => {
    const angle = (index * 2 * Math.PI) / ELLIPSE_VERTICES;
    return [meanX + l11 * Math.cos(angle), meanY + l21 * Math.cos(angle) + l22 * Math.sin(angle)];
  });
}

/** Return a function from points to plot coordinates that centres these points, at one scale for both axes. */
function fitToPlot(points) {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  const left = Math.min(...xs);
  const right = Math.max(...xs);
  const bottom = Math.min(...ys);
  const top = Math.max(...ys);

  const scaleToFitWidth = (WIDTH - 2 * SIDE_MARGIN) / (right - left);
  const scaleToFitHeight = (HEIGHT - 2 * VERTICAL_MARGIN) / (top - bottom);
  const scale = Math.min(scaleToFitWidth, scaleToFitHeight, MAX_SCALE);
  const centreX = (left + right) / 2;
  const centreY = (bottom + top) / 2;
  return ([x, y]) => [WIDTH / 2 + scale * (x - centreX), HEIGHT / 2 - scale * (y - centreY)];
}

function wordMarker(className, name, [x, y], ellipse) {
  return svg(
    "g",
    { class: className },
    svg("polygon", { points: ellipse.join(" ") }),
    dot("", [x, y]),
    svg("text", { x, y: y - LABEL_OFFSET }, name.slice(0, MAX_LABEL_CHARACTERS)),
  );
}

function line(className, points) {
  return svg("polyline", { class: className, points: points.join(" ") });
}

function dot(className, [x, y]) {
  return svg("circle", { class: className, cx: x, cy: y, r: DOT_RADIUS });
}
