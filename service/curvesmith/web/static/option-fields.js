// A form field for each option of a model, made from the option's JSON Schema in the catalogue.

import { element } from "./dom.js";
import { prose, readList, readValue, sentenceCase, short } from "./notation.js";

const alternatives = (schema) => (schema.anyOf ? schema.anyOf.flatMap(alternatives) : [schema]);

function written(value) {
  if (Array.isArray(value)) return value.map(written).join(", ");
  return typeof value === "number" ? short(value, 4).replaceAll("−", "-") : String(value ?? "");
}

/** The choices of an option that has only a few, otherwise null. */
function choicesOf(forms) {
  const lists = forms.map((form) => {
    if (form.type === "null") return [null];
    if (form.type === "boolean") return [true, false];
    return "const" in form ? [form.const] : form.enum;
  });
  return lists.every(Boolean) ? lists.flat() : null;
}

function choiceName(choice) {
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return sentenceCase(String(choice ?? "none"));
}

/** The field's node, `read()`, which is undefined for the default, and `showChosen(value)` for after a fit. */
export function optionField(option, value) {
  const forms = alternatives(option.schema);
  const choices = choicesOf(forms);
  const isList = forms.some((form) => form.type === "array");
  const id = `option-${option.name}`;
  const initial = value ?? option.default;
  const isDefault = (candidate) => candidate === option.default && !option.required;
  const placeholder = option.required ? "required" : written(option.default);

  const control = choices
    ? element(
        "select",
        { id },
        ...choices.map((choice) => new Option(choiceName(choice), choice, false, choice === initial)),
      )
    : element("input", {
        id,
        placeholder,
        autocomplete: "off",
        value: isDefault(initial) ? "" : [initial].flat().join(", "),
      });
  const label = element("label", { htmlFor: id }, sentenceCase(option.name));
  const hint = element("p", { className: "hint", id: `${id}-hint` }, prose(option.description));
  control.setAttribute("aria-describedby", hint.id);
  const node = element("div", { className: "field" }, label, control, hint);
  node.dataset.pointer = `/model/${option.name}`;

  return {
    node,
    read() {
      if (!choices && !control.value.trim()) return undefined;
      const entered = choices
        ? choices[control.selectedIndex]
        : (isList ? readList : readValue)(control.value);
      return isDefault(entered) ? undefined : entered;
    },
    showChosen(chosen) {
      const text = written(chosen);
      if (!choices && !option.required) {
        control.placeholder = !text || text === placeholder || control.value ? placeholder : `auto: ${text}`;
      }
    },
  };
}
