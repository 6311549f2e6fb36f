// The runs and their curves: packed into the file, or asked of `sweep watch`. explorer.py says what they hold.

const sweep = { runs: [], groups: [], metrics: [], byId: new Map() };

function takeRuns({ runs, groups, metrics, setups, failures }) {
  const rows = runs.map(([key, group, config, env, seed, state, score, seconds, setup, failure]) => ({
    id: `${group}-${key}`,
    key,
    group: groups[group],
    config: groups[group].configs[config],
    env: groups[group].envs[env],
    part: `${group}-${env}`,
    seed,
    fresh: seed >= 1e9,
    state,
    score,
    seconds,
    setup: setups[setup],
    failure: failures[failure] ?? null,
    progress: null, // the latest step, score and seconds left, while it trains
    hasStop: false, // a run that was stopped during a rerun keeps its old result, and so its state
  }));
  Object.assign(sweep, { runs: rows, groups, metrics, byId: new Map(rows.map((run) => [run.id, run])) });
}

function curvesIn({ steps, curves }) {
  return new Map(Object.entries(curves).map(([name, [index, y]]) => [name, { x: steps[index], y }]));
}

const unpackedMetrics = new Map();

const fromFile = {
  // A map from a run's id to its curve, for those of `runs` that have one, and perhaps for others.
  curves(metric) {
    const script = byId(`metric-${sweep.metrics.indexOf(metric)}`);
    if (!script) return new Map();
    if (!unpackedMetrics.has(metric)) unpackedMetrics.set(metric, unpack(script).json().then(curvesIn));
    return unpackedMetrics.get(metric);
  },

  async details(run) {
    const found = await Promise.all(sweep.metrics.map(async (name) => [name, (await this.curves(name)).get(run.id)]));
    return { curves: new Map(found.filter(([, curve]) => curve)), log: null };
  },
};

async function ask(path, parameters = {}, options = {}) {
  const query = new URLSearchParams([...new URLSearchParams(location.search), ...Object.entries(parameters)]);
  const response = await fetch(`${path}?${query}`, options);
  if (!response.ok) throw new RangeError(await response.text());
  return response;
}

const RUNS_IN_A_REQUEST = 500;
const fetched = new Map(); // by metric and then by run: a curve, and the state of the run when it was fetched

const fromServer = {
  async curves(metric, runs) {
    if (!fetched.has(metric)) fetched.set(metric, new Map());
    const known = fetched.get(metric);
    // A running run's curve is always fetched, and that of another without a result whenever the runs have changed.
    const stamp = (run) => (run.state === "running" ? null : `${run.state} ${run.score} ${run.seconds ?? run.score ?? versions.runs}`);
    const wanted = runs.map((run) => [run.id, stamp(run)]).filter(([id, now]) => !now || known.get(id)?.stamp !== now);
    for (let at = 0; at < wanted.length; at += RUNS_IN_A_REQUEST) {
      const some = wanted.slice(at, at + RUNS_IN_A_REQUEST);
      const found = curvesIn(await (await ask("curves", { metric, runs: some.map(([id]) => id).join() })).json());
      for (const [id, now] of some) known.set(id, { stamp: now, curve: found.get(id) });
    }
    return new Map(runs.map((run) => [run.id, known.get(run.id)?.curve]).filter(([, curve]) => curve));
  },

  async details(run) {
    const found = await (await ask("run", { id: run.id })).json();
    return { curves: curvesIn(found), log: found.log };
  },
};

const source = LIVE ? fromServer : fromFile;
