// The controls under the chart: the range of x to show, log axes and bands.

import { byId, onEdit } from "./dom.js";
import { readValue } from "./notation.js";
import { extent, numeric } from "./scales.js";
import { Problem } from "./service.js";

const DAY = 86_400_000;

const controls = byId("view").elements;
const ends = [controls.from, controls.to];
let changed;

/** `listener(delay)` learns of each change. */
export function watchView(listener) {
  changed = listener;
  const showAll = () => {
    resetRange();
    changed(0);
  };
  onEdit(byId("view"), changed);
  byId("view-all").addEventListener("click", showAll);
  for (const id of ["chart", "residual-chart"]) byId(id).addEventListener("dblclick", showAll);
}

export const isOn = (name) => controls[name].checked && !controls[name].disabled;

export function allow(switches) {
  for (const [name, allowed] of Object.entries(switches)) controls[name].disabled = !allowed;
}

export function resetView({ log_x = false } = {}) {
  byId("view").reset();
  controls.log_x.checked = log_x;
}

export function resetRange() {
  for (const end of ends) end.value = "";
}

/** The ends of a range as a person would type them: to a thousandth of its width or so. */
function typed(range, isDates) {
  const width = range[1] - range[0];
  return range.map((x) => {
    if (isDates) return new Date(x).toISOString().slice(0, width > 20 * DAY ? 10 : width > 20_000 ? 19 : 23);
    const digits = 4 + Math.max(0, Math.ceil(Math.log10(Math.abs(x) / width)) || 0);
    return String(Number(x.toPrecision(Math.min(17, digits))));
  });
}

export function zoomTo(range, isDates) {
  [controls.from.value, controls.to.value] = typed(range, isDates);
  changed(0);
}

/** The range of x that the user asked to see, with null for an open end; undefined for all the data. */
export function askedRange() {
  const asked = ends.map(({ value }) => (value.trim() ? readValue(value) : null));
  return asked.some((end) => end !== null) ? asked : undefined;
}

/** The range to draw, as numbers. The data's own ends show in the fields that are empty. */
export function visibleRange(x, isDates) {
  const whole = extent(x, isOn("log_x"));
  if (!whole) throw new Problem({ detail: "No x is above 0, so a log axis would show nothing." });
  [controls.from.placeholder, controls.to.placeholder] = typed(whole, isDates);
  const asked = askedRange();
  byId("view-all").hidden = !asked;
  if (!asked) return whole;
  const [low, high] = asked.map((end, index) => {
    if (end === null) return whole[index];
    return (typeof end === "string") === isDates ? numeric(end) : NaN;
  });
  if (low < high && (low > 0 || !isOn("log_x"))) return [low, high];
  const kind = isDates ? "dates such as 2024-03-01" : isOn("log_x") ? "numbers above 0" : "numbers";
  throw new Problem({ detail: `The range to show needs two ${kind}, the lower one first.` });
}
