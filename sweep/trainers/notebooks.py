"""Digests of what a function from a notebook or a script's top level uses: its globals, and theirs in turn."""

import dis
import hashlib
import inspect
import pickle
import types
from collections.abc import Callable, Iterator
from typing import Any


def globals_used(function: Callable[..., Any]) -> dict[str, str]:
    """Each global or enclosed variable that the function reaches by name, with a digest of its value.

    The digests stay the same when the notebook is restarted, and its cells are run in another order.
    """
    digests: dict[str, str] = {}
    waiting = {"": function} if _travels_whole(function) else {}
    while waiting:
        name, value = waiting.popitem()
        describer = _Describer()
        describer.dump(value)
        digests[name] = describer.hash.hexdigest()[:16]
        waiting |= {used: value for used, value in describer.used.items() if used not in digests}
    return {f"the variable {name}" if name else f"{function.__name__}()": digest for name, digest in digests.items()}


def _travels_whole(thing: Any) -> bool:
    """Whether its code is sent to the runs. A run imports any other function or class from its module."""
    return thing.__module__ in ("__main__", None) or "<locals>" in thing.__qualname__ or thing.__name__ == "<lambda>"


class _Describer(pickle.Pickler):
    """Pickles a value into a hash, leaving out addresses, line numbers and the order of sets."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.used: dict[str, Any] = {}
        self._seen: dict[int, tuple[int, Any]] = {}
        super().__init__(types.SimpleNamespace(write=self.hash.update))

    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError):  # only cloudpickle knows its kind
            self.hash = hashlib.sha256(type(value).__qualname__.encode())

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str):  # pickle refers back to a string that it has met, which depends on interning
            return value.encode(errors="backslashreplace")
        if isinstance(value, set | frozenset):
            return sorted(repr(item) if " at 0x" not in repr(item) else "" for item in value)
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_names, list(value.co_consts)]
        if isinstance(value, types.FunctionType | type) and _travels_whole(value):
            known = id(value) in self._seen
            self._seen.setdefault(id(value), (len(self._seen), value))
            return self._seen[id(value)][0] if known else self._definition(value)
        if type(value).__module__.startswith("torch") and hasattr(value, "detach"):  # its pickle holds an address
            return value.detach().cpu().double().numpy().tobytes()
        return None

    def _definition(self, value: types.FunctionType | type) -> list[Any]:
        if isinstance(value, type):
            members = {name: _unwrapped(member) for name, member in vars(value).items()}
            own = {n: m for n, m in members.items() if inspect.isfunction(m) or not n.startswith(("__", "_abc_"))}
            return [list(value.__bases__), {n: m for n, m in own.items() if not inspect.isdatadescriptor(m)}]
        code = value.__code__
        self.used |= {name: value.__globals__[name] for name in _global_names(code) if name in value.__globals__}
        enclosed = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
        return [code, value.__defaults__, value.__kwdefaults__, enclosed]


def _unwrapped(member: Any) -> Any:
    """The function inside a property, a static method or a class method."""
    return next((getattr(member, name) for name in ("fget", "__func__", "func") if hasattr(member, name)), member)


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
