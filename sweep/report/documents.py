"""The analysis as strict JSON, in the shape that `sweep report --json` promises."""

import math
from collections.abc import Mapping
from typing import Any

from sweep.analysis.groups import Analysis, Standing, analyse
from sweep.analysis.samples import SeedScores
from sweep.analysis.scores import larger_is_better
from sweep.analysis.stability import spread
from sweep.model import GroupResults, SweepResults
from sweep.report.cautions import all_cautions, cautions
from sweep.report.labels import Labels
from sweep.report.lessons import Lesson, lessons, more_budget_helps
from sweep.report.wording import verdict


def report_json(results: SweepResults) -> dict[str, Any]:
    entries = []
    for group in results.groups:
        labels = Labels(group)
        warnings = [*cautions(group, labels), *results.notices]
        entries += [_entry(group, analysis, labels, warnings) for analysis in analyse(group)]
    return {"name": results.name, "warnings": all_cautions(results), "groups": entries}


def _entry(group: GroupResults, analysis: Analysis, labels: Labels, warnings: list[str]) -> dict[str, Any]:
    leader = analysis.leader.key if analysis.leader else None
    return {
        "name": group.name,
        "env": analysis.env,
        "leader": leader,
        "winner": leader if analysis.winner else None,
        "settled": analysis.settled,
        "shortfall": group.settling.shortfall if group.settling and analysis.settled else None,
        "baseline": group.baseline,
        "verdict": verdict(group, analysis, labels),
        "warnings": warnings,
        "configs": [_config(group, analysis, standing) for standing in analysis.ranked],
        "importance": list(map(_lesson, lessons(group, analysis))),
        "more_budget_helps": more_budget_helps(group),
    }


def _lesson(lesson: Lesson) -> dict[str, Any]:
    effect = lesson.effect
    return {
        "name": lesson.name,
        "established": effect.established,
        "share": finite(effect.share),
        "interval": interval_json(effect.share_interval),
        "effect": [
            {
                "value": plain_params(value),
                "mean": finite(score),
                "interval": interval_json((score - half, score + half)),
            }
            for value, score, half in zip(lesson.values, lesson.scores, effect.margins, strict=True)
        ],
    }


def _config(group: GroupResults, analysis: Analysis, standing: Standing) -> dict[str, Any]:
    sample = standing.sample
    seeds = spread(sample.scores.values(), larger_is_better(group.scoring))
    difference = analysis.differences.get(standing.key)
    return {
        "config": standing.key,
        "label": standing.config.label,
        "params": plain_params(standing.config.params),
        "n": sample.n,
        "mean": finite(sample.mean),
        "ci": interval_json(sample.estimate.ci if sample.estimate else None),
        "interval": interval_json(sample.estimate.interval if sample.estimate else None),
        "iqm": finite(seeds.iqm) if seeds else None,
        "sd": finite(seeds.sd) if seeds else None,
        "worst": finite(seeds.worst) if seeds else None,
        "diverged": sample.diverged,
        "missing": sample.missing,
        "stopped_by_hand": sample.stopped,
        "contender": standing.contender,
        "eliminated": standing.eliminated,
        "censored": sample.censored,
        "fresh": estimate_json(analysis.fresh.get(standing.key)),
        "difference": difference
        and {
            "mean": finite(difference.contrast.difference),
            "ci": interval_json(difference.contrast.ci),
            "p": finite(difference.adjusted_p),
        },
    }


def estimate_json(sample: SeedScores | None) -> dict[str, Any] | None:
    if sample is None or sample.estimate is None:
        return None
    intervals = {"ci": interval_json(sample.estimate.ci), "interval": interval_json(sample.estimate.interval)}
    return {"n": sample.n, "mean": finite(sample.mean), **intervals}


def interval_json(ci: tuple[float, float] | None) -> list[float] | None:
    return list(ci) if ci and all(map(math.isfinite, ci)) else None


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def plain_params(value: Any) -> Any:
    """Hyperparameters in strict JSON's types. An infinite one becomes the text "inf", since null means something."""
    if isinstance(value, Mapping):
        return {name: plain_params(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_params(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
