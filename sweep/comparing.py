"""What `sweep compare` trains: the fresh seeds that tuned methods lack."""

from numbers import Integral

from sweep.analysis.methods import Method
from sweep.coordinator.executors import Placement
from sweep.coordinator.schedule import CONFIRM_SEEDS
from sweep.coordinator.session import Conclusion, RunOptions, train_sweep
from sweep.model import FIRST_FRESH_SEED
from sweep.planning.plan import Plan
from sweep.planning.survey import survey
from sweep.report.comparison.view import checked_methods
from sweep.report.progress import ProgressDisplay
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.structure import MAX_RUNS


def train_fresh_seeds(plan: Plan, seeds: int | None, placement: Placement, display: ProgressDisplay) -> Conclusion:
    """Gives each tuned method's leader `seeds` fresh seeds: by default the largest `confirm` of the groups, or ten.

    If none is missing it takes no lock and writes nothing. Raises `Refused` if the methods can't be compared.
    """
    results = survey(plan)
    tuned = [method for method in checked_methods(results) if method.tunings]
    names = {method.name for method in tuned}
    if seeds is None:
        seeds = max((group.group.confirm for group in plan.groups if group.name in names), default=0) or CONFIRM_SEEDS
    most = MAX_RUNS // max(1, sum(len(method.runs) for method in tuned))
    if not isinstance(seeds, Integral) or not 1 <= seeds <= most:
        raise Refused(f"The number of fresh seeds is {seeds!r}; it must be a whole number from 1 to {most:,}.")
    if plan.record.imported or not any(_lacks_seeds(method, seeds) for method in tuned):
        return Conclusion(results, 0, (), None)
    return train_sweep(plan, RunOptions(placement, confirming=True, leader_seeds=dict.fromkeys(names, seeds)), display)


def _lacks_seeds(method: Method, seeds: int) -> bool:
    wanted = set(range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + seeds))
    ended = (
        {r.run.seed for r in runs if r.state in ("done", "diverged") or r.by_hand} for runs in method.runs.values()
    )
    return any(not wanted <= found for found in ended)
