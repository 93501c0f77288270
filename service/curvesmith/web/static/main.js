// Joins the panels: any change to the data or the model asks the service for a new fit.

import { calculateWith, recalculate } from "./calculator.js";
import { chosenColumns, loadExample, readTable, watchData } from "./data-panel.js";
import { byId } from "./dom.js";
import { offerExamples } from "./examples.js";
import { offerExports, watchExports } from "./exports.js";
import { refreshFigure, showFigure, watchFigure } from "./figure.js";
import { Lane } from "./lane.js";
import {
  catalogueEntry,
  chosenModel,
  fitOptions,
  offerModels,
  setModel,
  showChosen,
  watchModel,
} from "./model-panel.js";
import { hideRanking, markShown, showRanking } from "./ranking.js";
import { showNoResult, showResult } from "./results.js";
import { call, useKey } from "./service.js";
import { resetRange, resetView, watchView } from "./view.js";

const starting = new Lane(byId("model"), byId("model"));
const fitting = new Lane(byId("output"), byId("data"), byId("model"));
const comparing = new Lane(byId("find-best"), byId("data"), byId("model"));
let revealNextFit = false; // on a phone, the figure is far below the button that was pressed

function requestFor(columns) {
  const values = Object.entries(columns).map(([role, column]) => [role, column.values]);
  return { ...Object.fromEntries(values), ...fitOptions() };
}

function showDataAlone(columns, reason) {
  showNoResult(reason);
  calculateWith(null);
  byId("welcome").hidden = Boolean(columns);
  byId("figure").hidden = !columns;
  if (columns) showFigure(columns, null);
}

function showFit(fit) {
  byId("welcome").hidden = true;
  byId("figure").hidden = false;
  showChosen(fit.response);
  showResult(fit);
  showFigure(fit.columns, fit);
  calculateWith(fit);
  offerExports(fit);
  if (revealNextFit) byId("figure").scrollIntoView({ block: "nearest" });
  revealNextFit = false;
}

function refit(delay) {
  comparing.reset();
  const [columns, model] = [chosenColumns(), chosenModel()];
  byId("find-best").disabled = !columns;
  const work = async (signal) => {
    if (!columns || !model) return showDataAlone(columns, "Type a formula, or pick a model.");
    const request = { ...requestFor(columns), model };
    const response = await call(
      "v1/fit",
      { ...request, predict: false, include: ["residuals", "curve"] },
      signal,
    );
    showFit({
      columns,
      request,
      response,
      entry: catalogueEntry(model.type),
      confidence: request.confidence ?? 0.95,
    });
  };
  fitting.run(delay, work, (problem) => showDataAlone(columns, (problem.errors[0] ?? problem).detail));
}

function findBest() {
  comparing.run(0, async (signal) => {
    const comparison = await call("v1/compare", { ...requestFor(chosenColumns()), predict: false }, signal);
    revealNextFit = true;
    showRanking(comparison, (model) => {
      setModel(model);
      refit(0);
    });
  });
}

function start() {
  starting.run(0, async (signal) => {
    const { models } = await call("v1/models", null, signal);
    byId("key-form").hidden = true;
    if (!byId("model-type").length) offerModels(models);
    byId("example").disabled = byId("gallery").inert = false;
    readTable(0);
  });
}

watchData((isNewX) => {
  if (isNewX) {
    resetRange();
    byId("fit_range").value = "";
  }
  hideRanking();
  refit(0);
});
watchModel((delay, aboutModel) => {
  if (aboutModel) markShown();
  else hideRanking();
  refit(delay);
});
offerExamples((example) => {
  comparing.reset();
  fitting.reset();
  byId("fit-options").reset();
  resetView(example.view);
  setModel(example.model);
  revealNextFit = true;
  loadExample(example);
});
watchView((delay) => {
  refreshFigure(delay);
  recalculate(delay);
});
watchFigure();
watchExports();
byId("find-best").addEventListener("click", findBest);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  start();
});
start();
