"""How the machine's cores and GPUs are shared among runs."""

import os
import shutil
import subprocess
from functools import cache

from sweep.trainers.task import Task

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "PJRT_NPROC",
)


def default_workers(threads: int, device: str, runs_per_gpu: int) -> int:
    if device == "cuda":
        return max(1, len(visible_gpus()) * runs_per_gpu)
    import joblib

    cores: int = joblib.cpu_count()  # respects CPU affinity and a container's quota
    return max(1, cores // threads)


def environment(task: Task, slot: int) -> dict[str, str]:
    """The variables under which that slot loads its libraries and trains."""
    variables = dict.fromkeys(THREAD_VARIABLES, str(task.threads))
    if task.device == "cuda" and (gpus := visible_gpus()):
        variables["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    return variables


@cache
def visible_gpus() -> tuple[str, ...]:
    """Asked of the driver's own tool, since a process that has touched CUDA can't be forked."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return tuple(name.strip() for name in chosen.split(",") if name.strip() not in ("", "-1"))
    if shutil.which("nvidia-smi") is None:
        return ()
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return tuple(listing.stdout.split()) if listing.returncode == 0 else ()
