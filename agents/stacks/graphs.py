"""A function of tensors is recorded once, as a CUDA graph or a CPU's trace, and from then on replayed."""

import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sweep.agents.stacks.tracing import Trace


class _Recorded(NamedTuple):
    graph: "torch.cuda.CUDAGraph | Trace | None"  # None for a function that can't be recorded
    inputs: list[Tensor]
    result: Any


class Graphs:
    """`rehearsing` gives a context that undoes what a function does."""

    def __init__(self, device: torch.device, rehearsing: Callable[[], AbstractContextManager[None]]) -> None:
        self.device, self.rehearsing = device, rehearsing
        self.recordings: dict[Hashable, _Recorded] = {}

    def call(self, name: Hashable, function: Callable[..., Any], *inputs: Tensor) -> Any:
        """`function(*inputs)` on the device. The next call with this name and these shapes overwrites the result.

        Under one name, the function must always do the same operations on the same tensors.
        """
        key = (name, *(each.shape for each in inputs))
        if key not in self.recordings:
            self.recordings[key] = self._record(function, inputs)
        graph, places, result = self.recordings[key]
        for place, tensor in zip(places, inputs, strict=True):
            place.copy_(tensor, non_blocking=True)  # from ordinary memory, the source has been read when this returns
        if graph is None:
            return function(*places)
        graph.replay()
        return result

    def _record(self, function: Callable[..., Any], inputs: Sequence[Tensor]) -> _Recorded:
        places = [torch.empty(each.shape, dtype=each.dtype, device=self.device).copy_(each) for each in inputs]
        if self.device.type == "cpu":
            with self.rehearsing():
                trace = Trace(function, places)
            return _Recorded(trace, places, trace.result)
        with self.rehearsing():  # libraries allocate and compile on first use, which a graph can't hold
            obstacle = _waits_for_the_card(function, places)
        if not obstacle:
            graph = torch.cuda.CUDAGraph()
            try:
                with torch.cuda.graph(graph, stream=torch.cuda.current_stream(self.device)):
                    return _Recorded(graph, places, function(*places))
            except RuntimeError as error:  # recording computes nothing, so the runs are as they were
                obstacle = f"recording it failed: {str(error).splitlines()[0]}"
        print(f"The update is not replayed as a CUDA graph, because {obstacle}", file=sys.stderr, flush=True)
        return _Recorded(None, places, None)


def _waits_for_the_card(function: Callable[..., Any], inputs: Sequence[Tensor]) -> str | None:
    """Runs the function. One that copies to or from the host, as `torch.tensor([1.0])` does, can't be recorded."""
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        function(*inputs)
    except RuntimeError as error:
        if "synchronizing" not in str(error):
            raise
        return "it copies values between the host and the GPU. Make constant tensors in build."
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return None
