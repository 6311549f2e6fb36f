"""How the machine's cores and GPUs are shared among runs."""

import os

from sweep.execution.cards import cards_for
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
# Dask's nanny sets this for its workers. It makes malloc give memory back at once, which nearly doubles torch's time.
NANNYS_SETTING = ("MALLOC_TRIM_THRESHOLD_", "65536")


def default_workers(threads: int, device: str, runs_per_gpu: int) -> int:
    if device != "cpu":
        return max(1, len(cards_for(device)) * runs_per_gpu)
    import joblib

    cores: int = joblib.cpu_count()  # respects CPU affinity and a container's quota
    return max(1, cores // threads)


def inherited() -> dict[str, str]:
    """The variables of this process that runs get too."""
    return {name: value for name, value in os.environ.items() if (name, value) != NANNYS_SETTING}


def environment(task: Task, slot: int) -> dict[str, str]:
    """The variables under which that slot loads its libraries and trains."""
    variables = dict.fromkeys(THREAD_VARIABLES, str(task.threads))
    if cards := cards_for(task.device):
        variables |= cards[slot % len(cards)].variables
    return variables
