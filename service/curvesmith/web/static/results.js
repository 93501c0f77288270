// The numbers of a fit: its headline, warnings, coefficients, equation and metrics.

import { announce, byId, copyText, element, showWarnings, tableRow } from "./dom.js";
import { modelName } from "./model-panel.js";
import { counted, interval, measured, number, percent, rSquared, sentenceCase, short } from "./notation.js";

const METRIC_NAMES = {
  n: "Points",
  dof: "Degrees of freedom",
  ss_total: "Total sum of squares",
  ss_residual: "Residual sum of squares",
  ss_explained: "Explained sum of squares",
  standard_error: "Std. error",
  r_squared: "R²",
  adjusted_r_squared: "Adjusted R²",
  r_squared_log: "R² of ln y",
  r: "r",
  rmse: "RMSE",
  mae: "Mean absolute error",
  max_error: "Largest error",
  aic: "AIC",
  aicc: "AICc",
  bic: "BIC",
  chi_squared: "χ²",
  reduced_chi_squared: "Reduced χ²",
};

function metric(name, value, digits) {
  const text =
    name === "n"
      ? value.toLocaleString("en")
      : name.includes("r_squared")
        ? rSquared(value)
        : short(value, digits);
  return element(
    "div",
    {},
    element("dt", {}, METRIC_NAMES[name] ?? sentenceCase(name)),
    element("dd", {}, text),
  );
}

function estimateRows(estimates = [], described) {
  const meanings = new Map(described.map(({ name, meaning }) => [name, meaning]));
  return estimates.map(({ name, value, stderr, ci, fixed }) => {
    const meaning = element("td", { className: "wide-only meaning" }, meanings.get(name) ?? "");
    const row = tableRow(
      name,
      measured(value, stderr),
      fixed ? "fixed" : number(stderr, 3),
      interval(ci),
      meaning,
    );
    row.cells[1].title = value;
    return row;
  });
}

/** Leaves nothing of an earlier fit on the page. */
export function showNoResult(reason) {
  byId("headline").textContent = "No fit";
  byId("form").textContent = reason;
  byId("form").className = "";
  byId("key-metrics").replaceChildren();
  showWarnings(byId("warnings"));
  byId("result").hidden = true;
}

export function showResult({ request, response, entry, confidence }) {
  const { model, metrics, coefficients, derived, equation, warnings } = response;
  byId("headline").textContent = modelName(model);
  // The catalogue's equation is for the default options.
  const isDefault = entry.options.every(
    ({ name }) => name === "parameters" || request.model[name] === undefined,
  );
  byId("form").textContent = model.expression ?? (isDefault ? entry.equation : "");
  byId("form").className = "code";
  const known = Object.keys(metrics).filter((name) => metrics[name] !== null);
  const scatter = known.includes("reduced_chi_squared") ? "reduced_chi_squared" : "rmse";
  byId("key-metrics").replaceChildren(
    ...["r_squared", scatter, "n"].map((name) => metric(name, metrics[name], 3)),
  );
  byId("metrics").replaceChildren(...known.map((name) => metric(name, metrics[name], 6)));
  showWarnings(byId("warnings"), warnings);

  byId("no-coefficients").hidden = coefficients.length > 0;
  byId("coefficients").hidden = !coefficients.length;
  byId("interval-title").textContent = `${percent(confidence)} interval`;
  byId("coefficient-rows").replaceChildren(...estimateRows(coefficients, entry.parameters));
  byId("derived-rows").replaceChildren(...estimateRows(derived ?? [], entry.derived));
  const isExplained = [...byId("coefficients").querySelectorAll("td.meaning")].some(
    (cell) => cell.textContent,
  );
  for (const cell of byId("coefficients").querySelectorAll(".meaning")) cell.hidden = !isExplained;

  byId("equation-box").hidden = !equation;
  byId("equation").textContent = equation;
  byId("copy-equation").onclick = ({ target }) => copyText(equation, target);
  const origin = response.data.x_origin;
  byId("origin").hidden = !origin || !coefficients.length;
  byId("origin").textContent =
    `The coefficients count x ${typeof origin === "string" ? "in days " : ""}from ${origin}.`;
  byId("result").hidden = false;
  announce(
    `${modelName(model)} fitted. R² ${rSquared(metrics.r_squared)}, ${counted(warnings.length, "warning")}.`,
  );
}
