"""Which figures a group gets, and in what order."""

from sweep.analysis.groups import analyse
from sweep.analysis.samples import OVERALL
from sweep.model import GroupResults
from sweep.report.labels import Labels
from sweep.report.plots import curves, hyperparameters, search, seeds
from sweep.report.plots.style import Plot, View, colours


def views(group: GroupResults) -> list[View]:
    """The group's answer first; then, if that is an average, each environment."""
    labels = Labels(group)
    *per_env, overall = analyse(group)
    palette = colours(group, overall)
    return [View(group, analysis, labels, palette) for analysis in (overall, *per_env)]


def plots(view: View, points_per_curve: int = curves.MOST_POINTS) -> list[Plot]:
    found = [seeds.stability(view), seeds.confirmation(view), seeds.whole_field(view)]
    if view.analysis.env != OVERALL:
        found.append(curves.learning_curves(view, points_per_curve))
    found.append(seeds.against_baseline(view))
    if view.analysis.env == OVERALL or len(view.group.envs) == 1:
        if view.group.space or view.group.model:
            found += [search.best_so_far(view), search.importance(view), *search.effects(view)]
        found += [hyperparameters.against_one(view, name) for name in view.labels.varying]
        found.append(hyperparameters.against_two(view))
    return [plot for plot in found if plot]
