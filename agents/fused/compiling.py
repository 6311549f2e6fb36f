"""How a Python function becomes a kernel: its types, Numba's options, and the cache on disk.

Kernels use no fast-math flag, so NaN and infinity propagate and no sum is ever reordered.
They are compiled without Numba's runtime, so one that allocates does not compile.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core.codegen import get_host_cpu_features
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

Vector = Annotated[NDArray[np.float32], types.Array(types.float32, 1, "C")]
Matrix = Annotated[NDArray[np.float32], types.Array(types.float32, 2, "C")]
Samples = Annotated[NDArray[np.float32], types.Array(types.float32, 2, "A")]  # (sample, unit), with any strides
Doubles = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C")]
Integers = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C")]
Mask = Annotated[NDArray[np.bool_], types.Array(types.boolean, 2, "C")]

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise RuntimeError("NUMBA_DISABLE_JIT is set, but the built-in agents' kernels only run compiled. Unset it.")

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SHARED_SOURCES = [Path(__file__).with_name(name).read_bytes() for name in ("compiling.py", "lanes.py")]
_TARGET = (numba.__version__, binding.get_host_cpu_name(), get_host_cpu_features())


def _build_id(function: Callable[..., Any]) -> str:
    """What a cached kernel depends on beyond its own file, which is all the source that Numba watches.

    Its module's numbers, imported ones too, are compiled in. With the CPU in it, unlike machines that share a folder
    never write the same file.
    """
    numbers = {name: value for name, value in function.__globals__.items() if isinstance(value, int | float)}
    return hashlib.sha256(repr((_SHARED_SOURCES, numbers, _TARGET)).encode()).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile `function` for its annotated types, or load it from the cache. Python may call the result."""
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_SCALARS.get(hint) or hint.__metadata__[0] for name, hint in hints.items() if name != "return")
    function.__qualname__ += f"_{_build_id(function)}"  # the cache's files are named after it
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    try:
        compiled.compile(signature)
    except (EOFError, pickle.UnpicklingError):  # a cache file that was cut short
        compiled.recompile()  # which forgets it
        compiled.compile(signature)
    except OSError:  # a full disk: compiled, but not saved
        if not compiled.signatures:
            raise
    compiled.disable_compile()
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A function that only kernels call, and that is compiled into them."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
