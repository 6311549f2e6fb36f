"""The journal in which a function or an agent notes its metrics until it has an outcome.

A line is `[step, {metric: value}]`, with a count of episodes after it if the values are means. A blank line begins a
new attempt.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from sweep.analysis.curves import LoggedSteps, Point, latest_phases, points_of, to_curve
from sweep.model import Curve
from sweep.trainers.following import Gained, GrowingFile, Reading

JOURNAL = "reports.jsonl"
RELAYED = ".live.jsonl"  # the same lines, as a worker without the results folder has sent them
NEW_ATTEMPT = "\n\n"  # it also ends a line that a kill cut short


def line(step: float, values: Mapping[str, float], episodes: int = 1) -> str:
    return json.dumps([int(step) if step == int(step) else step, values, *[episodes] * (episodes > 1)]) + "\n"


def lines_of(curves: Mapping[str, Iterable[Point]]) -> str:
    return "".join(line(step, {name: value}, count) for name, points in curves.items() for step, value, count in points)


def append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def read_journal(lines: Iterable[str], curves: Mapping[str, Curve] = {}) -> dict[str, Curve]:
    """`curves` with every attempt's reports added. An attempt overwrites earlier ones from its first step on."""
    curves = dict(curves)
    for attempt in _attempts(lines):
        for name, reports in attempt.items():
            order, kept = latest_phases([report[:2] for report in reports])
            counts = {report.step: report.episodes for report in reports}
            points = {p.step: p for p in points_of(curves.get(name, Curve())) if p.step < reports[0].step}
            points |= {step: Point(step, value, counts[step]) for step, value in kept}  # a step keeps its last value
            curves[name] = to_curve(sorted(points.values()), order if order == "restarted" else "forward")
    return curves


def read(path: Path, curves: Mapping[str, Curve] = {}) -> dict[str, Curve]:
    """As `read_journal`, from a file that may be missing."""
    try:
        with path.open(encoding="utf-8", errors="replace") as journal:
            return read_journal(journal, curves)
    except OSError:
        return dict(curves)


def logged_steps(dir: Path, metric: str) -> list[LoggedSteps | None]:
    """What each attempt logged of the metric, latest first."""
    if not (dir / JOURNAL).exists():
        return []
    with (dir / JOURNAL).open(encoding="utf-8", errors="replace") as journal:
        attempts = [[point.step for point in attempt.get(metric, ())] for attempt in reversed(_attempts(journal))]
    return [LoggedSteps(min(steps), max(steps), len(steps)) if steps else None for steps in attempts]


class JournalFeed:
    """Follows the journal from where it ends now."""

    def __init__(self, dir: Path) -> None:
        self._file = GrowingFile(dir / JOURNAL, skip_present=True)

    def read(self) -> Gained:
        entries = list(filter(None, map(entry_of, self._file.lines(longest=1 << 20))))
        readings: list[Reading] = [(name, step, value) for step, values, _ in entries for name, value in values.items()]
        return Gained(readings, entries[-1][0] if entries else None)

    def close(self) -> None:
        pass


def _attempts(lines: Iterable[str]) -> list[dict[str, list[Point]]]:
    """What each attempt reported, by metric. Only the latest attempt may be empty."""
    attempts: list[dict[str, list[Point]]] = [{}]
    for entry in map(entry_of, lines):
        if entry is None:
            attempts += [{}] * bool(attempts[-1])
            continue
        step, values, episodes = entry
        for name, value in values.items():
            attempts[-1].setdefault(name, []).append(Point(step, value, episodes))
    return attempts


def entry_of(text: str) -> tuple[float, dict[str, float], int] | None:
    """Parses a line of the journal. Returns None for one that is blank, cut short, or written by the user's code."""
    try:
        step, values, *episodes = json.loads(text)
        return step + 0, {name: value + 0 for name, value in values.items()}, int(episodes[0]) if episodes else 1
    except (ValueError, TypeError, AttributeError):
        return None
