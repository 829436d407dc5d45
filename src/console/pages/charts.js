import { h } from "./elements.js";

const colors = 7;

// Each line is { name, x, y }. draw_charts.js, which the profiler's report uses too, draws it once it is on the page.
export function chart(title, xTitle, lines, startsAtZero = false) {
  const spec = {
    xTitle,
    startsAtZero,
    isStacked: false,
    hidesLegend: lines[0]?.name === title,
    lines: lines.map((line, index) => ({ color: index % colors, ...line })),
  };
  const canvas = h("canvas", { role: "img", "aria-label": title, "data-chart": JSON.stringify(spec) });
  return h("figure", { class: "card" }, h("figcaption", null, title), h("div", null, canvas));
}

export const charts = (figures) => h("div", { class: "charts" }, figures);

// One line for each [name, key] of `series`.
export const linesOf = (points, xOf, series) =>
  series.map(([name, key]) => ({ name, x: points.map(xOf), y: points.map((point) => point[key]) }));

new MutationObserver(() => {
  for (const drawn of Object.values(Chart.instances)) {
    if (!drawn.canvas.isConnected) drawn.destroy();
  }
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    if (!Chart.getChart(canvas)) drawChart(canvas);
  }
}).observe(document.body, { childList: true, subtree: true });
