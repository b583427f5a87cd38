// The PDE paper's plot: two ideal words with their 1σ ellipses, and where their fusion lands.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN] = [360, 250, 26];

function outline([x, y], [[a, b], [, d]]) {
  const first = Math.sqrt(Math.max(a, 1e-12));
  const second = Math.sqrt(Math.max(d - (b / first) ** 2, 0));
  return Array.from({ length: 60 }, (_, step) => {
    const [cos, sin] = [Math.cos((step * Math.PI) / 30), Math.sin((step * Math.PI) / 30)];
    return [x + first * cos, y + (b / first) * cos + second * sin];
  });
}

export function tiltPlot(tilt, names) {
  const outlines = tilt.words.map((word, place) => outline(word, tilt.covariances[place]));
  const all = [[0, 0], tilt.equal, tilt.fused, ...outlines.flat()];
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...all.map((point) => point[axis]))));
  const scale = Math.min((WIDTH - 4 * MARGIN) / (right - left), (HEIGHT - 2 * MARGIN) / (top - bottom), 1e6);
  const at = ([x, y]) => [WIDTH / 2 + scale * (x - (left + right) / 2), HEIGHT / 2 - scale * (y - (bottom + top) / 2)];
  const line = (kind, ...points) => svg("polyline", { class: kind, points: points.map(at).join(" ") });
  const dot = (kind, point) => svg("circle", { class: kind, cx: at(point)[0], cy: at(point)[1], r: 3.5 });
  const leans = Math.abs(tilt.t - 0.5) < 0.02 ? "Neither word dominates" : `It leans toward “${names[tilt.t > 0.5 ? 0 : 1]}”`;
  return h("figure", { class: "tilt" },
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": leans },
      line("between", ...tilt.words),
      tilt.words.map((word, place) => svg("g", { class: `word${place}` },
        svg("polygon", { points: outlines[place].map(at).join(" ") }), dot("", word),
        svg("text", { x: at(word)[0], y: at(word)[1] - 9 }, names[place].slice(0, 24)))),
      line("equal", [0, 0], tilt.equal), dot("equal", tilt.equal), line("fused", [0, 0], tilt.fused), dot("fused", tilt.fused)),
    h("figcaption", {}, `${leans} (t = ${tilt.t.toFixed(2)}). `,
      h("span", { class: "faint" }, "Ellipses are each word's spread in the images as read. Dashed is their plain sum, and red their fusion.")));
}
