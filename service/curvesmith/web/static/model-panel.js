// The choice of model, its options and the options of the fit. The service's catalogue describes them all.

import { clearConstraints, constraints, offerConstraints } from "./constraints.js";
import { byId, element, onEdit } from "./dom.js";
import { prose, readList, readValue, sentenceCase, titleCase } from "./notation.js";
import { optionField } from "./option-fields.js";

const OWN_CONTROLS = ["expression", "parameters"];

const picker = byId("model-type");
const formula = byId("formula");
const catalogue = new Map();
let fields = new Map();
let lastFormula = "";

export const catalogueEntry = (type) => catalogue.get(type);

export function offerModels(models) {
  for (const entry of models) catalogue.set(entry.type, entry);
  const groups = [...Map.groupBy(models, ({ family }) => family)].map(([family, entries]) =>
    element(
      "optgroup",
      { label: sentenceCase(family) },
      ...entries.map(({ type }) => new Option(titleCase(type), type)),
    ),
  );
  picker.replaceChildren(...groups);
  setModel({ type: "linear" });
}

/** `listener(delay, aboutModel)` learns of each edit, to the model or to the options of the fit. */
export function watchModel(listener) {
  onEdit(byId("model"), (delay, control) => {
    if (!catalogue.size) return;
    if (control === picker) setModel({ type: picker.value, expression: lastFormula });
    if (control === formula) {
      lastFormula = formula.value;
      if (picker.value !== "formula") setModel({ type: "formula", expression: formula.value });
    }
    listener(delay, !control.closest("#fit-options"));
  });
}

export function setModel(model) {
  const entry = catalogue.get(model.type);
  picker.value = model.type;
  if (model.type === "formula") lastFormula = model.expression;
  const text = model.type === "formula" ? lastFormula : "";
  if (formula.value !== text) formula.value = text;
  byId("model-summary").textContent = prose(entry.summary);

  const options = entry.options.filter(({ name }) => !OWN_CONTROLS.includes(name));
  fields = new Map(options.map((option) => [option.name, optionField(option, model[option.name])]));
  byId("model-options").replaceChildren(...[...fields.values()].map(({ node }) => node));
  byId("constraints").hidden = !entry.options.some(({ name }) => name === "parameters");
  clearConstraints();
  offerConstraints(entry.parameters.map(({ name }) => name).filter((name) => /^\w+$/.test(name)));
}

/** The request's `model`, or null while there is none to send. */
export function chosenModel() {
  if (!catalogue.size || (picker.value === "formula" && !formula.value.trim())) return null;
  return {
    type: picker.value,
    expression: picker.value === "formula" ? formula.value : undefined,
    ...Object.fromEntries([...fields].map(([name, field]) => [name, field.read()])),
    parameters: constraints(),
  };
}

export function fitOptions() {
  const filled = [...byId("fit-options").elements].filter((control) => control.value.trim());
  const read = ({ dataset, value }) => ("list" in dataset ? readList(value) : readValue(value));
  return Object.fromEntries(filled.map((control) => [control.name, read(control)]));
}

/** Shows what the fit chose for each "auto", and which parameters it has. */
export function showChosen({ model, coefficients }) {
  for (const [name, field] of fields) field.showChosen(model[name]);
  offerConstraints(coefficients.map(({ name }) => name));
}

export function modelName(model) {
  const size = ["degree", "count", "segments", "order"].find((name) => typeof model[name] === "number");
  return titleCase(model.type) + (size ? `, ${size} ${model[size]}` : "");
}
