// The pictures in charts, as SVG. Each takes a `view`: a run, and perhaps a baseline, a fan and marks.

import { shape } from "./common.js";
import { dateTicks, format, rounded, ticks } from "./numbers.js";

const COLOURS = [
  "#2a6cb6", "#e07b1a", "#2e9461", "#c93c4b", "#8460b8", "#8a6547",
  "#d264ac", "#5f6b77", "#a3a21c", "#1aa5b8", "#16365c", "#7a2e0e",
];
const LETTER = 6.4, TOP = 8, RIGHT = 16, BOTTOM = 22, MARK_LINE = 13; // pixels
const MARK_ROWS = 3; // of the words over a chart that say what was changed
const HEIGHT = Math.sqrt(3) / 2; // of a triangle with sides of 1

export const colour = (line) => COLOURS[line % COLOURS.length];
export const along = (series) => series.dates ?? series.time;

const point = (x, y) => `${Math.round(x * 10) / 10},${Math.round(y * 10) / 10}`;
const text = (x, y, anchor, words, more) => shape("text", { x, y, "text-anchor": anchor, ...more }, words);
// Halves, since the span of two finite numbers may not be finite.
const scale = (low, high, from, to) => (value) =>
  from + ((value / 2 - low / 2) / (high / 2 - low / 2)) * (to - from);

// The points of each stretch that has no gap.
function stretches(xs, ys, x, y) {
  const found = [[]];
  ys.forEach((value, row) => (Number.isNaN(value) ? found.push([]) : found.at(-1).push(point(x(xs[row]), y(value)))));
  return found.filter((points) => points.length);
}

// A step of no length makes a lone point show.
const path = (found) => found.map((points) => `M${points.join(" ")}h0`).join("");

function extent(arrays) {
  let low = Infinity, high = -Infinity;
  for (const values of arrays) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (low > high) return [0, 1];
  const room = Math.abs(high) / 10 || 1;
  return high - low > Math.abs(high) * 1e-11 ? [low, high] : [low ? low - room : 0, high + room];
}

export function overTime({ run, baseline, fan, focus, marks, stop }, width, height) {
  const runs = [run, baseline].filter(Boolean), edges = fan?.fans[focus] ?? [];
  let [low, high] = extent([...runs.flatMap((own) => own.lines), ...edges]);
  if (low > 0 && low < high / 3) low = 0;
  const levels = ticks(low, high, Math.max(4, Math.floor(height / 55)));
  const size = Math.max(-levels[0], levels.at(-1)), labels = levels.map((level) => format(level, 13, size));
  const left = 8 + LETTER * Math.max(4, ...labels.map((label) => label.length));
  const right = width - RIGHT, bottom = height - BOTTOM, rows = Math.min(marks.length, MARK_ROWS);
  const top = TOP + MARK_LINE * rows, dense = run.time.length > 2 * (right - left) || run.lines.length > 3;
  const [first, last] = extent([...runs.map(along), edges.length ? along(fan) : [], stop ? [stop] : []]);
  const x = scale(first, last, left, right), y = scale(levels[0], levels.at(-1), bottom, top);
  const count = Math.max(3, Math.floor((right - left) / 58));
  const moments = run.dates
    ? dateTicks(first, last, count)
    : ticks(first, last, count).filter((at) => at >= first && at <= last).map((at) => [at, String(rounded(at, 12))]);

  const lines = (own, kind) =>
    own.lines.map((ys, at) =>
      shape("path", { class: kind, stroke: colour(at), d: path(stretches(along(own), ys, x, y)) }),
    );
  const band = (lower, upper) => {
    const [below, above] = [lower, upper].map((edge) => stretches(along(fan), edge, x, y));
    const d = path(below.map((points, at) => [...points, ...above[at].reverse()]));
    return shape("path", { class: "fan", fill: colour(focus), d });
  };
  const mark = ([time, words], at) => {
    const start = Math.max(0, Math.min(x(time) + 4, width - 0.85 * LETTER * words.length)), row = TOP + 5 + MARK_LINE * (at % rows);
    return [
      shape("path", { class: "mark", d: `M${x(time)},${row - 9}V${bottom}` }),
      text(start, row, "start", words, { class: "change" }),
    ];
  };
  const shapes = [
    shape("path", { class: "grid", d: levels.map((level) => `M${left},${Math.round(y(level)) + 0.5}H${right}`).join("") }),
    shape("path", { class: "axis", d: `M${left},${bottom + 0.5}H${right}${moments.map(([at]) => `M${x(at)},${bottom + 1}v3`).join("")}` }),
    ...levels.map((level, at) => text(left - 6, y(level) + 4, "end", labels[at])),
    ...moments.map(([at, label]) => text(x(at), height - 5, "middle", label)),
    ...(edges.length ? [band(edges[0], edges[3]), band(edges[1], edges[2])] : []),
    ...(baseline ? lines(baseline, "baseline") : []),
    ...lines(run, dense ? "current dense" : "current"),
    ...marks.flatMap(mark),
  ];
  const cursor = (row) => {
    const cx = x(along(run)[row]);
    const dots = run.lines.map((ys, at) =>
      Number.isNaN(ys[row]) ? "" : shape("circle", { cx, cy: y(ys[row]), r: 3.5, fill: colour(at), stroke: "white" }),
    );
    return [shape("path", { class: "cursor", d: `M${cx},${top}V${bottom}` }), ...dots];
  };
  return { shapes, cursor, timeAt: scale(left, right, first, last) };
}

// Each three lines are the shares of one path, and each corner gives everything to one of them.
export function onTriangle({ run, baseline }, width, height) {
  const side = Math.min(width - 16, (height - 36) / HEIGHT);
  const left = (width - side) / 2, bottom = (height + side * HEIGHT) / 2;
  const place = (second, third) => [left + side * (second + third / 2), bottom - side * HEIGHT * third];
  const rules = (shares) =>
    path(shares.flatMap((s) => [[[s, 0], [s, 1 - s]], [[0, s], [1 - s, s]], [[1 - s, 0], [0, 1 - s]]])
      .map((ends) => ends.map((end) => point(...place(...end)))));
  const walks = ({ lines }) =>
    Array.from({ length: lines.length / 3 }, (_, at) =>
      Array.from(lines[3 * at + 1], (second, row) => place(second, lines[3 * at + 2][row])),
    );
  const paths = (own, kind) =>
    walks(own).map((walk, at) => shape("path", { class: kind, stroke: colour(at), d: path([walk.map((p) => point(...p))]) }));
  const shapes = [
    shape("path", { class: "grid", d: rules([0.2, 0.4, 0.6, 0.8]) }),
    shape("path", { class: "axis", d: rules([0]) }),
    text(left, bottom + 14, "start", "all to 1"),
    text(left + side, bottom + 14, "end", "all to 2"),
    text(width / 2, bottom - side * HEIGHT - 5, "middle", "all to 3"),
    ...(baseline ? paths(baseline, "baseline") : []),
    ...paths(run, "current"),
    ...walks(run).map((walk, at) => {
      const [cx, cy] = walk.at(-1);
      return shape("circle", { cx, cy, r: 5, fill: colour(at), stroke: "white" });
    }),
  ];
  return { shapes };
}
