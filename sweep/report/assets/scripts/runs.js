// The table of runs, and the dialog that shows one of them.

const ROWS_AT_ONCE = 100;
const listing = { column: null, sign: 1, most: ROWS_AT_ONCE };
let opened = null; // the id of the run in the dialog

function progressText(run) {
  const [step, , left] = run.progress ?? [];
  if (run.hasStop && run.state !== "stopped by hand") return `${run.state}, rerun stopped by hand`;
  if (!step || run.state === "stopped by hand") return run.state;
  const done = run.setup.steps ? `${Math.floor((100 * step) / run.setup.steps)}%` : `step ${numberText(step)}`;
  return `${run.state === "running" ? "running" : "training again"}, ${done}${left === null ? "" : `, ${duration(left)} left`}`;
}

function scoreText(run) {
  const latest = run.state === "running" ? (run.progress?.[1] ?? null) : null;
  return latest === null ? numberText(run.score) : `now ${numberText(latest)}`;
}

// Each has a title, the value that it sorts by, and its text if that differs.
function runColumns() {
  const envs = new Set(sweep.groups.flatMap((group) => group.envs));
  return [
    { title: "run", value: (run) => run.key.slice(0, 8) },
    sweep.groups.length > 1 && { title: "group", value: (run) => run.group.title },
    { title: "configuration", value: (run) => run.config.name, wraps: true },
    envs.size > 1 && { title: "environment", value: (run) => run.env },
    { title: "seed", value: (run) => run.seed, text: (run) => String(run.seed), numeric: true },
    { title: "state", value: (run) => run.state, text: progressText },
    { title: "score", value: (run) => run.score, text: scoreText, numeric: true },
    { title: "time", value: (run) => run.seconds, text: (run) => duration(run.seconds), numeric: true },
    sweep.runs.some((run) => run.failure) && { title: "error", value: (run) => run.failure?.message.slice(0, 80) ?? "" },
  ].filter(Boolean);
}

// `lr=1e-3` and `lr=0.001` both find that value, and neither finds `lr=0.0015`. Other words may match anywhere.
function matches(run, word) {
  const [, name, wanted] = word.match(/^([^=]+)=(.+)$/) ?? [];
  const values = { ...run.config.values, seed: String(run.seed) };
  const own = Object.entries(values).find(([each]) => each.toLowerCase() === name)?.[1];
  if (own !== undefined) return own.toLowerCase() === wanted || Number(own) === Number(wanted) || run.config.name.toLowerCase().split(" ").includes(word);
  const texts = [run.key, run.group.title, run.config.name, run.config.label, run.env, run.state, run.failure?.message, ...Object.values(run.config.values)];
  return texts.some((text) => text?.toLowerCase().includes(word));
}

function listRuns() {
  const { filter, state } = byId("run-filter").elements;
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const distinct = (runs) => [...Map.groupBy(runs, (run) => run.key).values()].map(([first]) => first);
  const passing = sweep.runs.filter((run) => (!state.value || run.state === state.value) && words.every((word) => matches(run, word)));
  const [runs, columns] = [distinct(passing), runColumns()];
  const sorted = columns.find((column) => column.title === listing.column);
  if (sorted) runs.sort((a, b) => compareCells(sorted.value(a), sorted.value(b), listing.sign));
  else runs.sort((a, b) => Boolean(b.progress) - Boolean(a.progress));

  const className = (column, index) => [column.numeric && "n", column.wraps && "wraps", !index && "fixed"].filter(Boolean).join(" ");
  const heading = (column, index) => {
    const ariaSort = column === sorted ? (listing.sign > 0 ? "ascending" : "descending") : null;
    return make("th", { scope: "col", className: className(column, index), ariaSort }, make("button", {}, column.title));
  };
  const row = (run) => {
    const texts = columns.map((column) => (column.text ?? column.value)(run) ?? "–");
    const cells = [make("button", { className: "link" }, texts[0]), ...texts.slice(1)];
    const actions = LIVE && make("td", { className: "actions" }, stopButton(run));
    const made = make("tr", { id: `run-${run.id}` }, ...cells.map((cell, at) => make("td", { className: className(columns[at], at) }, cell)), actions);
    Object.assign(made.dataset, { run: run.id, state: run.state });
    return made;
  };
  const table = byId("run-table");
  morphChildren(table.tHead, [make("tr", {}, ...columns.map(heading), LIVE && make("th", {}))]);
  morphChildren(table.tBodies[0], runs.slice(0, listing.most).map(row));
  const total = distinct(sweep.runs).length;
  setText(byId("run-count"), runs.length < total ? `${runs.length.toLocaleString("en")} of ${count(total, "run")}` : count(total, "run"));
  byId("more-runs").hidden = runs.length <= listing.most;
}

function stopButton(run) {
  const undo = run.hasStop || run.state === "stopped by hand";
  if (!undo && !run.progress && !["running", "pending"].includes(run.state)) return null;
  return make("button", { className: "stop", value: undo ? "undo" : "stop" }, undo ? "Undo the stop" : "Stop");
}

// A small picture of one metric, with its range and its last value.
function metricCard([name, { x, y }]) {
  const known = [...x.keys()].filter((at) => y[at] !== null);
  const values = known.map((at) => y[at]);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const log = low > 0 && high > 1000 * low;
  const place = log ? Math.log : (value) => value / 2;
  const share = (value, from, to) => (to > from ? (value - from) / (to - from) : 0.5);
  const points = known.map((at) => `${(100 * share(x[at], x[0], x.at(-1))).toFixed(1)},${(38 - 36 * share(place(y[at]), place(low), place(high))).toFixed(1)}`);
  const picture = byId("spark").content.firstElementChild.cloneNode(true);
  picture.firstElementChild.setAttribute("points", [points[0], ...points].join(" "));
  const range = known.length ? `${numberText(low, 3)} to ${numberText(high, 3)}${log ? ", log scale" : ""}` : "never finite";
  const last = y.at(-1) === null ? "not finite" : numberText(y.at(-1), 4);
  const parts = [make("b", {}, name), make("span", {}, last), picture, make("small", {}, range)];
  return make("button", { className: "metric", value: name, title: "Compare it across configurations" }, ...parts);
}

async function showRun() {
  const run = sweep.byId.get(opened);
  if (!run || !byId("run").open) return;
  byId("run").dataset.run = run.id;
  setText(byId("run-title"), `${run.config.name}, seed ${run.seed}`);
  const facts = [progressText(run), scoreText(run) !== "–" && `score ${scoreText(run)}`, run.seconds && duration(run.seconds), run.env];
  setText(byId("run-facts"), [`Run ${run.key.slice(0, 8)}`, ...facts, run.fresh && "a fresh seed"].filter(Boolean).join(" · "));
  setText(byId("run-params"), run.setup.yaml);
  setText(byId("run-error"), run.failure ? [run.failure.message, run.failure.tail].join("\n\n").trim() : "");
  morphChildren(byId("run-actions"), [LIVE && stopButton(run)].filter(Boolean));
  const { curves, log } = await source.details(run);
  if (opened !== run.id) return;
  const scoredFirst = ([a], [b]) => (b === run.group.metric) - (a === run.group.metric) || collator.compare(a, b);
  morphChildren(byId("run-metrics"), [...curves].sort(scoredFirst).map(metricCard));
  const output = byId("run-log");
  const atEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  setText(output, log ?? "");
  if (atEnd) output.scrollTop = output.scrollHeight;
  setText(byId("run-logs"), `sweep logs ${run.key.slice(0, 8)}`);
}

function openRun(id) {
  if (!sweep.byId.has(id)) return;
  opened = id;
  for (const emptied of ["run-metrics", "run-log"]) byId(emptied).replaceChildren();
  byId("run").showModal();
  showRun().catch(showTrouble);
}

// A curve's point holds its run's id. A dot holds its seed, and its trace the configuration.
function openPoint(figure, { customdata, data }) {
  const part = figure.closest(".part")?.dataset.runs;
  const isIt = (run) => run.part === part && run.config.key === data.meta && run.seed === customdata;
  openRun(data.meta ? sweep.runs.find(isIt)?.id : customdata);
}

on("click", "#run-table tbody tr", (row, { target }) => target.matches(".stop") || !getSelection().isCollapsed || openRun(row.dataset.run));
on("click", "#mishaps button.link", ({ dataset }) => openRun(sweep.runs.find((run) => run.key === dataset.key)?.id));
on("click", "#run", (dialog, { target }) => target === dialog && dialog.close());
on("submit", "#run-filter, .controls", (_, event) => event.preventDefault());

on("input", "#run-filter", () => {
  listing.most = ROWS_AT_ONCE;
  listRuns();
});

on("click", "#more-runs", () => {
  listing.most *= 3;
  listRuns();
});

on("click", "#run-table th:has(button)", (heading) => {
  Object.assign(listing, { column: heading.textContent, sign: heading.ariaSort === "ascending" ? -1 : 1 });
  listRuns();
});

on("click", "button.metric", (button) => {
  const run = sweep.byId.get(opened);
  const part = document.querySelector(`.part[data-runs="${run.part}"]`);
  const figure = part?.querySelector('[data-name="curves"]');
  if (!figure) return;
  byId("run").close();
  controlsOf(figure, run.group);
  figure.querySelector("form").elements.metric.value = button.value;
  figure.touched = true;
  chosenIn(part).ticks.set(run.config.key, true);
  showPane(part.id);
  figure.scrollIntoView();
  ticksChanged(part);
});
