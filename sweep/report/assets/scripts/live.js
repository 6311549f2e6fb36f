// Keeps the page in line with `sweep watch`, without a reload.

const LEAST_PAUSE = 2000;
const MOST_PAUSE = 8000;
const PAUSE_PER_MILLISECOND_SPENT = 40;
const versions = { runs: null, page: document.documentElement.dataset.live };
let lastSeen = new Date();

function showStatus({ text, command, kind, share }) {
  byId("status").className = `status ${kind}`;
  setText(byId("status-text"), text);
  setText(byId("status-command"), command ?? "");
  if (share !== undefined) byId("status").querySelector("progress").value = share;
}

// A RangeError holds the server's own explanation, and a failed fetch is a TypeError.
function showTrouble(error) {
  const isOffline = error instanceof TypeError && /fetch|load failed|network/i.test(error.message);
  if (!isOffline && !(error instanceof RangeError)) return reportError(error);
  const cause = isOffline ? "sweep watch has ended or can't be reached." : error.message;
  showStatus({ text: `${cause} This page shows the sweep as it was at ${lastSeen.toLocaleTimeString()}.`, kind: "gone" });
}

async function takePage() {
  const fresh = new DOMParser().parseFromString(await (await ask("./")).text(), "text/html");
  arrange(fresh);
  morph(byId("report"), fresh.getElementById("report"));
  versions.page = fresh.documentElement.dataset.live;
  for (const figure of near) if (!figure.isConnected) near.delete(figure);
  watchFigures();
  fixColumns();
}

// A page that has just opened is not fetched again, so that its curves are drawn sooner.
async function takeState({ opening = false } = {}) {
  const state = await (await ask("state")).json();
  if (state.runs !== versions.runs) takeRuns(await (await ask("runs")).json());
  versions.runs = state.runs;
  if (!opening && state.page !== versions.page) await takePage();
  const stopped = new Set(state.stopped);
  for (const run of sweep.runs) {
    run.progress = state.running[run.key] ?? null;
    run.hasStop = stopped.has(run.key);
    if (run.progress && ["pending", "failed"].includes(run.state)) Object.assign(run, { state: "running", failure: null });
    if (run.progress && run.state === "running") run.seconds = run.progress[3];
  }
  lastSeen = new Date();
  showStatus(state.status);
  setText(byId("progress"), state.progress);
}

async function update() {
  await takeState();
  showTicks();
  listRuns();
  await Promise.all([redraw(all('[data-name="curves"]')), showRun()]);
}

// The more an update costs, the longer it waits for the next. A tab that is out of sight asks for nothing.
async function follow() {
  for (let spent = 0; ; ) {
    await pause(Math.min(MOST_PAUSE, Math.max(LEAST_PAUSE, spent * PAUSE_PER_MILLISECOND_SPENT)));
    while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const began = performance.now();
    if (!isDragging) await update().catch(showTrouble);
    spent = performance.now() - began;
  }
}

// Drawing in the middle of a drag would end it.
let isDragging = false;
on("pointerdown", ".plot", () => (isDragging = true));
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (isDragging = false));

on("click", "button.stop", async (button) => {
  const run = sweep.byId.get(button.closest("[data-run]").dataset.run);
  if (button.value === "stop" && !confirm(`Stop ${run.config.name}, seed ${run.seed}? You can take that back.`)) return;
  try {
    await ask(button.value, { id: run.id }, { method: "POST", headers: { "X-Sweep-Watch": "1" } });
    await update();
  } catch (error) {
    error instanceof RangeError ? alert(error.message) : showTrouble(error);
  }
});
