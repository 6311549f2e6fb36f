// Draws each figure when it comes near the screen, in the page's light or dark colours.

const PRINTED_WIDTH = 680;
const INK = "#24292f";
const GREY = "#8c959f";
const DARK = {
  white: "#0d1117",
  [INK]: "#e6edf3",
  "#e8ebef": "#262c36",
  "#d0d7de": "#3d444d",
  "#57606a": "#9198a1",
  "#0072B2": "#2f9be0",
  "#332288": "#9484f0",
  "#882255": "#e05a8c",
};

const plotlyLoaded = new Promise((resolve) => {
  if (LIVE) return window.Plotly ? resolve() : byId("plotly").addEventListener("load", resolve);
  unpack(byId("plotly"))
    .text()
    .then((text) => resolve(document.head.append(make("script", { text }))));
});

const isDark = () => document.documentElement.dataset.theme === "dark";
const themed = (colour) => (isDark() && DARK[colour]) || colour;

// Figures are described in light colours. The numbers on a heat map keep theirs, as its cells do.
function inTheme(value, key = "") {
  if (typeof value === "string") return key.endsWith("color") ? themed(value) : value;
  if (Array.isArray(value)) return /^(data|shapes|annotations|color)$/.test(key) ? value.map((v) => inTheme(v, key)) : value;
  if (!value || typeof value !== "object" || key === "textfont") return value;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inTheme(each, name)]));
}

// Plotly reads tags and entities in any text, and TeX between dollar signs.
const plain = (text) => text.replace(/[&<>$%]/g, (char) => `&#${char.charCodeAt(0)};`);

// By a figure's name: a function from its element and its packed figure to what is drawn. It returns null for no change.
const designers = {};
const near = new Set();
const shown = new WeakMap(); // the packed text that each figure was last drawn from
const outdated = new WeakSet();
const queues = new WeakMap();

function draw(figure) {
  outdated.delete(figure);
  shown.set(figure, figure.querySelector("script").textContent);
  const drawing = (queues.get(figure) ?? Promise.resolve()).then(() => drawNow(figure));
  queues.set(figure, drawing.catch(() => outdated.add(figure)));
  return drawing.catch((error) => (LIVE ? showTrouble(error) : reportError(error)));
}

async function drawNow(figure) {
  const packed = await unpack(figure.querySelector("script")).json();
  const designed = await (designers[figure.dataset.name] ?? ((_, same) => same))(figure, packed);
  if (!designed) return;
  const { data, layout } = inTheme(designed);
  const plot = figure.querySelector(".plot");
  const isNew = !plot.data;
  // A finger must scroll the page. The zoom button still turns dragging on.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  layout.uirevision ??= "kept";
  layout.modebar = { bgcolor: "rgba(0,0,0,0)", color: GREY, activecolor: themed(INK) };
  plot.style.height = `${layout.height}px`;
  const words = [document.querySelector("h1").textContent, figure.dataset.file, designed.subject];
  const filename = words.filter(Boolean).join("-").replace(/[^\p{L}\p{N}_.-]+/gu, "_");
  await plotlyLoaded;
  await Plotly.react(plot, data, layout, {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    showTips: false,
    modeBarButtons: [["toImage", ...(designed.layout.dragmode === "select" ? ["select2d"] : ["zoom2d", "pan2d", "resetScale2d"])]],
    toImageButtonOptions: { format: "svg", filename },
  });
  plot.style.setProperty("--print-zoom", Math.min(1, PRINTED_WIDTH / plot.clientWidth));
  if (!isNew) return;
  plot.on("plotly_click", ({ points }) => openPoint(figure, points[0]));
  plot.on("plotly_selected", (event) => event?.range && brush(figure, event.range));
  plot.on("plotly_doubleclick", () => brushes.has(figure) && brush(figure, null));
}

const isCurrent = (figure) => !outdated.has(figure) && shown.get(figure) === figure.querySelector("script").textContent;

function redraw(figures) {
  for (const figure of figures) outdated.add(figure);
  return drawNear();
}

function drawNear() {
  return Promise.all([...near].filter((figure) => figure.isConnected && !isCurrent(figure)).map(draw));
}

const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) isIntersecting ? near.add(target) : near.delete(target);
    drawNear();
  },
  { rootMargin: "200px" },
);

const watchFigures = () => all("figure[data-name]").forEach((figure) => nearby.observe(figure));

// So that a printed page has them all.
async function drawTheRest() {
  const figures = all("figure[data-name]");
  for (const figure of figures.length <= 100 ? figures : []) {
    await pause(100);
    if (!isCurrent(figure)) await draw(figure);
  }
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  setText(byId("theme"), isDark() ? "Light" : "Dark");
}

function changeTheme(theme) {
  setTheme(theme);
  showTicks();
  redraw(all("figure[data-name]")).then(() => LIVE || drawTheRest());
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", ({ matches }) => changeTheme(matches ? "dark" : "light"));
on("click", "#theme", () => changeTheme(isDark() ? "light" : "dark"));

// Parallel coordinates: dragging along an axis keeps the lines that pass there, and draws their curves.
const brushes = new WeakMap(); // by figure, a range of heights for each axis

function brush(figure, range) {
  const ranges = (range && brushes.get(figure)) || new Map();
  if (range) ranges.set(Math.round((range.x[0] + range.x[1]) / 2), range.y.toSorted((a, b) => a - b));
  range ? brushes.set(figure, ranges) : brushes.delete(figure);
  draw(figure).then(() => tickOnly(figure.closest(".part"), range && figure.brushed));
}

designers.parallel = (figure, { data, layout }) => {
  const ranges = brushes.get(figure);
  if (!ranges) return { data, layout };
  const lines = data.filter((trace) => trace.customdata);
  const keys = new Set(lines.flatMap((trace) => trace.customdata).filter(Boolean));
  for (const { x, y, customdata } of lines) {
    x.forEach((axis, at) => ranges.has(axis) && (y[at] < ranges.get(axis)[0] || y[at] > ranges.get(axis)[1]) && keys.delete(customdata[at]));
  }
  figure.brushed = keys;
  const faint = lines.map((trace) => ({ ...trace, line: { color: "#e8ebef", width: 1 }, hoverinfo: "skip" }));
  const kept = (trace) => (trace.customdata ? { ...trace, y: trace.y.map((y, at) => (keys.has(trace.customdata[at]) ? y : null)) } : trace);
  const marks = [...ranges].map(([x, [y0, y1]]) => ({ type: "line", x0: x, x1: x, y0, y1, line: { color: INK, width: 6 }, opacity: 0.5 }));
  const shapes = [...layout.shapes, ...marks];
  return { data: [...faint, ...data.map(kept)], layout: { ...layout, shapes, selections: [], selectionrevision: Math.random() } };
};
