"""A comparison as strict JSON, and as arrays for rliable."""

from typing import Any

import numpy as np

from sweep.analysis.aggregates import Scores
from sweep.analysis.comparison import Pair, ValuedMethod
from sweep.analysis.methods import Env
from sweep.analysis.tuning import Sensitivity
from sweep.report.cautions import all_cautions
from sweep.report.comparison import sentences
from sweep.report.comparison.curves import band
from sweep.report.comparison.plots import thresholds
from sweep.report.comparison.tables import profile_of
from sweep.report.comparison.view import ComparisonView
from sweep.report.documents import finite, interval_json, plain_params


def all_warnings(view: ComparisonView) -> list[str]:
    """Those about the comparison, and then those about the results that it rests on."""
    return [*sentences.warnings(view), *all_cautions(view.results)]


def comparison_json(view: ComparisonView) -> dict[str, Any]:
    compared = view.compared
    on_tuning = [sentences.near_note(view), *sentences.bias_notes(view)] if view.any_tuned else []
    return {
        "name": view.results.name,
        "verdict": sentences.verdict(view),
        "winner": view.name(compared.winner) if compared.winner else None,
        "warnings": all_warnings(view),
        "notes": [*sentences.notes(view), *on_tuning],
        "envs": [env or "" for env in compared.shared],
        "scales": {env or "": list(scale.bounds) for env, scale in compared.scales.items()},
        "methods": [_method(view, valued) for valued in compared.methods],
        "pairs": [_pair(view, pair) for pair in compared.pairs],
    }


def _method(view: ComparisonView, valued: ValuedMethod) -> dict[str, Any]:
    at, own = thresholds(view), valued.sensitivity
    return {
        "name": view.name(valued),
        "tuned": bool(valued.method.tunings),
        "budget": {"runs": valued.budget, "configs": valued.configs_tried},
        "envs": {env or "": _on_env(valued, env) for env in valued.estimates},
        "aggregate": {"iqm": finite(valued.iqm), "interval": interval_json(valued.interval)},
        "profile": _rows(at, *profile_of(view, valued, at)),
        "sensitivity": own and _sensitivity(own),
    }


def _on_env(valued: ValuedMethod, env: Env) -> dict[str, Any]:
    estimate, config, runs = valued.estimates[env], valued.method.configs[env], valued.method.runs[env]
    curve = band(valued, env)
    return {
        "n": estimate.n,
        "mean": finite(estimate.mean),
        "ci": interval_json(estimate.ci),
        "interval": interval_json(estimate.interval),
        "config": config.key,
        "params": plain_params(config.params),
        "diverged": sum(result.state == "diverged" for result in runs),
        "missing": len(runs) - estimate.n,
        "curve": _rows(curve.steps, curve.mean, curve.low, curve.high) if curve else [],
    }


def _sensitivity(own: Sensitivity) -> dict[str, Any]:
    return {"near_best": own.near, "expected_best": _rows(own.budgets, own.expected), "adaptive": own.adaptive}


def _pair(view: ComparisonView, pair: Pair) -> dict[str, Any]:
    return {
        "a": view.name(pair.first),
        "b": view.name(pair.second),
        "probability": pair.improvement.probability,
        "interval": interval_json(pair.improvement.interval),
        "p": pair.p,
        "p_after_luck": pair.p_after_luck,
        "better": view.name(pair.better) if pair.better else None,
    }


def _rows(*columns: Scores) -> list[list[float | None]]:
    return [list(map(finite, row)) for row in np.column_stack(columns).tolist()]


def score_arrays(view: ComparisonView, normalized: bool) -> dict[str, Scores]:
    """Each method's scores, seeds × shared environments. Every environment is cut to the method's fewest seeds."""
    compared, arrays = view.compared, {}
    for valued in compared.methods:
        raw = [np.array(compared.scales[env].scores(valued.method.runs[env])) for env in compared.shared]
        columns = valued.scaled if normalized else raw
        arrays[view.name(valued)] = np.column_stack([scores[: min(map(len, raw))] for scores in columns])
    return arrays
