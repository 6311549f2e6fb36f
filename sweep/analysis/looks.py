"""What a run's early looks saw. It is kept with the run, so that training further never changes a decision."""

import contextlib

from sweep.model import CurveMissing, Outcome, Provenance


def looks_of(outcome: Outcome | None, metric: str) -> tuple[Outcome, ...]:
    """Returns the `looks` that the run's next outcome must carry.

    Those are this outcome's own looks, and the outcome itself if the run stopped at a further look.
    """
    if outcome is None:
        return ()
    if outcome.end == "stopped" and metric in outcome.metrics:
        with contextlib.suppress(CurveMissing):
            curves, made = {metric: outcome.metrics[metric]}, Provenance(engine=outcome.provenance.engine)
            look = Outcome("stopped", curves, stopped_at=outcome.stopped_at, source=outcome.source, provenance=made)
            return joined(outcome.looks, (look,))
    return outcome.looks


def joined(looks: tuple[Outcome, ...], others: tuple[Outcome, ...]) -> tuple[Outcome, ...]:
    """`looks`, and those of the `others` that go further."""
    reach = max((look.stopped_at or 0 for look in looks), default=0)
    return (*looks, *(look for look in others if (look.stopped_at or 0) > reach))


def seen_at(outcome: Outcome, metric: str, step: int | None) -> Outcome:
    """The run's first look that reached `step`, or else the outcome itself."""
    reaching = (look for look in outcome.looks if step and step <= (look.stopped_at or 0) and metric in look.metrics)
    return next(reaching, outcome)
