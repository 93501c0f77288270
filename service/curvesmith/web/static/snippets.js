// A request as a curl command or a Python script. An API key is read from the environment, never written.

const LONGEST_SHOWN = 500; // values of an array on the screen; a copy is always whole
const PREVIEW_VALUES = 6;

function literal(value, words, isPreview) {
  const inner = (item) => literal(item, words, isPreview);
  if (Array.isArray(value)) {
    const isCut = isPreview && value.length > LONGEST_SHOWN;
    const items = (isCut ? value.slice(0, PREVIEW_VALUES) : value).map(inner);
    return `[${items.join(", ")}${isCut ? `, … ${value.length - PREVIEW_VALUES} more` : ""}]`;
  }
  if (typeof value === "object" && value !== null) return `{${members(value, words, isPreview).join(", ")}}`;
  // JSON's strings and numbers mean the same in Python.
  const text = JSON.stringify(value);
  return words.get(text) ?? text;
}

function members(object, words, isPreview) {
  const given = Object.entries(object).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${JSON.stringify(name)}: ${literal(value, words, isPreview)}`);
}

/** The body is a quoted here-document: the shell expands nothing in it, and its size has no limit. */
function curl(url, request, needsKey, isPreview) {
  return [
    `curl '${url.replaceAll("'", "%27")}' \\`,
    ...(needsKey ? ['  -H "Authorization: Bearer $CURVESMITH_API_KEY" \\'] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'JSON'",
    `{\n  ${members(request, new Map(), isPreview).join(",\n  ")}\n}`,
    "JSON\n",
  ].join("\n");
}

function python(url, request, needsKey, isPreview) {
  const words = new Map([
    ["null", "None"],
    ["true", "True"],
    ["false", "False"],
  ]);
  return [
    ...(needsKey ? ["import os\n"] : []),
    "import httpx\n",
    `request = {\n    ${members(request, words, isPreview).join(",\n    ")},\n}`,
    ...(needsKey ? ['headers = {"Authorization": "Bearer " + os.environ["CURVESMITH_API_KEY"]}'] : []),
    `response = httpx.post(${JSON.stringify(url)}, json=request,${needsKey ? " headers=headers," : ""} timeout=90)`,
    "print(response.json())\n",
  ].join("\n");
}

export const SNIPPETS = { curl, python };
