"""Which hyperparameters mattered in a search, by Optuna's PED-ANOVA."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from sweep.model import Params

FEWEST_CONFIGURATIONS = 10


def importances(ranked: Sequence[Params], space: Mapping[str, Any]) -> dict[str, float]:
    """Shares that sum to 1, largest first, from the searched values of configurations ranked best first.

    PED-ANOVA asks where the best configurations lie, so it needs only their order. A race's order is sound even though
    its means rest on different numbers of seeds. Empty if there is too little to go on.
    """
    seen = {name: [values[name] for values in ranked if name in values] for name in space}
    distributions = {name: found for name in space if (found := _distribution(seen[name], space[name]))}
    if len(ranked) < FEWEST_CONFIGURATIONS or len(distributions) < 2:
        return {}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="minimize")
    optuna.logging.set_verbosity(verbosity)
    study.add_trials(_trial(values, distributions, rank) for rank, values in enumerate(ranked))
    # Optuna's default is the best tenth, and it advises at least five.
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=max(0.1, 5 / len(ranked)))
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator, params=list(distributions))
    return {name: float(share) for name, share in shares.items()}


def _distribution(values: Sequence[Any], dimension: Any) -> BaseDistribution | None:
    """Over the values seen, since a baseline may lie outside the space. None if they are all one."""
    texts = sorted(set(map(_text, values)))
    if len(texts) < 2:
        return None
    if dimension.choices is None and all(type(value) in (int, float) and abs(value) < 1e300 for value in values):
        return FloatDistribution(min(values), max(values), log=dimension.log and min(values) > 0)
    return CategoricalDistribution(texts)


def _trial(values: Params, distributions: Mapping[str, BaseDistribution], rank: int) -> optuna.trial.FrozenTrial:
    active = {name: distribution for name, distribution in distributions.items() if name in values}
    params = {
        name: values[name] if isinstance(d, FloatDistribution) else _text(values[name]) for name, d in active.items()
    }
    return optuna.trial.create_trial(params=params, distributions=active, value=rank)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
