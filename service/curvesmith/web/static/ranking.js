// The table of compared models. Pressing one shows its fit.

import { byId, element, showWarnings, tableRow } from "./dom.js";
import { modelName } from "./model-panel.js";
import { counted, rSquared } from "./notation.js";

export function hideRanking() {
  byId("ranking").hidden = true;
}

/** Marks the button of the model on show, or none. */
export function markShown(pressed = null) {
  for (const button of byId("ranking-rows").querySelectorAll("button"))
    button.ariaPressed = button === pressed;
}

export function showRanking({ ranking, skipped, warnings }, picked) {
  const rows = ranking.map(({ model, weight, delta_aicc: delta, metrics }) => {
    const button = element("button", { type: "button", className: "quiet" }, modelName(model));
    button.onclick = () => {
      picked(model);
      markShown(button);
    };
    const bar = element("span", { className: "share" });
    bar.style.setProperty("--share", `${100 * (weight ?? 0)}%`);
    const share = element("span", {}, weight === null ? "–" : `${(100 * weight).toFixed(1)}%`);
    return tableRow(
      button,
      element("td", {}, bar, share),
      delta?.toFixed(1) ?? "–",
      rSquared(metrics.r_squared),
    );
  });
  byId("ranking-rows").replaceChildren(...rows);
  byId("ranking-summary").textContent =
    `${counted(ranking.length, "model")} ranked by AICc. Pick one to see it.`;
  showWarnings(byId("ranking-warnings"), warnings);

  byId("skipped").hidden = !skipped.length;
  byId("skipped").querySelector("summary").textContent = `${counted(skipped.length, "model")} skipped`;
  const reasons = skipped.map(({ model, reason }) => element("li", {}, `${modelName(model)}: ${reason}`));
  byId("skipped")
    .querySelector("ul")
    .replaceChildren(...reasons);
  byId("ranking").hidden = false;
  byId("ranking-rows").querySelector("button").click();
}
