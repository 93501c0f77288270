// Predicts y and solves for x on the fitted curve.

import { byId, element, onEdit, table, tableRow } from "./dom.js";
import { Lane } from "./lane.js";
import { interval, measured, percent, position, readList, short } from "./notation.js";
import { call } from "./service.js";
import { askedRange } from "./view.js";

const NO_ROOT = { above_curve: "above the curve", below_curve: "below the curve" };

let fit = null;

async function predictions(x, signal) {
  const bands = fit.entry.supports.includes("bands");
  const answer = await call("v1/predict", { curve: fit.response.curve, x, bands }, signal);
  const band = ["prediction", "confidence"].find((name) => answer[name]?.lower.some((end) => end !== null));
  const outside = new Set(answer.extrapolated);
  const rows = answer.y.map((y, index) => {
    const ends = band && [answer[band].lower[index], answer[band].upper[index]];
    const value = measured(y, ends && (ends[1] - ends[0]) / 4);
    return tableRow(
      position(x[index]) + (outside.has(index) ? " *" : ""),
      value,
      ...(band ? [interval(ends)] : []),
    );
  });
  const note = outside.size
    ? [element("p", { className: "hint" }, "* Beyond the data, so extrapolated.")]
    : [];
  return [table(["x", "y", ...(band ? [`${percent(fit.confidence)} ${band}`] : [])], rows), ...note];
}

async function solutions(y, signal) {
  const whole = fit.response.data.x_range;
  const range = askedRange()?.map((end, index) => end ?? whole[index]);
  // A column of errors says nothing of how a new reading scatters, so that y is taken as exact.
  const band = fit.columns.sigma ? "confidence" : "prediction";
  const answer = await call("v1/solve", { curve: fit.response.curve, y, range, interval: band }, signal);
  const rows = answer.solutions.flatMap(({ y: level, status, roots }) => {
    if (!roots.length)
      return [tableRow(short(level), element("td", { colSpan: 2 }, NO_ROOT[status] ?? "no crossing"))];
    const spread = (ci) => (ci?.every(Number.isFinite) ? (ci[1] - ci[0]) / 4 : null);
    return roots.map(({ x, ci }) => tableRow(short(level), position(x, spread(ci)), interval(ci)));
  });
  const note = element(
    "p",
    { className: "hint" },
    `Searched from ${(range ?? whole).map((end) => position(end)).join(" to ")}, as on the chart.`,
  );
  return [table(["y", "x", `${percent(fit.confidence)} ${band}`], rows), note];
}

function calculator(section, input, output, compute) {
  const lane = new Lane(output, section);
  const work = async (signal) => {
    const values = readList(input.value);
    output.replaceChildren(...(fit && values.length ? await compute(values, signal) : []));
  };
  const update = (delay) => lane.run(delay, work, () => output.replaceChildren());
  onEdit(input, update);
  return update;
}

const updates = [
  calculator(byId("predict"), byId("predict-x"), byId("predictions"), predictions),
  calculator(byId("solve"), byId("solve-y"), byId("solutions"), solutions),
];

export function recalculate(delay = 0) {
  for (const update of updates) update(delay);
}

export function calculateWith(newFit) {
  fit = newFit;
  if (fit) {
    const suggest = (values) => {
      const known = values.filter((value) => value !== null);
      const typed = (value) => (typeof value === "string" ? value : Number(value.toPrecision(4)));
      return `such as ${[1, 2].map((third) => typed(known[Math.floor((known.length * third) / 3)])).join(", ")}`;
    };
    byId("predict-x").placeholder = suggest(fit.columns.x.values);
    byId("solve-y").placeholder = suggest(fit.columns.y.values);
  }
  recalculate();
}
