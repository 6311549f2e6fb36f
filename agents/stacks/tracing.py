"""A CPU's counterpart of a CUDA graph: the operations that a function ran, as a list that can be run again.

For small networks most of an update is spent in Python, `vmap` and autograd. The list has only the arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]  # shape, strides and offset


class _Made(NamedTuple):
    """A tensor that an earlier operation made, or a view of it."""

    number: int
    view: Geometry | None
    dtype: torch.dtype | None  # if the view reads the memory as another type


@dataclass
class _Operation:
    function: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]
    makes: list[tuple[int, int]] = field(default_factory=list)  # a position among its results, and its number
    frees: list[int] = field(default_factory=list)  # so that the allocator hands out memory that is still cached


class Trace:
    """Runs `function` once. Tensors that it did not make, its inputs among them, are read again at each `replay`."""

    def __init__(self, function: Callable[..., Tensor | tuple[()]], inputs: Sequence[Tensor]) -> None:
        with _Recorder() as recorder:
            self.result = function(*inputs)
            if isinstance(self.result, Tensor):  # a tensor that outlives each replay, as a CUDA graph's result does
                self.result = recorder.lasting_copy(self.result)
        self.operations = recorder.operations
        for number, operation in recorder.last_uses.items():
            operation.frees.append(number)

    def replay(self) -> None:
        torch.set_flush_denormal(True)  # the moments of unused weights decay into denormal floats, which are slow
        try:
            self._run()
        finally:
            torch.set_flush_denormal(False)

    def _run(self) -> None:
        made: dict[int, Tensor] = {}
        for operation in self.operations:
            keywords = {name: _filled(value, made) for name, value in operation.keywords.items()}
            result = operation.function(*[_filled(value, made) for value in operation.arguments], **keywords)
            for position, number in operation.makes:
                made[number] = result if isinstance(result, Tensor) else result[position]
            for number in operation.frees:
                del made[number]


def _filled(value: Any, made: dict[int, Tensor]) -> Any:
    if type(value) is _Made:
        tensor = made[value.number]
        if value.dtype is not None:
            tensor = torch.empty(0, dtype=value.dtype).set_(tensor.untyped_storage())
        return tensor if value.view is None else tensor.as_strided(*value.view)
    return [_filled(each, made) for each in value] if type(value) is list else value


class _Recorder(TorchDispatchMode):
    """Sees each operation below `vmap` and autograd. It knows tensors by their memory, so it leaves views out."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations: list[_Operation] = []
        self.made: dict[int, tuple[Tensor, Geometry]] = {}  # by address; holding the tensor keeps that unique
        self.last_uses: dict[int, _Operation] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.lift_fresh.default:  # a `torch.tensor(...)`, which must be new at each replay
            func = torch.ops.aten.lift_fresh_copy.default
        operation, kwargs = _Operation(func, [], {}), kwargs or {}
        read: set[int] = set()
        operation.arguments = [self.described(value, read) for value in args]
        operation.keywords = {name: self.described(value, read) for name, value in kwargs.items()}
        result = func(*args, **kwargs)
        for position, tensor in enumerate(result if isinstance(result, list | tuple) else [result]):
            if isinstance(tensor, Tensor) and (address := _address(tensor)) and address not in read:
                self.made[address] = tensor, _geometry(tensor)
                operation.makes.append((position, address))
        if operation.makes or (func._schema.is_mutable and torch.Tag.inplace_view not in func.tags):
            self.operations.append(operation)
            used = (read & self.made.keys()) | {address for _, address in operation.makes}
            self.last_uses |= dict.fromkeys(used, operation)
        return result

    def described(self, value: Any, read: set[int]) -> Any:
        if isinstance(value, list | tuple):
            return [self.described(each, read) for each in value]
        if not isinstance(value, Tensor):
            return value
        read.add(address := _address(value))
        if address not in self.made:
            return value.detach()
        (tensor, geometry), view = self.made[address], _geometry(value)
        if value.dtype != tensor.dtype:
            return _Made(address, view, value.dtype)
        return _Made(address, None if view == geometry else view, None)

    def lasting_copy(self, tensor: Tensor) -> Tensor:
        copy = torch.empty(tensor.shape, dtype=tensor.dtype)
        if self.made.pop(address := _address(copy), None):
            del self.operations[-1], self.last_uses[address]
        return copy.copy_(tensor.detach())


def _address(tensor: Tensor) -> int:
    """0 for a tensor without elements, which never needs making again."""
    return tensor.untyped_storage().data_ptr()


def _geometry(tensor: Tensor) -> Geometry:
    return tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
