// Calls to the service. Addresses are relative, so the page also works under a proxy's path prefix.

/** An RFC 9457 problem document, as an exception. */
export class Problem extends Error {
  constructor({ code, detail, errors = [], position }) {
    super(detail);
    Object.assign(this, { code, detail, errors, position });
  }
}

let key = sessionStorage.getItem("curvesmith-key");

export const hasKey = () => key !== null;

export function useKey(text) {
  key = text;
  sessionStorage.setItem("curvesmith-key", key);
}

export const address = (path) => new URL(path, document.baseURI).href;

/** GET without a body, otherwise POST. Resolves to the parsed JSON, or to a Blob for a picture. */
export async function call(path, body, signal) {
  const headers = hasKey() ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, content;
  try {
    response = await fetch(address(path), { method: body ? "POST" : "GET", headers, body, signal });
    content = await (response.headers.get("Content-Type")?.includes("json")
      ? response.json()
      : response.blob());
  } catch {
    signal?.throwIfAborted();
    throw new Problem({ detail: "The service did not answer. Check that it is running, then try again." });
  }
  signal?.throwIfAborted();
  if (response.ok) return content;
  throw new Problem(
    content.detail ? content : { detail: `The server answered ${response.status}; try again.` },
  );
}
