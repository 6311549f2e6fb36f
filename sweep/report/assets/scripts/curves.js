// The learning curves of the ticked configurations, as the controls above them ask.

const HUGE = 1e300; // Plotly drops larger numbers
const MOST_IN_A_MEAN = 200; // points
const MOST_IN_A_LEGEND = 30;
const SPEED = "steps_per_second";
const MISHAPS = {
  diverged: { dash: "dot", symbol: "x", note: "A seed that diverged is dotted and ends in a cross." },
  failed: { dash: "dashdot", symbol: "square-open", note: "A seed that failed ends in a square." },
  "stopped by hand": { dash: "dash", note: "A seed that was stopped by hand is dashed." },
  pending: { dash: "dash", note: "A seed that was interrupted is dashed." },
  running: { symbol: "circle", note: "A seed that is training ends in a dot." },
};

// TensorBoard's moving average, without a pull towards the first value.
function smoothed(values, weight) {
  let [mean, total] = [0, 0];
  return values.map((value) => {
    if (value === null) return null;
    total = total * weight + 1;
    return (mean = mean * (1 - 1 / total) + value / total);
  });
}

// The curve's value at each of `places`, which ascend.
function interpolated({ x, y }, places) {
  let at = 0;
  return places.map((place) => {
    while (at < x.length - 1 && x[at] < place) at++;
    if (!at || x[at] <= place) return y[at];
    const share = (place - x[at - 1]) / (x[at] - x[at - 1]);
    return y[at] === null || y[at - 1] === null ? null : y[at - 1] * (1 - share) + y[at] * share;
  });
}

// Spreads the run's measured seconds over its steps: by its recorded speed if it has one, and otherwise evenly.
function againstTime(run, curve, speed) {
  const start = run.setup.start;
  const end = Math.max(curve.x.at(-1), speed?.x.at(-1) ?? 0);
  if (!run.seconds || end <= start) return null;
  const clock = { x: [start], y: [0] };
  const rates = (speed?.x ?? []).map((step, at) => [step, speed.y[at]]).filter(([step, rate]) => step > start && rate > 0);
  for (const [step, rate] of [...rates, [end, rates.at(-1)?.[1] ?? 1]]) {
    clock.y.push(clock.y.at(-1) + (step - clock.x.at(-1)) / rate);
    clock.x.push(step);
  }
  const first = curve.x.findIndex((step) => step > start || !start);
  if (first < 0) return null;
  const x = interpolated(clock, curve.x.slice(first)).map((time) => (time / clock.y.at(-1)) * run.seconds);
  return { x, y: curve.y.slice(first) };
}

// Over the span that all the seeds cover, since a mean of fewer would jump as each one ends.
function summary(seeds) {
  const [low, high] = [Math.max(...seeds.map(({ x }) => x[0])), Math.min(...seeds.map(({ x }) => x.at(-1)))];
  let x = [...new Set(seeds.flatMap((seed) => seed.x))].filter((at) => at >= low && at <= high).sort((a, b) => a - b);
  if (x.length > MOST_IN_A_MEAN) x = Array.from({ length: MOST_IN_A_MEAN }, (_, at) => low + ((high - low) * at) / (MOST_IN_A_MEAN - 1));
  const rows = seeds.map((seed) => interpolated(seed, x));
  const each = (reduce) => x.map((_, at) => (rows.some((row) => row[at] === null) ? null : reduce(rows.map((row) => row[at]))));
  const mean = each((values) => values.reduce((sum, value) => sum + value / values.length, 0));
  return { x, mean, lowest: each((values) => Math.min(...values)), highest: each((values) => Math.max(...values)) };
}

// All in one trace, parted by gaps: a browser slows with the number of traces, not of points.
function seedTrace(seeds, name, line, opacity) {
  const joined = (pick) => seeds.flatMap((seed) => [...pick(seed), null]);
  return {
    x: joined((seed) => seed.x),
    y: joined((seed) => seed.y),
    text: joined(({ x, run }) => x.map(() => `seed ${run.seed}${run.state === "done" ? "" : `, ${run.state}`}`)),
    customdata: joined(({ x, run }) => x.map(() => run.id)),
    mode: seeds.some((seed) => seed.x.length > 1) ? "lines" : "markers",
    hovertemplate: `${name}<br>%{text}<br>%{x}: %{y}<extra></extra>`,
    line,
    opacity,
  };
}

function endMarks(drawn) {
  const ends = drawn.flatMap(({ seeds, line }) => seeds.map((seed) => ({ ...seed, line, at: seed.y.findLastIndex((y) => y !== null) })));
  const marked = ends.filter(({ run, at }) => at >= 0 && MISHAPS[run.state]?.symbol);
  const each = (pick) => marked.map(pick);
  return {
    uid: "ends",
    mode: "markers",
    x: each(({ x, at }) => x[at]),
    y: each(({ y, at }) => y[at]),
    text: each(({ run }) => `${wrapped(run.config.name)}<br>seed ${run.seed}, ${run.state}`),
    customdata: each(({ run }) => run.id),
    hoverinfo: "text",
    marker: {
      color: each(({ line }) => line.color),
      symbol: each(({ run }) => MISHAPS[run.state].symbol),
      size: each(({ run }) => (run.state === "running" ? 6 : 10)),
      opacity: 1,
    },
  };
}

const wrapped = (text) => text.match(/.{1,44}(?= |$)|.{1,44}/gsu).map((line) => plain(line.trim())).join("<br>");

function configTraces({ key, seeds, line }, show, rank) {
  const name = wrapped(seeds[0].run.config.name);
  const kinds = ["done", "stopped early", "running"].map((state) => seeds.filter((seed) => seed.run.state === state));
  const averaged = show === "seeds" ? [] : (kinds.find((kind) => kind.length) ?? []);
  const [hasMean, traces] = [averaged.length > 1, []];
  const single = show === "band" && hasMean ? seeds.filter((seed) => !averaged.includes(seed)) : seeds;
  const style = (seed) => MISHAPS[seed.run.state]?.dash ?? (!hasMean && averaged.includes(seed) ? "bold" : "thin");
  for (const [kind, some] of Map.groupBy(single, style)) {
    const dash = kind === "bold" || (kind === "thin" && !hasMean) ? line.dash : kind === "thin" ? "solid" : kind;
    const faint = kind === "thin" && hasMean;
    const width = kind === "bold" ? 2.5 : faint ? 1 : 1.4;
    traces.push({ ...seedTrace(some, name, { color: line.color, dash, width }, faint ? 0.4 : 0.9), uid: kind });
  }
  if (hasMean) {
    const { x, mean, lowest, highest } = summary(averaged);
    const known = [...x.keys()].filter((at) => mean[at] !== null);
    const around = (first, second) => [...known.map((at) => first[at]), ...known.map((at) => second[at]).reverse()];
    const band = { x: around(x, x), y: around(lowest, highest), mode: "none", fill: "toself", fillcolor: line.color };
    if (show === "band") traces.push({ ...band, uid: "band", opacity: 0.18, hoverinfo: "skip" });
    const hovertemplate = `${name}<br>mean of ${averaged.length} seeds<br>%{x}: %{y}<extra></extra>`;
    traces.push({ x, y: mean, uid: "mean", mode: x.length > 1 ? "lines" : "markers", line: { ...line, width: 2.5 }, hovertemplate });
  }
  const entry = { x: [null], y: [null], uid: "entry", mode: "lines", line: { ...line, width: 2.5 }, name, showlegend: true, legendrank: rank };
  return [...traces, entry].map((trace) => ({ ...trace, uid: `${trace.uid}${key}`, legendgroup: key }));
}

function caption(asked, seeds, { absent, untimed }) {
  const states = new Set(seeds.map((seed) => seed.run.state));
  const ways = {
    both: "Each seed is a thin line, and their mean a bold one. Once a seed finishes, the mean uses only finished seeds.",
    band: "A line is the mean of the seeds, in a band from the lowest to the highest. Once a seed finishes, it uses only finished seeds.",
    seeds: "Each line is one seed.",
  };
  const lacking = LIVE ? "." : " in this file. A large sweep's file holds it only for the leading configurations; sweep watch has them all.";
  return [
    seeds.length ? `${ways[asked.show]} Click a seed to open its run.` : "Nothing is drawn. Tick a configuration that has begun, in the table below.",
    ...new Set(Object.keys(MISHAPS).filter((state) => states.has(state)).map((state) => MISHAPS[state].note)),
    asked.x === "time" && "Times within a run are estimated from its total time and, if it records one, its speed.",
    asked.log && seeds.some((seed) => seed.y.some((y) => y !== null && y <= 0)) && "A log scale leaves out the values of 0 or less.",
    absent && `${count(absent, "finished run")} ${absent > 1 ? "have" : "has"} no ${asked.metric}${"abridged" in byId("report").dataset ? lacking : "."}`,
    untimed && `${count(untimed, "run")} without a measured time ${untimed > 1 ? "are" : "is"} left out.`,
  ].filter(Boolean).join(" ");
}

function controlsOf(figure, group) {
  const { metric, x, show, smoothing, log } = figure.querySelector("form").elements;
  const names = [...new Set([group.metric, ...group.metrics.map((index) => sweep.metrics[index])])];
  const chosen = metric.value;
  morphChildren(metric, names.map((name) => new Option(name, name)));
  const fallback = group.metrics.length && !group.metrics.includes(sweep.metrics.indexOf(group.metric)) ? names[1] : names[0];
  metric.value = figure.touched && names.includes(chosen) ? chosen : fallback;
  return { metric: metric.value, x: x.value, show: show.value, smoothing: smoothing.valueAsNumber, log: log.checked };
}

async function seedsToDraw(runs, asked) {
  const curves = await source.curves(asked.metric, runs);
  const speeds = asked.x === "time" && sweep.metrics.includes(SPEED) ? await source.curves(SPEED, runs) : new Map();
  const recorded = runs.filter((run) => curves.has(run.id));
  const placed = (run) => (asked.x === "time" ? againstTime(run, curves.get(run.id), speeds.get(run.id)) : curves.get(run.id));
  const seeds = recorded.map((run) => ({ run, ...placed(run) })).filter((seed) => seed.x);
  const absent = runs.filter((run) => run.state === "done" && !curves.has(run.id)).length;
  return { seeds, absent, untimed: recorded.length - seeds.length };
}

designers.curves = async (figure, { layout }) => {
  await runsLoaded;
  const part = figure.closest(".part");
  const group = sweep.groups[parseInt(part.dataset.runs)];
  if (!group) return null;
  const [asked, lines] = [controlsOf(figure, group), ticked(part)];
  const found = await seedsToDraw(runsIn(part).filter((run) => lines.has(run.config.key)), asked);
  setText(figure.querySelector(".note"), caption(asked, found.seeds, found));
  const contents = found.seeds.map(({ run, x, y }) => [run.id, run.state, run.config.name, x.length, x.at(-1), y.at(-1)]);
  const state = JSON.stringify([asked, [...lines], contents, isDark()]);
  if (state === figure.state) return null;
  figure.state = state;

  const unit = found.seeds.some((seed) => seed.y.some((y) => Math.abs(y) > HUGE)) ? HUGE : 1;
  const latest = found.seeds.reduce((most, seed) => Math.max(most, seed.x.at(-1)), 0);
  const [span, across] = asked.x !== "time" ? [1, "step"] : latest < 600 ? [1, "seconds"] : latest < 36000 ? [60, "minutes"] : [3600, "hours"];
  const seeds = found.seeds.map(({ run, x, y }) => ({ run, x: x.map((at) => at / span), y: smoothed(y.map((value) => value && value / unit), asked.smoothing) }));
  const byConfig = Map.groupBy(seeds, (seed) => seed.run.config.key);
  const drawn = [...lines].filter(([key]) => byConfig.has(key)).map(([key, line]) => ({ key, line, seeds: byConfig.get(key) }));
  const traces = drawn.map((each, rank) => configTraces(each, asked.show, rank)).reverse().flat();
  const onTop = (trace) => Number(trace.uid.startsWith("mean"));
  const data = [...traces.sort((a, b) => onTop(a) - onTop(b)), endMarks(drawn)].map((trace) => ({ showlegend: false, ...trace }));

  const showlegend = drawn.length <= MOST_IN_A_LEGEND;
  const longest = Math.min(44, Math.max(1, ...drawn.map((each) => each.seeds[0].run.config.name.length)));
  const legendRows = Math.ceil(drawn.length / Math.max(1, Math.floor((figure.clientWidth - 60) / (50 + 6.5 * longest))));
  Object.assign(layout, { showlegend, hoverdistance: 30, height: 360 + Math.min(300, 20 * legendRows) * showlegend });
  Object.assign(layout.legend, { tracegroupgap: 0, traceorder: "normal", itemclick: false, itemdoubleclick: false });
  Object.assign(layout.xaxis, { uirevision: across, hoverformat: ",.6~r" });
  Object.assign(layout.yaxis, { uirevision: `${asked.metric} ${asked.log}`, type: asked.log ? "log" : "linear", exponentformat: "e", minorloglabels: "complete" });
  layout.xaxis.title.text = across === "step" ? across : `wall time (${across})`;
  layout.yaxis.title.text = wrapped(asked.metric) + (unit > 1 ? " (× 1e300)" : "");
  if (asked.metric !== group.metric) layout.shapes = [];
  return { data, layout, subject: asked.metric };
};

on("input", ".controls", (form) => {
  const figure = form.closest("figure");
  figure.touched = true;
  redraw([figure]);
});
