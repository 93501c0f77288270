// What leaves the page: the plot, the result, the fitted values and the request as code.

import { byId, copyText, element } from "./dom.js";
import { Lane } from "./lane.js";
import { clipped } from "./notation.js";
import { address, call, hasKey } from "./service.js";
import { SNIPPETS } from "./snippets.js";
import { askedRange, isOn } from "./view.js";

const LONGEST_LABEL = 200;

let fit = null;

/** A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text. */
function heading(name) {
  const text = /^\s*[=+\-@]|^[\t\r]/.test(name) ? `'${name}` : name;
  return `"${text.replaceAll('"', '""')}"`;
}

async function fittedValues(signal) {
  const { columns, request, response } = fit;
  const fitted = (await call("v1/fit", request, signal)).predictions.y;
  const rows = request.x.map((x, row) => [x, request.y[row], fitted[row], response.residuals[row]].join(","));
  const head = [columns.x.label, columns.y.label, "fit", "residual"].map(heading).join(",");
  // Without the byte order mark, Excel reads the names as Windows text.
  return new Blob(["\ufeff", [head, ...rows, ""].join("\r\n")], { type: "text/csv" });
}

/** The service draws what is on the screen. */
function picture(format, signal) {
  const plot = {
    format,
    x_label: clipped(fit.columns.x.label, LONGEST_LABEL),
    y_label: clipped(fit.columns.y.label, LONGEST_LABEL),
    log_x: isOn("log_x"),
    log_y: isOn("log_y"),
    x_range: askedRange(),
    layers: ["data", "fit", "residuals", ...(isOn("bands") ? ["confidence", "prediction"] : [])],
  };
  return call("v1/plot", { ...fit.request, plot }, signal);
}

const DOWNLOADS = {
  svg: (signal) => picture("svg", signal),
  png: (signal) => picture("png", signal),
  json: () => new Blob([JSON.stringify(fit.response, null, 2)], { type: "application/json" }),
  csv: fittedValues,
};

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function snippet(isPreview) {
  const language = byId("language").querySelector(":checked").value;
  return SNIPPETS[language](address("v1/fit"), fit.request, hasKey(), isPreview);
}

function showSnippet() {
  byId("request").textContent = snippet(true);
}

export function watchExports() {
  for (const button of byId("export").querySelectorAll("[data-download]")) {
    const kind = button.dataset.download;
    const lane = new Lane(button, byId("export"));
    const work = async (signal) => save(await DOWNLOADS[kind](signal), `fit.${kind}`);
    button.addEventListener("click", () => lane.run(0, work));
  }
  byId("language").addEventListener("change", showSnippet);
  byId("copy-request").addEventListener("click", ({ target }) => copyText(snippet(false), target));
}

export function offerExports(newFit) {
  fit = newFit;
  showSnippet();
}
