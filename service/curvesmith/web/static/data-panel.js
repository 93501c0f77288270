// Takes in a table, has the service read it, and lets the user choose its columns.

import { byId, onEdit } from "./dom.js";
import { Lane } from "./lane.js";
import { clipped, counted } from "./notation.js";
import { call } from "./service.js";

const ROLES = ["x", "y", "x_sigma", "sigma"];
const ISO_DATE = /^\d{4}-\d\d(-\d\d(T[\d:.+Z-]+)?)?$/;

const pasted = byId("pasted");
const invitation = pasted.placeholder;
const lane = new Lane(byId("data"), byId("data"));
let file = null;
let columns = [];
let changed;

/** The chosen columns by their role in a request, or null when there is no table. */
export function chosenColumns() {
  if (!columns.length) return null;
  const roles = ROLES.filter((role) => byId(role).value !== "");
  return Object.fromEntries(roles.map((role) => [role, columns[byId(role).value]]));
}

/** `listener` learns of each change, and whether x is now another column. */
export function watchData(listener) {
  changed = listener;
  onEdit(pasted, (delay) => {
    setSource(null, pasted.value);
    byId("example").value = "";
    readTable(delay);
  });
  onEdit(byId("reading-form"), (delay) => readTable(delay));
  onEdit(byId("columns"), (_, control) => changed(control.id === "x"));
  byId("open").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => {
    if (target.files.length) load(target.files[0], "");
    target.value = ""; // so that the same file can be opened again once it is edited
  });
  document.addEventListener("paste", ({ target, clipboardData }) => {
    const text = clipboardData.getData("text/plain");
    if (text.includes("\n") && !target.closest("input, textarea")) load(null, text);
  });
  watchDrops();
}

function watchDrops() {
  const during = (name, showing, then = () => {}) =>
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", showing);
      then(event.dataTransfer);
    });
  during("dragover", true);
  during("dragleave", false);
  during("drop", false, ({ files }) => load(files[0], ""));
}

function setSource(newFile, text) {
  file = newFile;
  if (pasted.value !== text) pasted.value = text;
  pasted.placeholder = file ? `Reading from ${file.name}\nPaste here to replace it.` : invitation;
  if (!file) byId("sheet").value = "";
  byId("sheet").disabled = !file;
}

function load(newFile, text) {
  byId("reading-form").reset();
  byId("example").value = "";
  setSource(newFile, text);
  readTable(0);
}

export function loadExample({ text, sigma }) {
  byId("reading-form").reset();
  setSource(null, text);
  columns = [];
  readTable(0, { sigma });
}

export function readTable(delay, preset = {}) {
  const empty = !file && !pasted.value.trim();
  const work = async (signal) => {
    const form = new FormData();
    form.append("file", file ?? new File([pasted.value], "pasted.txt"));
    for (const [name, value] of new FormData(byId("reading-form"))) if (value) form.append(name, value);
    byId("reading").hidden = empty;
    showTable(empty ? null : await call("v1/table", form, signal), preset);
  };
  lane.run(delay, work, () => showTable(null));
}

function kindOf({ values }) {
  const first = values.find((value) => value !== null);
  return typeof first === "number" ? "numbers" : ISO_DATE.test(first) ? "dates" : "text";
}

function showTable(table, preset = {}) {
  const names = () => JSON.stringify(columns.map(({ name, kind }) => [name, kind]));
  const before = names();
  columns = (table?.columns ?? []).map((column) => ({ ...column, kind: kindOf(column) }));
  byId("columns").hidden = !table;
  byId("table-summary").textContent = table ? `${counted(table.rows, "row")}, ${counted(columns.length, "column")}` : "";
  showNotes(table);
  const isNew = names() !== before; // editing a few cells keeps the user's choices
  if (isNew) offerColumns(preset);
  changed(isNew);
}

function showNotes(table) {
  const lines = table?.skipped_lines ?? [];
  const skipped = `Not read as data: ${lines.length > 1 ? "lines" : "line"} ${lines.slice(0, 12).join(", ")}`;
  const notes = (table?.warnings ?? []).map(({ message }) => message);
  if (lines.length) notes.unshift(lines.length > 12 ? `${skipped} and ${lines.length - 12} more.` : `${skipped}.`);
  byId("table-notes").hidden = !notes.length;
  byId("table-notes").textContent = notes.join(" ");
}

function offerColumns(preset) {
  const x = columns.findIndex(({ kind }) => kind !== "text");
  const y = columns.findIndex(({ kind }, index) => kind === "numbers" && index !== x);
  const chosen = { x, y, ...preset };
  for (const role of ROLES) {
    const options = columns.map(({ name, kind }, index) => {
      const usable = kind === "numbers" || (kind === "dates" && role === "x");
      return Object.assign(new Option(clipped(name, 60), index), { disabled: !usable });
    });
    byId(role).replaceChildren(...(role.endsWith("sigma") ? [new Option("None", "")] : []), ...options);
    byId(role).value = chosen[role] ?? "";
  }
}
