// Which group and environment is on show, and each ranking's tab, order and ticks.

const choices = new Map(); // by a part's id, what the reader chose there
const panes = new Map(); // by the id of their parent, the group or part that is on show

function chosenIn(part) {
  if (!choices.has(part.id)) choices.set(part.id, { tab: null, sort: null, base: "leading", ticks: new Map(), colours: new Map() });
  return choices.get(part.id);
}

// Puts the reader's choices into the page, or into a newer copy of it that is about to take its place.
function arrange(root = document) {
  for (const [parent, siblings] of Map.groupBy(all(".pane", root), (pane) => pane.parentElement.id)) {
    const current = siblings.find((pane) => pane.id === panes.get(parent)) ?? siblings[0];
    for (const pane of siblings) {
      pane.classList.toggle("away", pane !== current);
      for (const link of all(`nav a[href="#${pane.id}"]`, root)) link.ariaCurrent = pane === current ? "true" : null;
    }
  }
  for (const part of all(".part:has(.ranking)", root)) {
    showTab(part);
    sortRanking(part);
  }
}

function showPane(id) {
  const target = byId(id);
  if (!target?.matches(".pane")) return;
  for (let pane = target; pane; pane = pane.parentElement.closest(".pane")) panes.set(pane.parentElement.id, pane.id);
  arrange();
  target.closest("section").scrollIntoView();
}

function showTab(part) {
  const buttons = all(".tabs button[aria-pressed]", part);
  const current = buttons.find((button) => button.textContent === chosenIn(part).tab);
  if (!current || current.ariaPressed === "true") return;
  for (const button of buttons) button.ariaPressed = button === current;
  for (const cell of all("[data-tab]", part)) cell.hidden = cell.dataset.tab !== current.textContent;
}

function sortRanking(part) {
  const { sort } = chosenIn(part);
  const table = part.querySelector(".ranking");
  const headings = [...table.tHead.rows[0].cells];
  const heading = headings.find((each) => each.textContent === sort?.title);
  const order = sort?.sign > 0 ? "ascending" : "descending";
  if (!heading || heading.ariaSort === order) return;
  for (const each of headings) each.ariaSort = each === heading ? order : null;
  const rows = [...table.tBodies[0].rows].map((row) => {
    const { dataset, textContent } = row.cells[heading.cellIndex];
    return { row, value: "value" in dataset ? Number(dataset.value) : textContent };
  });
  table.tBodies[0].append(...rows.sort((a, b) => compareCells(a.value, b.value, sort.sign)).map(({ row }) => row));
}

// The columns that name a row stay in sight while the others scroll, as far as they leave room for those.
const fixedColumns = new ResizeObserver((entries) => {
  for (const box of new Set(entries.map(({ target }) => target.closest(".scroll")).filter(Boolean))) {
    let left = 0;
    all("thead .fixed", box).forEach((cell, index) => {
      const width = cell.getBoundingClientRect().width;
      box.style.setProperty(`--left-${index + 1}`, left + width < 0.7 * box.clientWidth ? `${left}px` : "auto");
      left += width;
    });
  }
});

const fixColumns = () => all("thead .fixed, .scroll thead").forEach((cell) => fixedColumns.observe(cell));

const MOST_RUNNING_SHOWN = 16; // configurations, unless the reader asks for all that are running

const runsIn = (part) => sweep.runs.filter((run) => run.part === part.dataset.runs && !run.fresh);

// The configurations whose curves are drawn, in order of rank, each with its colour and dashes.
function ticked(part) {
  const { base, ticks, colours } = chosenIn(part);
  const rows = all(".ranking tbody tr", part).map((row) => row.dataset).sort((a, b) => a.rank - b.rank);
  const running = [...new Set(runsIn(part).filter((run) => run.state === "running").map((run) => run.config.key))];
  const every = [...new Set([...rows.map((row) => row.key), ...running])];
  const leading = [...rows.filter((row) => "leading" in row).map((row) => row.key), ...running.slice(0, MOST_RUNNING_SHOWN)];
  const atFirst = new Set({ leading, running, all: every, none: [] }[base]);
  const keys = new Set(every.filter((key) => ticks.get(key) ?? atFirst.has(key)));
  const own = new Map(rows.filter((row) => row.colour && keys.has(row.key)).map((row) => [row.key, { color: row.colour, dash: "solid" }]));
  // One without a colour of its own borrows a line that is free, and keeps it while it is drawn.
  const palette = byId("report").dataset.palette.split(" ");
  const lines = ["solid", "longdash", "longdashdot"].flatMap((dash) => palette.map((color) => ({ color, dash })));
  const taken = new Set([...own.values()].map((line) => palette.indexOf(line.color)));
  for (const [key, index] of colours) keys.has(key) && !own.has(key) && !taken.has(index) ? taken.add(index) : colours.delete(key);
  const free = [...lines.keys()].filter((index) => !taken.has(index));
  for (const key of keys) if (!own.has(key) && !colours.has(key) && free.length) colours.set(key, free.shift());
  return new Map([...keys].map((key) => [key, own.get(key) ?? lines[colours.get(key)] ?? { color: GREY, dash: "solid" }]));
}

function showTicks(parts = all(".part")) {
  for (const part of parts) {
    const lines = "runs" in part.dataset ? ticked(part) : new Map();
    for (const row of all(".ranking tbody tr", part)) {
      const mark = row.cells[0].firstElementChild;
      const colour = themed(lines.get(row.dataset.key)?.color ?? row.dataset.colour ?? GREY);
      if (mark.style.getPropertyValue("--colour") !== colour) mark.style.setProperty("--colour", colour);
      mark.checked = lines.has(row.dataset.key);
    }
  }
}

function ticksChanged(part) {
  showTicks([part]);
  redraw(all('[data-name="curves"]', part));
}

// With `keys` null, the leading ones again. Over several environments, it holds for each of them.
function tickOnly(part, keys) {
  for (const each of "runs" in part.dataset ? [part] : all(".part[data-runs]", part.parentElement)) {
    Object.assign(chosenIn(each), { base: keys ? "none" : "leading", ticks: new Map([...(keys ?? [])].map((key) => [key, true])) });
    ticksChanged(each);
  }
}

on("change", ".tick input", (box) => {
  chosenIn(box.closest(".part")).ticks.set(box.closest("tr").dataset.key, box.checked);
  ticksChanged(box.closest(".part"));
});

on("click", "button[data-ticks]", (button) => {
  Object.assign(chosenIn(button.closest(".part")), { base: button.dataset.ticks, ticks: new Map() });
  ticksChanged(button.closest(".part"));
});

on("click", ".tabs button[aria-pressed]", (button) => {
  chosenIn(button.closest(".part")).tab = button.textContent;
  showTab(button.closest(".part"));
});

on("click", ".ranking th:has(button)", (heading) => {
  chosenIn(heading.closest(".part")).sort = { title: heading.textContent, sign: heading.ariaSort === "ascending" ? -1 : 1 };
  sortRanking(heading.closest(".part"));
});

on("click", 'a[href^="#group-"]', (link, event) => {
  event.preventDefault();
  history.replaceState(null, "", link.hash);
  showPane(link.hash.slice(1));
});
addEventListener("hashchange", () => showPane(location.hash.slice(1)));
