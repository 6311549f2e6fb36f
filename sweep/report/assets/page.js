"use strict";

const PRINTED_WIDTH = 680;

async function unpack(figure) {
  const bytes = Uint8Array.from(atob(figure.querySelector("script").textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Plotly slows with every trace that it holds, hidden or not, so it gets only the ticked configurations' curves.
function chosenTraces(figure, data) {
  if (figure.dataset.name !== "curves") return data;
  const boxes = figure.closest(".part").querySelectorAll(".tick input:checked");
  const keys = new Set([...boxes].map((box) => box.closest("tr").dataset.key));
  return data.filter((trace) => keys.has(trace.legendgroup)).map((trace) => ({ ...trace, visible: true }));
}

const unpacked = new Map();

async function draw(figure) {
  if (!unpacked.has(figure)) unpacked.set(figure, unpack(figure));
  const { data, layout } = await unpacked.get(figure);
  const plot = figure.querySelector(".plot");
  await Plotly.react(plot, chosenTraces(figure, data), layout, {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: figure.dataset.name },
  });
  plot.style.setProperty("--print-zoom", Math.min(1, PRINTED_WIDTH / plot.clientWidth));
}

// A figure is drawn when it comes near the screen. The rest follow one by one, so that a printed page has them all.
const figures = [...document.querySelectorAll("figure[data-name]")];
const nearby = new IntersectionObserver(
  (entries) => entries.filter((e) => e.isIntersecting && !unpacked.has(e.target)).forEach((e) => draw(e.target)),
  { rootMargin: "400px" },
);
figures.forEach((figure) => nearby.observe(figure));

async function drawTheRest() {
  for (const figure of figures) {
    await new Promise((resolve) => setTimeout(resolve, 100));
    if (!unpacked.has(figure)) await draw(figure);
  }
}
if (figures.length <= 100) drawTheRest();

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => {
    const { dataset, textContent: text } = row.cells[heading.cellIndex];
    // Numbers, then text, then blanks, whichever way the column is sorted.
    const kind = "value" in dataset ? 0 : text && text !== "–" ? 1 : 2;
    return { row, kind, text, value: Number(dataset.value) };
  });
  const collator = new Intl.Collator("en", { numeric: true });
  rows.sort((a, b) => a.kind - b.kind || sign * (a.kind ? collator.compare(a.text, b.text) : a.value - b.value));
  body.append(...rows.map(({ row }) => row));
}

function showTab(button) {
  for (const other of button.parentElement.querySelectorAll("button")) other.ariaPressed = other === button;
  for (const cell of button.closest(".part").querySelectorAll("[data-tab]")) {
    cell.hidden = cell.dataset.tab !== button.textContent;
  }
}

for (const button of document.querySelectorAll(".tabs button")) button.addEventListener("click", () => showTab(button));

for (const table of document.querySelectorAll("table.ranking")) {
  table.tHead.addEventListener("click", ({ target }) => {
    if (target.closest("th")?.querySelector("button")) sortBy(target.closest("th"));
  });
  table.addEventListener("change", () => draw(table.closest(".part").querySelector('[data-name="curves"]')));
}
