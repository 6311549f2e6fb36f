"""Runs a script, such as `sweep` itself, with every sweep of built-in agents made small as it is loaded.

Usage: shrunk.py STEPS SEEDS SCRIPT [ARGUMENT ...]

A sweep is first loaded as it is written, and is refused as usual if that finds a problem. Shrinking comes after
`extends` and `--set`, so it holds for presets and for Python too. It changes nothing the second time, which matters
because a stored sweep is loaded again. The manual's own scripts and functions are toys, so their sweeps stay whole.
"""

import runpy
import sys
from dataclasses import replace

from sweep.planning import plan
from sweep.search_spaces.loading import load

LIMITS = {"budget": 4, "confirm": 2, "episodes": 1, "count": 2, "jobs": 1, "cores": 1}
LONGER = 6000  # steps, where `require` may ask for some updates, or `score` for a whole episode of training


def shrink(value, name, steps, seeds):
    """Returns the value of the key `name` in a sweep file, with fewer steps, seeds and episodes."""
    if isinstance(value, dict):
        value = {"budget": LIMITS["budget"]} | value if name == "search" else value
        seeds = max(seeds, 5) if name == "settle" else seeds  # the fewest that it takes
        return {key: shrink(each, key, steps, seeds) for key, each in value.items()}
    if isinstance(value, list):
        return [shrink(each, None, steps, seeds) for each in value]
    if name == "memory":
        return "2GB"
    if type(value) is not int:
        return value
    if name in ("steps", "step", "learning_starts"):
        while value > steps:  # by tenths, so that a longer run mostly stays longer
            value = max(value // 10, steps // (4 if name == "steps" else 10))
        return value
    return min(value, (LIMITS | {"seeds": seeds}).get(name, value))


def load_shrunk(source, **options):
    whole = load(source, **options)
    if whole.problems or not any(group.builtin for group in whole.groups):
        return whole
    document = whole.document
    adaptive = bool(document.keys() & {"search", "race", "settle"})
    defaults = {"seeds": 5, "evaluation": {"count": 1 + adaptive, "episodes": 1}} | (
        {"confirm": 2} if document.keys() & {"search", "race"} else {}
    )
    steps = LONGER if "require" in document or "train_return" in str(document.get("score")) else STEPS
    small = shrink(defaults | document, None, steps, max(SEEDS, 2 * adaptive))
    small["resources"] = small.get("resources", {}) | {"workers": 1}  # each worker would import its libraries
    return replace(load(small, here=whole.here), path=whole.path, warnings=whole.warnings)


if __name__ == "__main__":
    STEPS, SEEDS = map(int, sys.argv[1:3])
    sys.argv = sys.argv[3:]
    plan.load = load_shrunk
    runpy.run_path(sys.argv[0], run_name="__main__")
