"""Where does a run's time go in a real environment? `throughput.py --part profiles` prints these tables."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from sweep.agents.environments.sources import FASTER
from sweep.agents.training import Job, preload, train

HOPPER_STEPS, BREAKOUT_STEPS = 204_800, 50_000
MOST_FOR_RESETS = 0.1  # the target, as a share of a random policy's run on Breakout

_SCENES, _LEARNERS = "sweep.agents.environments.scenes", "sweep.agents.learners"
_ENVIRONMENT = {
    "sweep.agents.runs:AgentRun.__init__": "set-up",
    f"{_SCENES}:Solo.reset": "resets",
    f"{_SCENES}:Solo.step": "the environment's steps",
}
_HOPPER = _ENVIRONMENT | {
    "mujoco:mj_step": "physics",
    f"{_SCENES}:Solo.step": "the rest of the environment's steps",
    f"{_LEARNERS}.normalization:ObservationNormalizer.before": "normalisation",
    f"{_LEARNERS}.normalization:ObservationNormalizer.after": "normalisation",
    f"{_LEARNERS}.normalization:RewardScaler.scale": "normalisation",
    f"{_LEARNERS}.on_policy:OnPolicyLearner.explore": "choosing actions",
    f"{_LEARNERS}.on_policy:OnPolicyLearner.train": "updates",
    "sweep.agents.policy:Policy.act": "choosing actions",
}
_EVALUATE = "sweep.agents.runs:AgentRun.evaluate"


class Stopwatch:
    """Sums the seconds spent in each part. Time in a part that is called from another counts for the inner one."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._part, self._since = "the rest", time.perf_counter()

    def switch_to(self, part: str) -> str:
        """Returns the part that was being timed."""
        now, previous = time.perf_counter(), self._part
        self.seconds[previous] += now - self._since  # type: ignore[assignment]
        self._part, self._since = part, now
        return previous

    def timed(self, function: Callable[..., Any], part: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            outer = self.switch_to(part)
            result = function(*arguments, **keywords)
            self.switch_to(outer)
            return result

        return call


@contextmanager
def timing(parts: Mapping[str, str]) -> Iterator[Counter[str]]:
    """Times the functions that the keys name, and gives the seconds of each part once the block has ended."""
    with ExitStack() as stack:
        stopwatch = Stopwatch()
        for name, part in parts.items():
            stack.enter_context(patch(name.replace(":", "."), stopwatch.timed(resolve_name(name), part)))
        yield stopwatch.seconds
        stopwatch.switch_to("the rest")


def profile(agent: str, params: dict[str, Any], env: str, steps: int, parts: Mapping[str, str]) -> Counter[str]:
    """Prints where one run with the default evaluations spends its time, and returns each part's wall seconds.

    Reading the CPU's clock at every call would cost too much, so the run's CPU time is divided by the wall's shares.
    """
    with tempfile.TemporaryDirectory() as folder:
        job = Job(agent, params, env, 0, steps, {}, Path(folder), Path(folder))
        preload(job, lambda _: None)
        start = time.process_time()
        with timing(parts) as seconds, timing({_EVALUATE: "evaluation"}) as outer:
            train(job, lambda: False, lambda _: None)
        cpu = time.process_time() - start
    print("| part | CPU s | share |\n|---|---|---|")
    rows = [*seconds.most_common(), ("all", seconds.total()), ("of which evaluation", outer["evaluation"])]
    for part, spent in rows:
        share = spent / seconds.total()
        print(f"| {part} | {share * cpu:.1f} | {share:.1%} |", flush=True)
    return seconds


def print_profiles(hopper_params: dict[str, Any]) -> None:
    print(f"\nPPO on Hopper-v4, {HOPPER_STEPS:,} steps\n")
    profile("ppo", hopper_params, "Hopper-v4", HOPPER_STEPS, _HOPPER)
    print(f"\nA random policy on Breakout, {BREAKOUT_STEPS:,} steps, in ALE's own environment\n")
    with patch.dict(FASTER, clear=True):
        profile("random", {}, "ALE/Breakout-v5", BREAKOUT_STEPS, _ENVIRONMENT)
    print("\nThe same run in ours\n")
    seconds = profile("random", {}, "ALE/Breakout-v5", BREAKOUT_STEPS, _ENVIRONMENT)
    verdict = "meets" if seconds["resets"] < MOST_FOR_RESETS * seconds.total() else "MISSES"
    print(f"\nThe resets' share {verdict} the target of under {MOST_FOR_RESETS:.0%}.")
