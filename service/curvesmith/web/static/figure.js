// The picture of a fit: what is in view, the curve that the service computes there, and the residuals.

import { drawChart, removeChart } from "./chart.js";
import { byId, element, onEdit } from "./dom.js";
import { Lane } from "./lane.js";
import { counted, percent, position, readValue, short } from "./notation.js";
import { dateScale, extent, numberScale, numeric } from "./scales.js";
import { call, Problem } from "./service.js";

const GRID_POINTS = 700;

const view = byId("view").elements;
const lane = new Lane(byId("chart"), byId("figure"));
let redraw = () => {};
let refresh = () => {};
let viewChanged;

/** `listener` learns of each change to the view. */
export function watchFigure(listener) {
  viewChanged = (delay) => {
    refresh(delay);
    listener(delay);
  };
  onEdit(byId("view"), viewChanged);
  byId("view-all").addEventListener("click", () => showRange("", ""));
  byId("figure").addEventListener("dblclick", ({ target }) => target.closest(".chart") && showRange("", ""));
  let width = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width && contentRect.width !== width) requestAnimationFrame(() => redraw());
    width = contentRect.width;
  }).observe(byId("chart"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
}

export function resetView({ log_x = false, log_y = false } = {}) {
  byId("view").reset();
  view.log_x.checked = log_x;
  view.log_y.checked = log_y;
}

export function resetRange() {
  view.from.value = view.to.value = "";
}

function showRange(from, to) {
  [view.from.value, view.to.value] = [from, to];
  viewChanged(0);
}

const isOn = (box) => box.checked && !box.disabled;

/** The range of x that the user asked to see, with null for an end left open; undefined for all of it. */
export function visibleEnds() {
  const ends = [view.from, view.to].map(({ value }) => (value.trim() ? readValue(value) : null));
  return ends.some((end) => end !== null) ? ends : undefined;
}

/** The `plot` options that draw what is on the screen. */
export function plotOptions({ columns }) {
  return {
    x_label: columns.x.name.slice(0, 200),
    y_label: columns.y.name.slice(0, 200),
    log_x: isOn(view.log_x),
    log_y: isOn(view.log_y),
    x_range: visibleEnds(),
    layers: ["data", "fit", "residuals", ...(isOn(view.bands) ? ["confidence", "prediction"] : [])],
  };
}

/** Draws the chosen columns, with `fit` if there is one. */
export function showFigure(columns, fit) {
  const isDates = columns.x.kind === "dates";
  const numbers = (column) => column?.values.map(numeric);
  const points = { x: numbers(columns.x), y: numbers(columns.y), sigma: numbers(columns.sigma) };
  points.xSigma = isDates ? undefined : numbers(columns.x_sigma);
  view.log_x.disabled = isDates;
  view.bands.disabled = !fit?.entry.supports.includes("bands");

  const draw = (range, curve) => {
    redraw = () => drawFigure(columns, points, fit, range, curve);
    redraw();
  };
  const work = async (signal) => {
    const range = visibleRange(points.x, isDates);
    const grid = gridOver(range, points.x, isDates);
    const request = { curve: fit?.response.curve, x: grid.map(scaleAcross(range, isDates).toCaller), bands: isOn(view.bands) };
    draw(range, fit && { ...(await call("v1/predict", request, signal)), grid });
  };
  refresh = (delay) => lane.run(delay, work, () => draw(extent(points.x, isOn(view.log_x)) ?? [1, 10], null));
  refresh(0);
}

const scaleAcross = (range, isDates, margin = 0.025) =>
  (isDates ? dateScale : numberScale)(range, { log: isOn(view.log_x), margin });

const asTyped = (x, isDates, span) => {
  if (isDates) return new Date(x).toISOString().slice(0, span > 5 * 86_400_000 ? 10 : 19);
  return String(Number(x.toPrecision(Math.min(17, Math.max(4, 4 + Math.ceil(Math.log10(Math.abs(x) / span)) || 0)))));
};

function visibleRange(x, isDates) {
  const whole = extent(x, isOn(view.log_x));
  if (!whole) throw new Problem({ detail: "No x can be shown on this axis; a log axis needs x above 0." });
  const typed = visibleEnds();
  [view.from, view.to].forEach((field, end) => (field.placeholder = asTyped(whole[end], isDates, whole[1] - whole[0])));
  byId("view-all").hidden = !typed;
  if (!typed) return whole;
  const [low, high] = typed.map((end, index) => {
    if (end === null) return whole[index];
    return (typeof end === "string") === isDates ? numeric(end) : NaN;
  });
  if (low < high && (low > 0 || !isOn(view.log_x))) return [low, high];
  const kind = isDates ? "dates such as 2024-03-01" : isOn(view.log_x) ? "numbers above 0" : "numbers";
  throw new Problem({ detail: `The range to show needs two ${kind}, the lower one first.` });
}

/** Even steps on the screen, and the data's own x, so that the curve misses no narrow feature. */
function gridOver(range, x, isDates) {
  const { limits, valueAt } = scaleAcross(range, isDates, 0);
  const even = Array.from({ length: GRID_POINTS }, (_, index) => valueAt(limits[0] + ((limits[1] - limits[0]) * index) / GRID_POINTS));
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
  const log = isOn(view.log_y);
  const withBars = (sign) => inView(points.sigma ? points.y.map((y, row) => y + sign * points.sigma[row]) : []);
  const data = extent([...inView(points.y), ...withBars(1), ...withBars(-1)], log);
  const line = extent(curve?.y ?? [], log);
  const widened = (range, wanted, reach) => {
    if (!range || !wanted) return range ?? wanted;
    const { valueAt } = numberScale(range, { log });
    return [Math.min(range[0], Math.max(wanted[0], valueAt(-reach))), Math.max(range[1], Math.min(wanted[1], valueAt(1 + reach)))];
  };
  const withCurve = widened(data, line, curve?.extrapolated?.length ? 10 : 0.5);
  const edges = extent(bands.flatMap(({ lower, upper }) => [...lower, ...upper]), log);
  return numberScale(widened(withCurve, edges, 0.25), { log, margin: 0.05 });
}

function drawFigure(columns, points, fit, range, curve) {
  const isDates = columns.x.kind === "dates";
  const inView = (values) => values.filter((_, row) => points.x[row] >= range[0] && points.x[row] <= range[1]);
  const bands = [["prediction", 0.11], ["confidence", 0.24]]
    .filter(([name]) => curve?.[name]?.lower.some((value) => value !== null))
    .map(([name, opacity]) => ({ ...curve[name], name, opacity }));
  const up = scaleUp(points, inView, curve, bands);
  const residuals = curve && fit.response.residuals.map(numeric);
  const reach = residuals && (Math.max(...(extent(inView(residuals)) ?? [0]).map(Math.abs)) || 1);
  const upResiduals = residuals && numberScale([-reach, reach], { margin: 0.08 });
  const longest = Math.max(...[up, upResiduals || up].flatMap((scale) => scale.ticks(8).map(([, text]) => text.length)));

  const across = scaleAcross(range, isDates);
  const shared = {
    across,
    grid: curve?.grid ?? range,
    hovered: (index) => {
      const known = curve && index !== null;
      byId("readout").textContent = known ? `x = ${position(across.toCaller(curve.grid[index]))}   fit = ${short(curve.y[index])}` : "";
    },
    selected: (ends) => showRange(...ends.map((end) => asTyped(end, isDates, ends[1] - ends[0]))),
  };
  const height = Math.round(Math.max(240, Math.min(400, 0.42 * innerHeight, 0.7 * byId("chart").clientWidth)));
  const layout = { gutter: 14 + 7 * Math.max(longest, 3), xLabel: columns.x.name };
  drawChart(byId("chart"), {
    ...shared,
    up,
    points,
    bands,
    lines: curve ? splitAtData(curve) : [{ y: [null, null] }],
    layout: { ...layout, height: curve ? height : height + 150, lineWidth: 2.2, yLabel: columns.y.name, ...(curve && { xLabel: undefined }) },
  });
  if (curve) {
    drawChart(byId("residual-chart"), {
      ...shared,
      up: upResiduals,
      points: { x: points.x, y: residuals },
      bands: [],
      lines: [{ y: curve.grid.map(() => 0) }],
      layout: { ...layout, height: isDates ? 164 : 150, lineWidth: 1, yLabel: "Residual" },
    });
  } else {
    removeChart(byId("residual-chart"));
  }
  byId("residual-chart").hidden = !curve;
  byId("chart").ariaLabel = `${columns.y.name} against ${columns.x.name}${curve ? ", with the fitted curve" : ""}`;
  showLegend(points, fit, curve, bands);
}

function showLegend(points, fit, curve, bands) {
  const offAxis = points.x.filter((x, row) => (isOn(view.log_x) && x <= 0) || (isOn(view.log_y) && points.y[row] <= 0)).length;
  const entries = [
    ["data", "Data"],
    curve && ["fit", "Fit"],
    curve?.extrapolated?.length && ["extrapolated", "Extrapolated"],
    ...bands.toReversed().map(({ name }) => [name, `${percent(fit.confidence)} ${name}`]),
    offAxis && ["note", `Not on a log axis: ${counted(offAxis, "point")} at or below 0`],
  ];
  byId("legend").replaceChildren(...entries.filter(Boolean).map(([className, text]) => element("li", { className }, text)));
}
