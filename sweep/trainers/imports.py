"""Learns, in a throwaway process, which installed libraries a function needs, so that slots load them once."""

import contextlib
import ctypes
import importlib
import inspect
import os
import sys
from pathlib import Path
from typing import Any

from sweep.trainers.task import Imports, Shipped
from sweep.trainers.user_code import INSTALLED, import_function

# Without it, torch.cuda.is_available() starts CUDA, and many libraries call that as they are imported.
ASK_WITHOUT_STARTING = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}


class StartedCuda(Exception):
    """Importing the package in `args[0]` has started CUDA, which no fork of this process can then use."""


def discover(reference: str, here: Path, shipped: Shipped | None) -> Imports:
    before = set(sys.modules)
    # The user's own package may be installed too, and must be imported afresh in each run all the same.
    own = {reference.partition(":")[0].partition(".")[0]}
    assigned: set[str] = set()

    def watch(event: str, args: tuple[Any, ...]) -> None:
        if event == "os.putenv" and not _called_by_library(own):
            assigned.add(os.fsdecode(args[0]))

    sys.addaudithook(watch)
    function = import_function(reference, here, shipped)
    try:
        inspect.signature(function).bind("run")
    except TypeError:
        raise TypeError(f"it must take one argument, the run, but takes {inspect.signature(function)}") from None
    own.add(str(function.__module__).partition(".")[0])
    loaded = {
        name: vars(module)
        for name, module in list(sys.modules.items())
        if name not in before and inspect.ismodule(module) and name.partition(".")[0] not in own
    }
    modules = [name for name, space in loaded.items() if str(space.get("__file__")).startswith(INSTALLED)]
    versions = {
        name: str(loaded[name]["__version__"])
        for name in modules
        if "." not in name and name not in sys.stdlib_module_names and "__version__" in loaded[name]
    }
    if "torch" in modules:
        modules.append("torch._dynamo")  # otherwise each run's first optimizer would import it
    return Imports(tuple(modules), {name: os.environ[name] for name in assigned if name in os.environ}, versions)


def preload(imports: Imports) -> None:
    """Imports the libraries with the environment variables that the user's code will set, and then restores those.

    Raises StartedCuda if a library starts CUDA. This process can then no longer serve as a slot.
    """
    variables = {**ASK_WITHOUT_STARTING, **imports.environment}
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    for module in imports.modules:
        if module not in sys.modules:
            with contextlib.suppress(Exception):  # the run's own import then does it, or shows the error
                importlib.import_module(module)
            if _cuda_has_started():
                raise StartedCuda(module.partition(".")[0])
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _cuda_has_started() -> bool:
    """Asks the CUDA driver itself, so this works for any library. The driver fails every call until it is started."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def _called_by_library(own: set[str]) -> bool:
    """Whether the innermost module being executed is an installed one, which will set its variable again itself."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return frame.f_code.co_filename.startswith(INSTALLED) and package not in own
