"""The values that an update records of itself, such as its losses, until the run makes a point of them."""

import math
from collections.abc import Mapping, Sequence

Values = dict[str, list[float]]  # by the metric's name, one for each time that it was recorded

MEASURED_STEPS = 10  # how many gradient steps a point is the mean of. The others record nothing, and so cost nothing.


class Measures:
    """`on` says whether the present gradient step is one that records."""

    def __init__(self) -> None:
        self.on = False
        self._values: Values = {}
        self._earlier: Values = {}

    def add(self, name: str, value: float) -> None:
        self._values.setdefault(name, []).append(float(value))

    def add_all(self, name: str, values: Sequence[float]) -> None:
        self._values.setdefault(name, []).extend(values)

    def extend(self, values: Mapping[str, Sequence[float]]) -> None:
        for name, more in values.items():
            if more:
                self.add_all(name, more)

    def begin_pass(self) -> None:
        """A metric that the new pass over the rollout records forgets its values from earlier passes."""
        self._earlier, self._values = self._earlier | self._values, {}

    def peek(self) -> Values:
        return self._earlier | self._values

    def take(self) -> Values:
        """All that has been recorded, which is then forgotten."""
        values, self._earlier, self._values = self.peek(), {}, {}
        return values


def means(values: Values) -> dict[str, float]:
    """Each metric's mean, if that is finite."""
    found = {name: sum(each) / len(each) for name, each in values.items() if each}
    return {name: mean for name, mean in found.items() if math.isfinite(mean)}
