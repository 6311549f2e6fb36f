"""Which figures a group gets, and in what order."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from sweep.analysis.collapses import Falls, falls_of
from sweep.analysis.groups import analyse
from sweep.analysis.samples import OVERALL, is_whole_group
from sweep.model import GroupResults
from sweep.report.labels import Labels
from sweep.report.plots import curves, hyperparameters, overview, search, seeds
from sweep.report.plots.style import Plot, View, colours


def views(group: GroupResults, earlier_colours: Mapping[str, str] = MappingProxyType({})) -> list[View]:
    """The group's answer first; then, if that is an average, each environment."""
    labels, keys = Labels(group), [config.key for config in group.configs]
    *per_env, overall = analyse(group)
    falls = [falls_of(group, analysis, keys) for analysis in per_env or [overall]]
    together = {key: sum((each[key] for each in falls), Falls()) for key in keys}
    palette = colours(group, overall, together, earlier_colours)
    pairs = zip((overall, *per_env), (together, *falls), strict=False)
    return [View(group, analysis, labels, palette, own) for analysis, own in pairs]


def plots(view: View, learning_curves: Callable[[View], Plot | None] = curves.learning_curves) -> list[Plot]:
    found = [seeds.stability(view), seeds.confirmation(view), seeds.whole_field(view)]
    if view.analysis.env != OVERALL:
        found.append(learning_curves(view))
    found.append(seeds.against_baseline(view))
    if is_whole_group(view.group, view.analysis.env):
        if view.group.space or view.group.model:
            found += [search.best_so_far(view), search.importance(view), *search.effects(view)]
        found += [hyperparameters.against_one(view, name) for name in view.labels.varying]
        found += [hyperparameters.against_two(view), overview.against_time(view), overview.parallel(view)]
    return [plot for plot in found if plot]
