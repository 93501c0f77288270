// The table of each parameter's bounds, fixed value and start.

import { byId, element, tableRow } from "./dom.js";
import { readValue } from "./notation.js";

const LIMITS = ["min", "max", "fixed", "start"];
const rows = new Map(); // by parameter

function entered(row) {
  const filled = [...row.querySelectorAll("input")].filter((input) => input.value.trim());
  return filled.map((input) => [input.name, readValue(input.value)]);
}

/** The request's `parameters`, or undefined when nothing is entered. */
export function constraints() {
  const entries = [...rows].filter(([, row]) => entered(row).length);
  if (!entries.length) return undefined;
  return Object.fromEntries(entries.map(([name, row]) => [name, Object.fromEntries(entered(row))]));
}

export function clearConstraints() {
  rows.clear();
  byId("constraint-rows").replaceChildren();
}

/** Offers a row for each name. Rows that stay are not rebuilt, since one may be in use. */
export function offerConstraints(names) {
  for (const [name, row] of rows) {
    if (names.includes(name) || entered(row).length) continue;
    row.remove();
    rows.delete(name);
  }
  for (const name of names.filter((candidate) => !rows.has(candidate))) {
    const input = (limit) =>
      element("input", { name: limit, placeholder: " ", ariaLabel: `${name} ${limit}`, autocomplete: "off" });
    rows.set(name, tableRow(name, ...LIMITS.map((limit) => element("td", {}, input(limit)))));
    byId("constraint-rows").append(rows.get(name));
  }
}
