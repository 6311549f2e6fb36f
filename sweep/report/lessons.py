"""What a search has learned: which hyperparameters matter, whether a range ends too soon, and whether to go on."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from sweep.analysis.groups import Analysis, overall
from sweep.analysis.samples import is_whole_group
from sweep.analysis.scores import sign_of
from sweep.model import Config, GroupResults, Params
from sweep.report.labels import Labels, is_plottable, printable, value_text
from sweep.report.numbers import precision
from sweep.search_spaces.problems import first_few
from sweep.search_spaces.settings import flatten
from sweep.search_spaces.spaces import Dimension, canonical
from sweep.strategies.domain import Domain
from sweep.strategies.gp.candidates import GridCandidates

if TYPE_CHECKING:
    from sweep.analysis.effects import Effect, Point

LEVELS = 21  # at which a range's effect is worked out
BACKGROUND = 128
EDGE = 0.1  # of a range
WORTH_MORE_BUDGET = 0.15  # of the leader's margin over a typical configuration


@dataclass(frozen=True)
class Lesson:
    name: str
    values: tuple[Any, ...]  # of the levels
    ordered: bool
    effect: "Effect"  # in which larger is better
    sign: int  # -1 if lower scores are better

    @property
    def best(self) -> Any:
        return self.values[self.effect.means.index(max(self.effect.means))]

    @property
    def best_text(self) -> str:
        """With the fewest digits that tell it from the other levels, so that a gamma of 0.998 is not written as 1.0."""
        if not self.ordered:
            return value_text(self.best)
        gap = min(abs(value - self.best) or math.inf for value in self.values)
        texts = (value_text(self.best, digits) for digits in range(2, 18))
        return next(text for text in texts if abs(float(text) - self.best) <= gap / 4)

    @property
    def scores(self) -> list[float]:
        return [self.sign * mean for mean in self.effect.means]


@dataclass(frozen=True)
class _Layout:
    """Where the configurations lie, by key, and each name's levels: their values by their positions."""

    points: Mapping[str, "Point"]
    choices: Sequence[int]
    levels: Mapping[str, Mapping[float, Any]]
    background: Sequence["Point"]


def can_have_lessons(group: GroupResults, env: str | None) -> bool:
    """Only a search or a grid on a budget has lessons, and only over all its environments."""
    return bool(group.space or group.model) and is_whole_group(group, env)


def lessons(group: GroupResults, analysis: Analysis) -> list[Lesson]:
    """Returns a lesson for each hyperparameter that varies, the most important first. With few results it is empty."""
    scored = {row.key: row.sample.scores for row in analysis.ranked if row.sample.scores}
    if not can_have_lessons(group, analysis.env) or not scored:
        return []
    from sweep.analysis.effects import Trials, effects  # SciPy's optimisers are slow to import

    layout = _of_space(group) if group.space else _of_grid(group)
    sign, keys = sign_of(group.scoring), [key for key in layout.points if key in scored]
    points = [layout.points[key] for key in keys]
    covered = {
        name: _covered(levels, [point[index] for point in points], ordered=not layout.choices[index])
        for index, (name, levels) in enumerate(layout.levels.items())
    }
    trials = Trials(
        tuple(layout.choices),
        tuple(points),
        tuple(tuple(sign * score for score in scored[key].values()) for key in keys),
        tuple(map(tuple, covered.values())),
        tuple(layout.background),
    )
    found = [
        Lesson(name, tuple(levels.values()), not count, effect, sign)
        for (name, levels), count, effect in zip(covered.items(), layout.choices, effects(trials), strict=False)
        if len(levels) > 1
    ]
    return sorted(found, key=lambda lesson: (not lesson.effect.established, -lesson.effect.share))


def _covered(levels: Mapping[float, Any], places: Sequence[float | None], ordered: bool) -> dict[float, Any]:
    """Returns the levels that lie among the scored `places`. Beyond those, runs failed or `require` allowed none."""
    seen = {place for place in places if place is not None} or {min(levels)}
    if not ordered:
        return {place: value for place, value in levels.items() if place in seen}
    first = max((place for place in levels if place <= min(seen)), default=0)
    last = min((place for place in levels if place >= max(seen)), default=1)
    return {place: value for place, value in levels.items() if first <= place <= last}


def _values(config: Config) -> Params:
    return {"agent": config.trainer.name} | flatten({**config.helpers, **config.params})


def _domain(group: GroupResults) -> Domain:
    space = group.space or {}
    return Domain(space, {name: value for name, value in _values(group.configs[0]).items() if name not in space})


def _of_space(group: GroupResults) -> _Layout:
    """Lays out a search.

    A baseline or a start from outside the space is left out, since it would distort the effects.
    """
    domain = _domain(group)
    space, points = domain.space, {}
    for config in group.configs:
        values = domain.as_searched(_values(config))
        point = tuple(domain.encode(values))
        if len(point) - point.count(None) == len(values):
            points[config.key] = point
    background = [tuple(domain.encode(values)) for values in islice(domain.draws(random.Random(0)), BACKGROUND)]
    choices = [len(dimension.choices or ()) for dimension in space.values()]
    return _Layout(points, choices, {name: domain.levels(name, LEVELS) for name in space}, background)


def _of_grid(group: GroupResults) -> _Layout:
    configs = {config.key: config.values() for config in group.configs}
    # Among [auto, 0.01, 0.1, 1] the best may be auto, which has no place on a line.
    mixed = {name for values in configs.values() for name, value in values.items() if not is_plottable(value)}
    few = {name for name in mixed if len({canonical(values.get(name)) for values in configs.values()}) <= LEVELS}
    grid = GridCandidates(configs, unordered=few)
    points = {config.key: tuple(grid.point({"key": config.key})) for config in group.configs}
    levels = {}
    for name, found in grid.levels.items():
        stride = 1 + len(found.values) // LEVELS if found.ordered else 1
        levels[name] = {
            found.positions[canonical(value)]: value for value in (*found.values[::stride], found.values[-1])
        }
    return _Layout(points, grid.choices, levels, list(points.values())[:BACKGROUND])


def sentences(group: GroupResults, analysis: Analysis) -> list[str]:
    """What the summary and the page say of the search."""
    return [*_what_mattered(group, analysis), *_about_the_budget(group)]


def _what_mattered(group: GroupResults, analysis: Analysis) -> list[str]:
    """A sentence for each established effect, and one for the rest."""
    if not can_have_lessons(group, analysis.env) or not analysis.leader:
        return []
    if not (found := lessons(group, analysis)):
        whole = " trained in full" if any(result.state == "stopped" for result in group.runs) else ""
        return [f"To say which hyperparameters matter, a search needs 10 configurations{whole}, with varied scores."]
    digits, said = precision(analysis), []
    for lesson in (lesson for lesson in found if lesson.effect.established):
        best = f"{'near' if lesson.ordered else 'at'} {lesson.best_text}"
        gain = f"{digits.number(lesson.effect.gain)} (95% interval {digits.interval(lesson.effect.gain_interval)})"
        said.append(f"{printable(lesson.name)} matters: it is best {best}, by {gain} over its worst value.")
    if rest := [printable(lesson.name) for lesson in found if not lesson.effect.established]:
        names = first_few(rest, 12) if said else "any hyperparameter"
        said.append(f"No effect is established for {names}, though these runs may have missed one.")
    return said


def more_budget_helps(group: GroupResults) -> bool | None:
    """None unless a model has ended its search with a view on that."""
    headroom = group.model.headroom if group.model else None
    return None if headroom is None else headroom >= WORTH_MORE_BUDGET


def _about_the_budget(group: GroupResults) -> list[str]:
    if not group.model or (headroom := group.model.headroom) is None:
        return []
    gain = "over 100%" if headroom > 1 else f"about {headroom:.0%}" if headroom >= 0.01 else "under 1%"
    reason = f"more runs may widen the leader's margin over a typical configuration by {gain}"
    if not more_budget_helps(group):
        return [f"More budget is unlikely to help much: {reason}."]
    key = "search.budget" if group.space else "race.budget"
    return [f"More budget is likely to help: {reason}. Raise {key}, and the search goes on from here."]


def edges(group: GroupResults, labels: Labels) -> Iterator[str]:
    """A warning where the leader lies at the end of a range, and the score is seen to improve towards that end."""
    if not group.space or not group.decided or (analysis := overall(group)).leader is None:
        return
    domain = _domain(group)
    leader = domain.as_searched(_values(next(each for each in group.configs if each.key == analysis.leader.key)))
    for lesson in lessons(group, analysis):
        value, dimension = leader.get(lesson.name), group.space[lesson.name]
        if not (lesson.ordered and lesson.effect.established and is_plottable(value)):
            continue
        place, best = _share_of_range(dimension, value), _share_of_range(dimension, lesson.best)
        for end, key, bound in ((0, "low", dimension.low), (1, "high", dimension.high)):
            if abs(place - end) <= EDGE + 1e-9 and abs(best - end) <= 1.5 * EDGE + 1e-9:
                setting = " ".join(labels.settings(analysis.leader.key, [lesson.name]))
                where = "at" if dimension.low <= value <= dimension.high else "past"
                yield (
                    f"The leader has {setting}, {where} the edge of its range "
                    f"({key}: {value_text(bound)}), and the score improves towards that edge. Better values may lie "
                    "beyond it. Widen the range and raise search.budget, and the search keeps its runs."
                )


def _share_of_range(dimension: Dimension, value: Any) -> float:
    """0 at `low` or below it, and 1 at `high` or above it."""
    inside = min(max(value, dimension.low), dimension.high)
    low, place, high = map(dimension.to_scale, (dimension.low, inside, dimension.high))
    return (place - low) / (high - low)
