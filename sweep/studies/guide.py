"""What a study's page says about itself: what its values are, and where optuna-dashboard's views can mislead."""

from sweep.analysis.samples import OVERALL
from sweep.studies.trials import StudyPlan, adds_seeds

TOPICS = ("Values", "Pruned trials", "Importance", "Contour and Rank", "Fail Trial", "Open tabs")


def guide(plan: StudyPlan) -> dict[str, str]:
    """A text for each of the `TOPICS` that applies. An open tab never fetches these again, so they hold no counts."""
    group = plan.subject.group
    searched = adds_seeds(group) or group.settling is not None
    values = "A trial is a configuration, and its value is the mean score of its tuning seeds."
    if plan.subject.env == OVERALL:
        values += " Each environment's scores are first scaled as in the report, so values move until the sweep ends."
    if searched:
        values += " Promising ones get more seeds, so a Complete trial's value can change, and many rest on one seed."
    pruned = (
        "A configuration that was stopped at an early look has no value. One whose mean is better than the leader's, "
        "but which the sweep ranks lower, is Pruned so that the best trial is the leader."
    )
    importance = (
        "It compares the best tenth of the Complete trials with the rest, and leaves out Pruned and Fail ones. "
        "With fewer than 50 Complete trials it is only a hint."
    )
    if group.space or group.model:
        importance = (
            'Do not trust the panel "Hyperparameter Importance" here. A search crowds its trials around the best '
            "values, so that panel understates the hyperparameters that matter most. When `sweep run` ends, the "
            'figure "Importance by rl-sweep\'s model" has the shares from the report, if any effect is established.'
        )
    contour = "Where trials share a point, the contour shows only the last of them, and not their mean."
    if zeros := [name for name, axis in plan.axes.items() if any(_is_zero(value) for value in axis.values.values())]:
        contour += f" Both plots leave out the trials in which {' or '.join(zeros)} is 0."
    texts = (
        values,
        searched and pruned,
        importance,
        len(plan.axes) > 1 and contour,
        "That button stops nothing, and the trial comes back. `sweep stop RUN` stops a run.",
        "Trial numbers change as trials end. Without `sweep dashboard`, reload to see changes to ended trials.",
    )
    return {topic: text for topic, text in zip(TOPICS, texts, strict=True) if text}


def _is_zero(value: object) -> bool:
    return type(value) in (int, float) and value == 0
