"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = (nth) => colour(`series-${nth % 5}`);
const short = (label) => (label.length > 22 ? `${label.slice(0, 21)}…` : label);

// A chart draws floats, but its tooltip shows the value as the table has it.
function ofSample({ sample, stacked }) {
  const datasets = sample.columns.slice(1).map((label, nth) => ({
    label,
    data: sample.rows.map((row) => (row[nth + 1] === null ? null : Number(row[nth + 1]))),
    backgroundColor: seriesColour(nth),
    borderColor: seriesColour(nth),
  }));
  const labels = sample.rows.map((row) => row[0] ?? "null");
  const callbacks = {
    title: ([item]) => labels[item.dataIndex],
    label: (item) => `${item.dataset.label}: ${sample.rows[item.dataIndex][item.datasetIndex + 1]}`,
  };
  const plugins = { legend: { display: datasets.length > 1 }, tooltip: { callbacks } };
  return { data: { labels: labels.map(short), datasets }, options: { plugins, scales: { x: { stacked }, y: { stacked } } } };
}

const charts = {
  bar(drawing) {
    const chart = ofSample(drawing);
    chart.options.indexAxis = "y";
    Object.assign(chart.options.scales.y, { grid: { display: false }, ticks: { autoSkip: false } });
    chart.options.scales.x.title = { display: chart.data.datasets.length === 1, text: chart.data.datasets[0].label };
    return { type: "bar", ...chart };
  },

  line(drawing) {
    const chart = ofSample(drawing);
    const { positions } = drawing;
    chart.options.elements = { point: { radius: drawing.sample.rows.length > 60 ? 0 : 3 }, line: { borderWidth: 2 } };
    chart.options.interaction = { mode: "index", intersect: false };
    chart.options.scales.y.title = { display: chart.data.datasets.length === 1, text: chart.data.datasets[0].label };
    if (positions) {
      const day = 86_400_000;
      const span = positions.at(-1) - positions[0];
      const inDays = span > 5 * day || positions.every((time) => time % day === 0);
      const asTime = (time) => new Date(time).toISOString().slice(0, inDays ? 10 : 16).replace("T", " ");
      const stepSize = inDays ? Math.max(1, Math.ceil(span / day / 6)) * day : undefined;
      const ticks = drawing.is_over_time ? { callback: asTime, stepSize, maxRotation: 0, autoSkipPadding: 16, includeBounds: false } : {};
      chart.data.labels = positions;
      chart.options.scales.x = { type: "linear", min: positions[0], max: positions.at(-1), ticks };
    }
    return { type: "line", ...chart };
  },

  scores({ bins, cutoff }) {
    const width = 1 / bins[0].length;
    const datasets = ["records merged", "pairs left apart"].map((label, nth) => ({
      label,
      data: bins[nth].map((count, bin) => ({ x: (bin + 0.5) * width, y: count || null })),
      backgroundColor: seriesColour(nth),
    }));
    const cutoffLine = {
      id: "cutoff",
      afterDraw({ ctx, chartArea, scales }) {
        ctx.fillStyle = colour("text");
        ctx.fillRect(scales.x.getPixelForValue(cutoff) - 1, chartArea.top, 2, chartArea.height);
      },
    };
    const callback = (count) => (count >= 1 && Number.isInteger(Math.log10(count)) ? count.toLocaleString("en") : null);
    const title = ([{ parsed }]) => `${(parsed.x - width / 2).toFixed(2)} to ${(parsed.x + width / 2).toFixed(2)}`;
    const scales = {
      x: { type: "linear", min: 0, max: 1, offset: false, stacked: true, grid: { offset: false } },
      y: { type: "logarithmic", min: 0.5, ticks: { callback, autoSkip: false } },
    };
    return { type: "bar", data: { datasets }, options: { scales, plugins: { tooltip: { callbacks: { title } } } }, plugins: [cutoffLine] };
  },
};

function drawAll() {
  Object.assign(Chart.defaults, { color: colour("muted"), borderColor: colour("line"), animation: false, maintainAspectRatio: false });
  for (const plot of document.querySelectorAll(".plot")) {
    const canvas = plot.querySelector("canvas");
    if (plot.dataset.bars > 7) plot.style.height = `${4 + 1.6 * plot.dataset.bars}rem`;
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, charts[plot.dataset.kind](JSON.parse(plot.querySelector("script").textContent)));
  }
}

function enableReview(review) {
  const save = review.querySelector(".save");
  const pressed = () => [...review.querySelectorAll('[aria-pressed="true"]')];
  for (const button of review.querySelectorAll("[aria-pressed]")) {
    button.addEventListener("click", () => {
      const wasPressed = button.getAttribute("aria-pressed") === "true";
      for (const other of button.parentElement.querySelectorAll("button")) {
        other.setAttribute("aria-pressed", other === button && !wasPressed);
      }
      const count = pressed().length;
      save.disabled = count === 0;
      save.textContent = count === 1 ? "Save 1 decision" : `Save ${count || ""} decisions`;
    });
  }
  save.addEventListener("click", () => {
    const rows = pressed().map((button) => [button.value, ...JSON.parse(button.closest(".pair").dataset.records)]);
    const line = (cells) => `${cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",")}\n`;
    const lines = [["decision", "source_a", "id_a", "source_b", "id_b"], ...rows].map(line);
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: `decisions-${review.dataset.stamp}.csv` }).click();
  });
}

document.querySelectorAll(".review").forEach(enableReview);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
