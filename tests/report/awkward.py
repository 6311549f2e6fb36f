"""Sweeps in every state that a report can meet."""

import math
import os
import sys
from dataclasses import replace

from sweep.model import Failure, GroupResults, Outcome, Round, Scoring, Trainer
from tests.analysis.sweeps import (
    BY_HAND,
    FAILED,
    NAN,
    PENDING,
    config,
    curve,
    grid,
    group,
    half_done,
    key,
    race,
    result,
    sweep,
)
from tests.strategies.settling import around, settled

MARKUP = '</script><img src=x onerror="window.hit=1"><a href="x">$x$ %{x} &amp;</a>'


def of_configs(configs, env=None, **more):
    runs = [result(c, seed, [seed, i + seed / 4], env) for i, c in enumerate(configs) for seed in range(5)]
    return GroupResults("main", (env,), tuple(configs), tuple(runs), **more)


def with_markup():
    configs = [config(MARKUP, **{MARKUP: MARKUP, "b": 1}), config(**{MARKUP: "plain", "b": 2})]
    whole = of_configs(configs, MARKUP, baseline=configs[0].key)
    failed = result(configs[0], 9, Outcome("failed", failure=Failure("exception", MARKUP, MARKUP)), MARKUP)
    groups = replace(whole, name=MARKUP, runs=(*whole.runs, failed)), whole
    return replace(sweep(*groups, definition=MARKUP, notices=(MARKUP,)), name=MARKUP)


def at_the_early_look():
    stopped = Outcome("stopped", {"return": curve([1, 2])}, stopped_at=200)
    rounds = Round(2, 1, 0.3, (key("a"), key("b"))), Round(1, 5)
    return group({"a": [stopped], "b": [PENDING]}, rounds=rounds)


def not_utf8():
    configs = [config(ODD, **{ODD: ODD}), config(**{ODD: [ODD]})]
    outcome = Outcome("finished", {ODD: curve([1, 2])})
    failed = Outcome("failed", failure=Failure("exception", ODD, ODD))
    scoring = Scoring(metric=ODD)
    runs = [result(c, seed, what, ODD, scoring) for c in configs for seed, what in enumerate([outcome, failed])]
    return GroupResults("main", (ODD,), tuple(configs), tuple(runs), scoring)


ODD = os.fsdecode(b"caf\xe9")
BIG = sys.float_info.max
LARGEST_FLOATS = {
    "a": [[-BIG, BIG, BIG] * 100] * 4 + [1.7e308],
    "b": [-BIG, -1.7e308, [BIG, -BIG], -1.6e308, -1.7e308],
    "c": [BIG, -BIG] * 3,
    "d": [BIG, -BIG],
}
IMPORTED = Trainer("imported", "wandb")
GROUPS = {
    "grid": lambda: grid(fresh=5),
    "one seed": lambda: grid(seeds=1),
    "environments": lambda: grid(seeds=2, envs=("Pendulum-v1", "Hopper-v5"), fresh=2),
    "half done": half_done,
    "race": race,
    "early look": at_the_early_look,
    "not started": lambda: group({"a": [PENDING], "b": [PENDING]}),
    "nothing proposed": lambda: GroupResults("main", (None,), (), (), rounds=(Round(9, 1), Round(3, 3))),
    "all lost": lambda: group({"a": [NAN, FAILED], "b": [[1, NAN], FAILED]}, baseline="a"),
    "stopped by hand": lambda: group({"a": [1, 2, BY_HAND], "b": [BY_HAND] * 3}, fresh={"a": [1, BY_HAND]}),
    "all stopped by hand": lambda: group({name: {"x": [BY_HAND], "y": [BY_HAND]} for name in "ab"}, baseline="a"),
    "constant": lambda: group({"a": [0] * 5, "b": [0] * 5}, baseline="a", fresh={"a": [0] * 5}),
    "alone": lambda: group({"a": [1, 2, 3]}),
    "extreme": lambda: group({"a": [[1e300], [-1e300]] * 3, "b": [[1e-300], [2e-300]] * 3}, baseline="b"),
    "largest floats": lambda: group(LARGEST_FLOATS, baseline="b", fresh={"a": [BIG, -BIG] * 3, "b": [BIG] * 5}),
    "largest floats on two environments": lambda: group(
        {name: {"x": seeds, "y": seeds[::-1]} for name, seeds in LARGEST_FLOATS.items()}, baseline="a"
    ),
    "largest floats on a narrow scale": lambda: group(
        {name: {"x": seeds, "y": [1, 2]} for name, seeds in LARGEST_FLOATS.items()},
        scoring=Scoring(normalize={"x": (0, 0.01), "y": (0, 1)}),
    ),
    "not UTF-8": not_utf8,
    "an environment to come": lambda: group({name: {"x": [1, 2], "y": [PENDING] * 2} for name in "ab"}),
    "no seed in common": lambda: group(
        {name: {"x": [1, 2, FAILED, FAILED], "y": [FAILED, FAILED, 1, 2]} for name in "ab"}, baseline="a"
    ),
    "speed": lambda: group({"a": [[1, 9]] * 5, "b": [[1, 2]] * 5}, scoring=Scoring(reduce="steps_to", threshold=5)),
    "odd values": lambda: of_configs([config(x=x, y=0) for x in (4, 4.0, "4", True, None, [4], math.inf, "")]),
    "long names": lambda: of_configs([config("学習率" * 20 + str(i), **{"p" * 90: "v" * 90 + str(i)}) for i in (1, 2)]),
    "settled": lambda: settled({"a": around(1), "b": around(0), "c": [NAN], "d": [1, BY_HAND]}, baseline="b"),
    "settled on two environments": lambda: settled(
        {name: {"x": around(0), "y": [1, NAN, 2], "z": [NAN]} for name in "ab"}, limit=8, within=0.01
    ),
    "settled on the largest floats": lambda: settled(LARGEST_FLOATS, limit=8, within=1),
    "imported": lambda: of_configs([config(trainer=IMPORTED, x=x) for x in (0, 1e-4, 1e-2)]),
}
