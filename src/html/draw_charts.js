"use strict";

function drawChart(canvas) {
  const spec = JSON.parse(canvas.dataset.chart);
  const style = getComputedStyle(canvas);
  const color = (name) => style.getPropertyValue("--" + name).trim();
  const brief = (value) => Number(value.toPrecision(4)).toString();
  const grid = { color: color("rule"), borderColor: color("rule") };
  Chart.defaults.color = color("muted");
  Chart.defaults.font.family = style.fontFamily;
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type: "line",
    data: {
      datasets: spec.lines.map((line, index) => ({
        label: line.name,
        data: line.x.map((x, point) => ({ x, y: line.y[point] })),
        borderColor: color("series" + line.color),
        backgroundColor: color("series" + line.color),
        borderWidth: spec.isStacked ? 0 : 1.5,
        pointRadius: line.x.length <= (spec.isStacked ? 1 : 20) ? 3 : 0,
        order: spec.isStacked ? 0 : -index,
        fill: spec.isStacked && (index === 0 ? "origin" : "-1"),
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: spec.isStacked ? "index" : "nearest", axis: "x", intersect: false },
      scales: {
        x: {
          type: "linear",
          bounds: "data",
          grid,
          title: { display: true, text: spec.xTitle },
          afterBuildTicks: (axis) => (axis.ticks = axis.ticks.filter((tick) => tick.value <= axis.max)),
          ticks: { includeBounds: false, maxRotation: 0, maxTicksLimit: 9, precision: 0 },
        },
        y: {
          grid,
          stacked: spec.isStacked,
          beginAtZero: spec.startsAtZero,
          suggestedMax: spec.yMax,
          ticks: { maxTicksLimit: 6 },
        },
      },
      plugins: {
        legend: { display: !spec.hidesLegend, align: "end", reverse: !spec.isStacked, labels: { boxWidth: 10, boxHeight: 10 } },
        tooltip: {
          callbacks: {
            title: ([item]) => `${spec.xTitle}: ${item.parsed.x.toLocaleString()}`,
            label: (item) => `${item.dataset.label}: ${brief(item.raw.y)}`,
          },
        },
      },
    },
  });
}

const drawCharts = () => document.querySelectorAll("canvas[data-chart]").forEach(drawChart);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
drawCharts();
