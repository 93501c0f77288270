// One uPlot chart: curves and bands on a grid of x, with the points drawn over them.

import { colour } from "./dom.js";
import { clipped } from "./notation.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const MOST_ERROR_BARS = 1000;
const CROWDED = 300; // points
const DAY = 86_400_000;
// uPlot's own labels are month-first. Each row: the least step in ms, the label, and what is added to it
// where the year, the month, the day, the hour, the minute or the second changes.
const [YEAR, DATE] = ["\n{YYYY}", "\n{YYYY}-{MM}-{DD}"];
const DATE_LABELS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", YEAR, null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", YEAR, null, null, null, null, null, 1],
  [60_000, "{HH}:{mm}", DATE, DATE, DATE, null, null, null, 1],
  [1000, "{HH}:{mm}:{ss}", DATE, DATE, DATE, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}.{fff}", DATE, DATE, DATE, null, null, null, 1],
];
const charts = new Map(); // by container

function axis(scale, label, spacing, isAcross) {
  const family = getComputedStyle(document.body).fontFamily;
  const look = {
    label: label === undefined ? undefined : clipped(label, 45),
    labelSize: 22,
    labelFont: `600 13px ${family}`,
    font: `12px ${family}`,
    stroke: colour("muted"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  };
  if (scale.isTime) return { ...look, space: spacing, values: DATE_LABELS };
  const ticks = ({ width, height }) =>
    scale.ticks(Math.max(isAcross ? 2 : 4, ((isAcross ? width : height) - 50) / spacing));
  return {
    ...look,
    splits: (chart) => ticks(chart).map(([value]) => scale.place(value)),
    values: (chart) => ticks(chart).map(([, text]) => text),
  };
}

function drawPoints(chart, { x, y, sigma, xSigma }, across, up) {
  const { ctx: pen, bbox: box } = chart;
  const left = (value) => chart.valToPos(across.place(value), "x", true);
  const top = (value) => chart.valToPos(up.place(value), "y", true);
  const room = Math.sqrt(chart.width / x.length); // shrinks as the points crowd together
  const radius = uPlot.pxRatio * Math.max(1.1, Math.min(3.3, 0.9 + 0.6 * room));
  const cell = Math.max(1, radius / 2);
  const columns = Math.ceil(box.width / cell) + 1;
  // Only the first point in each small cell is drawn: a million stay quick, and no outlier is lost.
  const taken = new Uint8Array(columns * (Math.ceil(box.height / cell) + 1));
  pen.save();
  pen.beginPath();
  pen.rect(box.left, box.top, box.width, box.height);
  pen.clip();
  pen.fillStyle = pen.strokeStyle = colour("points");
  pen.lineWidth = uPlot.pxRatio;
  pen.setLineDash([]);
  pen.globalAlpha = x.length > 30_000 ? 0.3 : x.length > 3000 ? 0.5 : 0.85;
  for (let row = 0; row < x.length; row++) {
    const [h, v] = [left(x[row]), top(y[row])];
    if (!(h >= box.left && h <= box.left + box.width && v >= box.top && v <= box.top + box.height)) continue;
    const index = Math.floor((v - box.top) / cell) * columns + Math.floor((h - box.left) / cell);
    if (taken[index]) continue;
    taken[index] = 1;
    pen.beginPath();
    pen.arc(h, v, radius, 0, 2 * Math.PI);
    pen.fill();
    if (x.length > MOST_ERROR_BARS) continue;
    pen.beginPath();
    if (sigma) {
      pen.moveTo(h, top(y[row] - sigma[row]));
      pen.lineTo(h, top(y[row] + sigma[row]));
    }
    if (xSigma) {
      pen.moveTo(left(x[row] - xSigma[row]), v);
      pen.lineTo(left(x[row] + xSigma[row]), v);
    }
    pen.stroke();
  }
  pen.restore();
}

export const drawnWidth = (container) => charts.get(container)?.width;

export function removeChart(container) {
  charts.get(container)?.destroy();
  charts.delete(container);
}

/**
 * `lines` are { y, dashed } and `bands` are { lower, upper, opacity }, all on `grid`.
 * `hovered` gets an index into the grid, or null; `selected` gets the range of x that was dragged over.
 */
export function drawChart(container, { across, up, grid, lines, bands, points, layout, hovered, selected }) {
  const tint = (opacity) =>
    colour("curve") +
    Math.round(255 * opacity)
      .toString(16)
      .padStart(2, "0");
  const placed = (values) => values.map((value) => (value === null ? null : up.place(value)));
  // A leap from beyond one edge to beyond the other is a pole, not a stroke of the curve.
  const leaps = (from, to) => from !== null && Math.min(from, to) < 0 && Math.max(from, to) > 1;
  const brokenAtPoles = (y) => y.map((place, index) => (index && leaps(y[index - 1], place) ? null : place));
  const isCrowded = points.x.length > CROWDED;
  const plain = { points: { show: false }, pxAlign: false };
  const edges = bands.flatMap(({ lower, upper }) => [placed(upper), placed(lower)]);
  const strokes = lines.map(({ dashed }) => ({
    ...plain,
    stroke: colour("curve"),
    width: layout.lineWidth,
    dash: dashed ? [6 * uPlot.pxRatio, 5 * uPlot.pxRatio] : [],
  }));
  const bottom = {
    ...axis(across, layout.xLabel, container.clientWidth < 500 ? 60 : 85, true),
    size: across.isTime ? 42 : 28,
  };

  const options = {
    width: container.clientWidth,
    height: layout.height,
    padding: [10, 14, layout.xLabel === undefined ? 8 : 0, 0],
    ms: 1,
    tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC"),
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 8 },
      sync: { key: "x", filters: { pub: (type) => type === "mousemove" } },
    },
    scales: {
      x: { time: Boolean(across.isTime), range: () => across.limits },
      y: { range: () => up.limits },
    },
    axes: [
      layout.xLabel === undefined ? { ...bottom, size: 0, values: () => [] } : bottom,
      { ...axis(up, layout.yLabel, 40, false), size: layout.gutter },
    ],
    series: [{}, ...edges.map(() => ({ ...plain, stroke: tint(0.7), width: isCrowded ? 1 : 0 })), ...strokes],
    bands: bands.map(({ opacity }, index) => ({
      series: [2 * index + 1, 2 * index + 2],
      fill: tint(opacity),
    })),
    hooks: {
      // A crowd would bury the curve, so it goes underneath, and the bands get outlines.
      [isCrowded ? "drawAxes" : "draw"]: [(chart) => drawPoints(chart, points, across, up)],
      setCursor: [(chart) => hovered(chart.cursor.idx)],
      setSelect: [
        (chart) => {
          const { left, width } = chart.select;
          if (width) selected([left, left + width].map((at) => across.valueAt(chart.posToVal(at, "x"))));
        },
      ],
    },
  };
  removeChart(container);
  charts.set(
    container,
    new uPlot(
      options,
      [grid.map(across.place), ...edges, ...lines.map(({ y }) => brokenAtPoles(placed(y)))],
      container,
    ),
  );
}
