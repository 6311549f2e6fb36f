"""Other tools' searches, with their default settings. Each is told every result before its next proposal.

A proposal takes the nearest candidate, and each of its runs draws one of that candidate's recorded seeds.
A search returns the candidate that the tool recommends, by the number of runs spent.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from benchmarks.replay.tables import Table
from sweep.model import Params
from sweep.search_spaces.spaces import Dimension


def optuna_search(table: Table, budget: int, rng: np.random.Generator, sampler: str, seeds: int) -> dict[int, int]:
    """A trial's value is the mean of `seeds` runs, and Optuna recommends its best trial.

    Optuna's samplers don't know the budget, so one search gives the recommendation at every smaller budget too.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seeded = getattr(optuna.samplers, sampler)(seed=int(rng.integers(2**31)))
    study = optuna.create_study(direction="maximize", sampler=seeded)
    candidates, recommended = [], {}
    for spent in range(seeds, budget + 1, seeds):
        trial = study.ask()
        candidates.append(table.nearest(_suggest(trial, table.space)))
        study.tell(trial, float(rng.choice(table.scores[candidates[-1]], seeds).mean()))
        recommended |= dict.fromkeys(range(spent, spent + seeds), candidates[study.best_trial.number])
    return recommended


def _suggest(trial: optuna.Trial, space: Mapping[str, Dimension]) -> Params:
    values: dict[str, Any] = {}
    for name, dimension in space.items():
        if not all(values.get(other) in allowed for other, allowed in dimension.when.items()):
            continue
        if dimension.choices:
            values[name] = trial.suggest_categorical(name, dimension.choices)
        else:
            # Whole numbers are rounded here, since GPSampler takes several times as long with `suggest_int`.
            value = trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
            values[name] = round(value) if dimension.integer else value
    return values


def smac_search(table: Table, budget: int, rng: np.random.Generator, seeds: int) -> dict[int, int]:
    """SMAC's facade for hyperparameter optimisation, which recommends its incumbent.

    With `seeds` of 1 it is told that the objective is deterministic. Otherwise it races each challenger against the
    incumbent on up to `seeds` seeds. It sizes its initial design by the budget, so a search holds for that budget only.
    """
    from smac import HyperparameterOptimizationFacade as Facade
    from smac import Scenario
    from smac.runhistory import TrialValue

    seed = int(rng.integers(2**31))
    with tempfile.TemporaryDirectory() as folder:
        space = _configuration_space(table.space, seed)
        scenario = Scenario(space, output_directory=Path(folder), deterministic=seeds == 1, n_trials=budget, seed=seed)
        intensifier = Facade.get_intensifier(scenario, max_config_calls=seeds)
        smac = Facade(scenario, intensifier=intensifier, logging_level=False)
        for _ in range(budget):
            trial = smac.ask()
            score = rng.choice(table.scores[table.nearest(_plain(trial.config))])
            smac.tell(trial, TrialValue(cost=-float(score)), save=False)
        return {budget: table.nearest(_plain(smac.intensifier.get_incumbent()))}


def _configuration_space(space: Mapping[str, Dimension], seed: int) -> Any:
    from ConfigSpace import Categorical, ConfigurationSpace, Float, InCondition, Integer

    built = ConfigurationSpace(seed=seed)
    for name, dimension in space.items():
        if dimension.choices:
            built.add(Categorical(name, dimension.choices))
        else:
            kind = Integer if dimension.integer else Float
            built.add(kind(name, (dimension.low, dimension.high), log=dimension.log))
        for other, allowed in dimension.when.items():
            built.add(InCondition(built[name], built[other], list(allowed)))
    return built


def _plain(configuration: Mapping[str, Any]) -> Params:
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in configuration.items()}
