"""What a run measures, and when it evaluates."""

from collections import deque
from collections.abc import Mapping
from typing import Any

Points = list[tuple[Any, ...]]  # a step and a value; for training episodes, also how many episodes the point holds

EVALUATIONS, EPISODES = 20, 5
MOST_POINTS = 1000  # of a training curve
FEWEST_DIAGNOSTICS, MOST_DIAGNOSTICS = 20, 100  # points in a run, to which the evaluations are added
STEPS_PER_DIAGNOSTIC = 1000  # a short run has fewer points, so that they stay a small part of its time


def next_diagnostic(after: int, steps: int) -> int:
    """The first step beyond `after` at which a run of so many `steps` records its diagnostics."""
    count = min(MOST_DIAGNOSTICS, steps // STEPS_PER_DIAGNOSTIC // FEWEST_DIAGNOSTICS * FEWEST_DIAGNOSTICS)
    return next_evaluation(after, steps, {"count": max(FEWEST_DIAGNOSTICS, count)})


def next_evaluation(after: int, steps: int, evaluation: Mapping[str, Any]) -> int:
    """The first scheduled step beyond `after`. The run's last step is always one."""
    if every := evaluation.get("every"):
        return int(min(steps, (after // every + 1) * every))
    count = evaluation.get("count") or EVALUATIONS
    number = after * count // steps + 1
    return int(min(steps, -(-number * steps // count)))


class Curves:
    """Training episodes that end in the same thousandth of the run make one point, at the last of them."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.points: dict[str, Points] = {"return": [], "train_return": [], "train_return_100": []}
        self.recent: deque[float] = deque(maxlen=100)
        self.part, self.total, self.count = -1, 0.0, 0

    @property
    def evaluated(self) -> int:
        """The step of the latest evaluation."""
        return self.points["return"][-1][0] if self.points["return"] else 0

    def add_evaluation(self, step: int, returns: list[float]) -> None:
        self.points["return"].append((min(step, self.steps), sum(returns) / len(returns)))

    def add(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.points.setdefault(name, []).append((min(step, self.steps), value))

    def add_episodes(self, step: int, returns: list[float]) -> None:
        step = min(step, self.steps)
        part = (step - 1) * MOST_POINTS // self.steps
        if part == self.part:
            del self.points["train_return"][-1], self.points["train_return_100"][-1]
        else:
            self.part, self.total, self.count = part, 0.0, 0
        self.total, self.count = self.total + sum(returns), self.count + len(returns)
        self.recent.extend(returns)
        self.points["train_return"].append((step, self.total / self.count, self.count))
        self.points["train_return_100"].append((step, sum(self.recent) / len(self.recent), self.count))

    def metrics(self) -> dict[str, Points]:
        return {name: points for name, points in self.points.items() if points}

    def state(self) -> dict[str, Any]:
        return {"points": self.points, "recent": list(self.recent), "part": [self.part, self.total, self.count]}

    def restore(self, state: dict[str, Any]) -> None:
        self.points = {name: [tuple(point) for point in points] for name, points in state["points"].items()}
        for name in ("train_return", "train_return_100"):  # older checkpoints have no counts
            self.points[name] = [(*point, 1)[:3] for point in self.points[name]]
        self.recent.extend(state["recent"])
        self.part, self.total, self.count = state["part"]
