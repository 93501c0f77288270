// Builds the page from nodes and never from markup, so that no user's text can become HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A table row whose first cell is its heading. A cell is text, or a ready `td`. */
export function tableRow(heading, ...cells) {
  const data = cells.map((cell) => (cell instanceof Node ? cell : element("td", {}, cell)));
  return element("tr", {}, element("th", { scope: "row" }, heading), ...data);
}

export function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function showWarnings(list, warnings = []) {
  list.replaceChildren(...warnings.map(({ message }) => element("li", {}, message)));
}

export function announce(text) {
  byId("announcement").textContent = text;
}

/** Calls `changed` on every edit within `container`, with how long to wait for the next keystroke. */
export function onEdit(container, changed) {
  container.addEventListener("input", (event) => changed(event.inputType ? 300 : 0, event.target));
  container.addEventListener("submit", (event) => event.preventDefault());
}

export async function copyText(text, button) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers withhold the clipboard API from plain HTTP on any host but localhost.
    const holder = element("textarea", { value: text, className: "unseen" });
    button.after(holder);
    holder.select();
    document.execCommand("copy");
    holder.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  announce("Copied.");
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}
