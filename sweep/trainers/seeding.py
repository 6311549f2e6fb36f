"""Seeds the global generators of Python, NumPy and torch, without importing a library that the run doesn't."""

import importlib.util
import random
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

SEEDERS: dict[str, Callable[[ModuleType, int], object]] = {
    "numpy.random": lambda module, seed: module.seed(seed),
    "torch": lambda module, seed: module.manual_seed(seed),
}


def seed_loaded(seed: int) -> None:
    random.seed(seed)
    for name, seeder in SEEDERS.items():
        if name in sys.modules:
            seeder(sys.modules[name], seed)


class SeedOnImport:
    """A finder for `sys.meta_path` that seeds a library which is first imported in the middle of a run."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in SEEDERS or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            execute(module)
            SEEDERS[name](module, self._seed)

        spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec
