// The picture of a fit: the points, the curve as the service computes it for the view, and the residuals.

import { drawChart, drawnWidth, removeChart } from "./chart.js";
import { byId, element } from "./dom.js";
import { Lane } from "./lane.js";
import { counted, percent, position, short } from "./notation.js";
import { dateScale, extent, numberScale, numeric } from "./scales.js";
import { call } from "./service.js";
import { allow, isOn, visibleRange, zoomTo } from "./view.js";

const GRID_POINTS = 700;

const lane = new Lane(byId("chart"), byId("figure"));
let redraw = () => {};
let refresh = () => {};

export const refreshFigure = (delay) => refresh(delay);

export function watchFigure() {
  const chart = byId("chart");
  // A redraw replaces the chart, and a drag under way with it, so it must be needed.
  const followWidth = () => chart.clientWidth && chart.clientWidth !== drawnWidth(chart) && redraw();
  new ResizeObserver(() => requestAnimationFrame(followWidth)).observe(chart);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
}

const scaleAcross = (range, isDates, margin = 0.025) =>
  (isDates ? dateScale : numberScale)(range, { log: isOn("log_x"), margin });

/** Draws the chosen columns, with `fit` if there is one. */
export function showFigure(columns, fit) {
  const isDates = columns.x.kind === "date";
  const numbers = (column) => column?.values.map(numeric);
  const points = { x: numbers(columns.x), y: numbers(columns.y), sigma: numbers(columns.sigma) };
  points.xSigma = isDates ? undefined : numbers(columns.x_sigma);
  allow({ log_x: !isDates, bands: fit?.entry.supports.includes("bands") });

  const draw = (range, curve) => {
    redraw = () => drawFigure(columns, points, fit, range, curve);
    redraw();
  };
  const work = async (signal) => {
    const range = visibleRange(points.x, isDates);
    const grid = gridOver(range, points.x, isDates);
    const request = {
      curve: fit?.response.curve,
      x: grid.map(scaleAcross(range, isDates).toCaller),
      bands: isOn("bands"),
    };
    draw(range, fit && { ...(await call("v1/predict", request, signal)), grid });
  };
  refresh = (delay) => lane.run(delay, work, () => draw(extent(points.x, isOn("log_x")) ?? [1, 10], null));
  refresh(0);
}

/** Even steps on the screen, and the data's own x, so that the curve misses no narrow feature. */
function gridOver(range, x, isDates) {
  const { limits, valueAt } = scaleAcross(range, isDates, 0);
  const even = Array.from({ length: GRID_POINTS }, (_, index) =>
    valueAt(limits[0] + ((limits[1] - limits[0]) * index) / GRID_POINTS),
  );
  const visible = x.filter((value) => value >= range[0] && value <= range[1]);
  const stride = Math.ceil(visible.length / (4 * GRID_POINTS));
  const own = [...visible.filter((_, index) => index % stride === 0), ...(extent(visible) ?? [])];
  const inner = even.slice(1).map((value) => (isDates ? Math.round(value) : value));
  return [...new Set([...range, ...inner, ...own])].sort((a, b) => a - b);
}

/** The solid part of the curve, and the dashed part beyond the data, which shares its end points. */
function splitAtData({ y, extrapolated = [] }) {
  const outside = new Set(extrapolated);
  const touches = (index) => [index - 1, index, index + 1].some((near) => outside.has(near));
  return [
    { y: y.map((value, index) => (outside.has(index) ? null : value)) },
    { y: y.map((value, index) => (touches(index) ? value : null)), dashed: true },
  ];
}

/** The data decides the range of y. The curve and bands may widen it, but a pole may not flatten the data. */
function scaleUp(points, inView, curve, bands) {
  const log = isOn("log_y");
  const withBars = (sign) =>
    inView(points.sigma ? points.y.map((y, row) => y + sign * points.sigma[row]) : []);
  const data = extent([...inView(points.y), ...withBars(1), ...withBars(-1)], log);
  const line = extent(curve?.y ?? [], log);
  const widened = (range, wanted, reach) => {
    if (!range || !wanted) return range ?? wanted;
    const { valueAt } = numberScale(range, { log });
    return [
      Math.min(range[0], Math.max(wanted[0], valueAt(-reach))),
      Math.max(range[1], Math.min(wanted[1], valueAt(1 + reach))),
    ];
  };
  const withCurve = widened(data, line, curve?.extrapolated?.length ? 10 : 0.5);
  const edges = extent(
    bands.flatMap(({ lower, upper }) => [...lower, ...upper]),
    log,
  );
  return numberScale(widened(withCurve, edges, 0.4), { log, margin: 0.05 });
}

function drawFigure(columns, points, fit, range, curve) {
  const isDates = columns.x.kind === "date";
  const inView = (values) =>
    values.filter((_, row) => points.x[row] >= range[0] && points.x[row] <= range[1]);
  const bands = [
    ["prediction", 0.11],
    ["confidence", 0.24],
  ]
    .filter(([name]) => curve?.[name]?.lower.some((value) => value !== null))
    .map(([name, opacity]) => ({ ...curve[name], name, opacity }));
  const up = scaleUp(points, inView, curve, bands);
  const residuals = curve && fit.response.residuals.map(numeric);
  const sizes = residuals?.map((residual, row) => Math.abs(residual) + (points.sigma?.[row] ?? 0));
  const reach = sizes && (extent(inView(sizes))?.[1] || 1);
  const upResiduals = residuals && numberScale([-reach, reach], { margin: 0.08 });
  const longest = Math.max(
    ...[up, upResiduals || up].flatMap((scale) => scale.ticks(8).map(([, text]) => text.length)),
  );

  const across = scaleAcross(range, isDates);
  const shared = {
    across,
    grid: curve?.grid ?? range,
    hovered: (index) => {
      const known = curve && index !== null;
      byId("readout").textContent = known
        ? `x = ${position(across.toCaller(curve.grid[index]))}   fit = ${short(curve.y[index])}`
        : "";
    },
    selected: (ends) => zoomTo(ends, isDates),
  };
  const height = Math.round(
    Math.max(240, Math.min(400, 0.42 * innerHeight, 0.7 * byId("chart").clientWidth)),
  );
  const layout = { gutter: 14 + 7 * Math.max(longest, 3), xLabel: columns.x.label };
  drawChart(byId("chart"), {
    ...shared,
    up,
    points,
    bands,
    lines: curve ? splitAtData(curve) : [{ y: [null, null] }],
    layout: {
      ...layout,
      height: curve ? height : height + 150,
      lineWidth: 2.2,
      yLabel: columns.y.label,
      ...(curve && { xLabel: undefined }),
    },
  });
  if (curve) {
    drawChart(byId("residual-chart"), {
      ...shared,
      up: upResiduals,
      points: { x: points.x, y: residuals, sigma: points.sigma },
      bands: [],
      lines: [{ y: curve.grid.map(() => 0) }],
      layout: { ...layout, height: isDates ? 164 : 150, lineWidth: 1, yLabel: "Residual" },
    });
  } else {
    removeChart(byId("residual-chart"));
  }
  byId("residual-chart").hidden = !curve;
  byId("chart").ariaLabel =
    `${columns.y.label} against ${columns.x.label}${curve ? ", with the fitted curve" : ""}`;
  showLegend(points, fit, curve, bands);
}

function showLegend(points, fit, curve, bands) {
  const offAxis = points.x.filter(
    (x, row) => (isOn("log_x") && x <= 0) || (isOn("log_y") && points.y[row] <= 0),
  ).length;
  const entries = [
    ["data", "Data"],
    curve && ["fit", "Fit"],
    curve?.extrapolated?.length && ["extrapolated", "Extrapolated"],
    ...bands.toReversed().map(({ name }) => [name, `${percent(fit.confidence)} ${name}`]),
    offAxis && ["note", `Not on a log axis: ${counted(offAxis, "point")} at or below 0`],
  ];
  byId("legend").replaceChildren(
    ...entries.filter(Boolean).map(([className, text]) => element("li", { className }, text)),
  );
}
