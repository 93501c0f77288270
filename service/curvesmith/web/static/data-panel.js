// Takes in a table, has the service read it, and lets the user choose its columns.

import { byId, onEdit, showWarnings } from "./dom.js";
import { Lane } from "./lane.js";
import { clipped, counted } from "./notation.js";
import { call } from "./service.js";

const ROLES = ["x", "y", "x_sigma", "sigma"];
const MOST_LINES_LISTED = 12;

const pasted = byId("pasted");
const invitation = pasted.placeholder;
const lane = new Lane(byId("data"), byId("data"));
let file = null;
let columns = [];
let changed;

/** The chosen columns by their role in a request, or null without an x and a y. */
export function chosenColumns() {
  if (!byId("x").value || !byId("y").value) return null;
  const roles = ROLES.filter((role) => byId(role).value !== "");
  return Object.fromEntries(roles.map((role) => [role, columns[byId(role).value]]));
}

/** `listener` learns of each change, and whether x is now another column. */
export function watchData(listener) {
  changed = listener;
  onEdit(pasted, (delay) => {
    if (file) byId("reading-form").reset();
    setSource(null, pasted.value);
    byId("example").value = "";
    readTable(delay);
  });
  onEdit(byId("reading-form"), (delay) => readTable(delay));
  onEdit(byId("columns"), (_, control) => {
    byId("too-few-columns").hidden = chosenColumns() !== null;
    changed(control.id === "x");
  });
  byId("open").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => {
    if (target.files.length) load(target.files[0], "");
    target.value = ""; // so that the same file can be opened again once it is edited
  });
  document.addEventListener("paste", ({ target, clipboardData }) => {
    const text = clipboardData.getData("text/plain");
    if (text.includes("\n") && !target.closest("input, textarea")) load(null, text);
    // How the last table was read says nothing about one that replaces it.
    const replacesAll = pasted.selectionEnd - pasted.selectionStart === pasted.value.length;
    if (target === pasted && replacesAll) byId("reading-form").reset();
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
  pasted.placeholder = file
    ? `Reading the file\n${clipped(file.name, 38)}\n\nPaste here to replace it.`
    : invitation;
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
  readTable(0, { sigma });
}

export function readTable(delay, preset) {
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

function showTable(table, preset) {
  const names = () => JSON.stringify(columns.map(({ name, kind }) => [name, kind]));
  const before = names();
  columns = (table?.columns ?? []).map((column) => ({ ...column, label: labelOf(column) }));
  byId("columns").hidden = !table;
  const size = table && `${counted(table.rows, "row")}, ${counted(columns.length, "column")}`;
  byId("table-summary").textContent = table?.sheet ? `${table.sheet}: ${size}` : size;
  showSkipped(table?.skipped_lines ?? []);
  showWarnings(byId("table-warnings"), table?.warnings);
  const isNew = Boolean(preset) || names() !== before; // editing a few cells keeps the user's choices
  if (isNew) offerColumns(table?.defaults ?? {}, preset);
  byId("too-few-columns").hidden = !table || chosenColumns() !== null;
  changed(isNew);
}

const labelOf = ({ name, unit }) => (unit && !name.includes(unit) ? `${name} (${unit})` : name);

function showSkipped(lines) {
  const more = lines.length > MOST_LINES_LISTED ? ` and ${lines.length - MOST_LINES_LISTED} more` : "";
  const listed = lines.slice(0, MOST_LINES_LISTED).join(", ");
  byId("skipped-lines").hidden = !lines.length;
  byId("skipped-lines").textContent =
    `Not read as data: ${lines.length > 1 ? "lines" : "line"} ${listed}${more}.`;
}

const suits = ({ kind }, role) => kind === "number" || kind === "time" || (kind === "date" && role === "x");

function offerColumns(defaults, preset) {
  const place = (role) => columns.findIndex(({ name }) => name === defaults[role]);
  // A date joined from several columns is not among those listed.
  const x = place("x") < 0 ? columns.findIndex((column) => suits(column, "x")) : place("x");
  const chosen = { x, y: place("y"), ...preset };
  for (const role of ROLES) {
    const option = (column, index) =>
      Object.assign(new Option(clipped(column.label, 60), index), { disabled: !suits(column, role) });
    byId(role).replaceChildren(
      ...(role.endsWith("sigma") ? [new Option("None", "")] : []),
      ...columns.map(option),
    );
    byId(role).value = chosen[role] ?? "";
  }
}
