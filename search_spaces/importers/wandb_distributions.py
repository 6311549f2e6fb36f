"""One parameter of a Weights & Biases sweep, as values or a range."""

import math
from decimal import Decimal
from typing import Any

from sweep.search_spaces.importers.draft import Draft
from sweep.search_spaces.importers.parameters import MOST_VALUES, Spec
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, did_you_mean, problem_at, shown
from sweep.search_spaces.scalars import is_number

_BOUNDED = ("int_uniform", "uniform", "log_uniform", "log_uniform_values", "inv_log_uniform", "inv_log_uniform_values")
_READS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_BOUNDED, ("min", "max")),
    **dict.fromkeys(("normal", "log_normal"), ("mu", "sigma")),
    "beta": ("a", "b"),
}
_READS |= {f"q_{name}": (*keys, "q") for name, keys in _READS.items() if not name.startswith("in")}
_DEFAULTS = {"mu": 0, "sigma": 1, "q": 1, "a": 1, "b": 1}
_LOG_STEPS = 25


class _Unusable(Exception):
    pass


def spec_of(node: Node, grid: bool, draft: Draft, problems: list[Problem]) -> Spec:
    try:
        spec = _spec(node, grid, draft)
        return _enumerated(spec) if grid and isinstance(spec, dict) else spec
    except _Unusable as error:
        problems.append(problem_at(node.place, str(error)))
    except OverflowError:
        problems.append(problem_at(node.place, "is too large to be a logarithm. Did you mean log_uniform_values?"))
    return []


def _spec(node: Node, grid: bool, draft: Draft) -> Spec:
    if not node.fields:
        raise _Unusable(f"is {shown(node.plain())}; W&B wants value, values, or min and max below it.")
    if "value" in node.fields:
        _note_unread(node, ("value",), draft)
        return [draft.as_pyyaml_reads(node.at("value"))]
    if "values" in node.fields:
        _note_unread(node, ("values",), draft)
        values = draft.as_pyyaml_reads(node.at("values"))
        if values in (None, []):
            raise _Unusable("has no values.")
        return values if isinstance(values, list) else [values]
    whole = all(type(node.at(key).value) is int for key in ("min", "max"))
    kind = str(node.at("distribution").plain() or ("int_uniform" if whole else "uniform")).lower()
    if kind not in _READS:
        raise _Unusable(f"has the distribution {kind}, which W&B doesn't have.{did_you_mean(kind, _READS)}")
    _note_unread(node, _READS[kind], draft)
    numbers = {key: _number(node, key) for key in _READS[kind]}
    if kind == "int_uniform" and not node.has("distribution") and (numbers["min"], numbers["max"]) == (0, 1):
        draft.note(f"{node.place.path} has whole bounds, so it is 0 or 1, as in W&B. For fractions write 0.0 and 1.0.")
    if grid and kind == "q_uniform":
        return _stepped(numbers, node.place.path, draft)
    if grid and "q" in numbers:
        draft.note(f"{node.place.path} is {kind}, which W&B refuses in a grid. Here it gets multiples of q.")
    spec = _range(kind.removeprefix("q_"), numbers, node.place.path, draft)
    return _quantised(spec, numbers["q"], node.place.path, draft, grid) if "q" in numbers else spec


def _note_unread(node: Node, read: tuple[str, ...], draft: Draft) -> None:
    for key, part in node.without("distribution", *read).fields.items():
        draft.leave_out(part, "All values are equally likely." if key == "probabilities" else "")


def _number(node: Node, key: str) -> float:
    value = node.at(key).plain() if node.has(key) else _DEFAULTS.get(key)
    if value is None:
        raise _Unusable(f"needs {key}, or else value or values.")
    if not is_number(value) or not math.isfinite(value):
        raise _Unusable(f"has {key} {shown(value)}; it must be a number.")
    if key in ("q", "sigma") and value <= 0:
        raise _Unusable(f"has {key} {shown(value)}; it must be above 0.")
    return value


def _range(kind: str, numbers: dict[str, float], path: str, draft: Draft) -> dict[str, Any]:
    if kind == "beta":
        draft.note(f"{path} had a beta distribution, which we lack. It is drawn evenly from 0 to 1.")
        return {"low": 0.0, "high": 1.0}
    if kind.endswith("normal"):
        low, high = numbers["mu"] - 2 * numbers["sigma"], numbers["mu"] + 2 * numbers["sigma"]
        draft.note(f"{path} had a {kind} distribution, which we lack. It is drawn evenly within two sigmas of mu.")
    else:
        low, high = numbers["min"], numbers["max"]
    if low > high:
        raise _Unusable(f"has min {low} above max {high}. Swap them.")
    if kind == "int_uniform":
        return {"low": int(low), "high": int(high)}
    if kind.endswith("_values") and low <= 0:
        raise _Unusable(f"has min {low}; on a log scale it must be above 0.")
    if "log" in kind and not kind.endswith("_values"):
        low, high = (math.exp(-high), math.exp(-low)) if kind.startswith("inv") else (math.exp(low), math.exp(high))
        draft.note(f"{path} is given in natural logarithms, so its values go from {low:.4g} to {high:.4g}.")
    return {"low": _tidy(low), "high": _tidy(high)} | ({"log": True} if "log" in kind else {})


def _tidy(number: float) -> float:
    return float(f"{number:.12g}")


def _stepped(numbers: dict[str, float], path: str, draft: Draft) -> list[Any]:
    """W&B's grid takes NumPy's arange(min, max, q): it starts at min, and leaves max out but for rounding errors."""
    low, high, q = numbers["min"], numbers["max"], numbers["q"]
    if low > high:
        raise _Unusable(f"has min {low} above max {high}. Swap them.")
    count = max(math.ceil((high - low) / q), 1)
    _check_count(count)
    number = int if low % 1 == q % 1 == 0 else float
    values = [number(Decimal(str(low)) + index * Decimal(str(q))) for index in range(count)]
    if values[-1] != high:
        draft.note(f"{path} goes from {values[0]} to {values[-1]}, since W&B's grid stops before max ({high}).")
    return values


def _quantised(spec: dict[str, Any], q: float, path: str, draft: Draft, grid: bool) -> Spec:
    """W&B's searches round each draw to a multiple of q."""

    def multiple(index: int) -> float:
        return index * q if isinstance(q, int) else _tidy(index * q)

    # A bound that lies halfway between two multiples is rounded inwards, as every draw next to it would be.
    low, high = spec["low"], spec["high"]
    first, last = math.floor(_tidy(low / q) + 0.5), math.ceil(_tidy(high / q) - 0.5)
    if first >= last:
        return [multiple(round(low / q) if low == high else first)]
    if not spec.get("log"):
        return {"low": multiple(first), "high": multiple(last), "step": q}
    if q == 1 and first > 0:
        return {"low": first, "high": last, "log": True}
    if last - first >= _LOG_STEPS and not grid:
        return spec | {"q": q}
    draws = (low * (high / low) ** (index / (_LOG_STEPS - 1)) for index in range(_LOG_STEPS))
    indices = range(first, last + 1) if last - first < _LOG_STEPS else (round(draw / q) for draw in draws)
    values = [multiple(index) for index in sorted({min(max(index, first), last) for index in indices})]
    draft.note(f"{path} took multiples of {q} on a log scale. It becomes {len(values)} of them, all equally likely.")
    return values


def _check_count(count: int) -> None:
    if count > MOST_VALUES:
        raise _Unusable(f"has {count:,} values, and the limit for a grid's axis is {MOST_VALUES:,}.")


def _enumerated(spec: dict[str, Any]) -> list[Any]:
    whole = isinstance(spec["low"], int)
    if spec.get("log") or not (whole or "step" in spec):
        raise _Unusable("is continuous, which a grid can't be. List its values, or set method to random or bayes.")
    low, high, step = (Decimal(str(spec.get(key, 1))) for key in ("low", "high", "step"))
    count = round((high - low) / step) + 1
    _check_count(count)
    return [(int if whole else float)(low + index * step) for index in range(count)]
