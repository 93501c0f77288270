// Maps values to chart coordinates and chooses the ticks. uPlot's own number scales give up on very
// small or very large units, so it is only ever shown 0 to 1, or milliseconds for dates.

import { number, short } from "./notation.js";

const FAR = 50; // chart lengths; as good as infinitely far, and safe for the canvas
const same = (value) => value;

/** An x as a number. A date-time without an offset is UTC, as it is for the service. */
export function numeric(x) {
  if (typeof x !== "string") return x ?? NaN;
  return Date.parse(/T[\d:.]+$/.test(x) ? `${x}Z` : x);
}

/** The least and greatest of the values that an axis can show, or null. */
export function extent(values, log = false) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value) || (log && value <= 0)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low <= high ? [low, high] : null;
}

function linearTicks(low, high, count) {
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= 0.8 * rough);
  const first = Math.ceil(low / step);
  const values = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
  const digits = Math.max(1, Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1);
  return values.map((value) => [value, short(value, Math.min(digits, 16))]);
}

function logTicks(low, high, count) {
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 1) return linearTicks(low, high, count);
  const factors = decades * 3 <= count ? [1, 2, 5] : [1];
  const stride = Math.ceil(decades / count);
  const values = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    if (power % stride === 0) values.push(...factors.map((factor) => Number(`${factor}e${power}`)));
  }
  return values.filter((value) => value >= low && value <= high).map((value) => [value, number(value, 1)]);
}

/** A scale over `range`, widened by the share `margin` at each end. */
export function numberScale(range, { log = false, margin = 0 } = {}) {
  const forward = log ? (value) => Math.log10(Math.max(value, 0)) : same;
  const back = log ? (power) => 10 ** power : same;
  const [least, greatest] = (range ?? [1, 10]).map(forward);
  const size = Math.max(-least, greatest);
  const extra = greatest - least > 1e-13 * size ? margin * (greatest - least) : size / 10 || 1;
  const [start, span] = [least - extra, greatest - least + 2 * extra];
  const place = (value) => Math.max(-FAR, Math.min(FAR, (forward(value) - start) / span));
  const valueAt = (share) => back(start + share * span);
  const ticks = (count) => (log ? logTicks : linearTicks)(valueAt(0), valueAt(1), count);
  return { limits: [0, 1], place, valueAt, ticks, toCaller: same };
}

export function dateScale([low, high], { margin }) {
  const extra = high > low ? margin * (high - low) : 1000;
  const toCaller = (time) => new Date(time).toISOString();
  return { limits: [low - extra, high + extra], place: same, valueAt: same, toCaller, isTime: true };
}
