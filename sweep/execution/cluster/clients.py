"""A Dask client: of a running scheduler, of SLURM jobs, or of a cluster inside this process."""

import logging
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster

from sweep.execution.cluster.jobs import NAME, Jobs
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.structure import Cluster

STATUS_PAGES = "127.0.0.1:0"  # Dask always serves some, by default on every interface
OWN_CLIENT: dict[str, Any] = {"set_as_default": False}  # the user's own Dask code keeps its client
# The number in --gres=gpu:2, --gres=gpu:a100:2, --gpus=2, --gpus-per-node=a100:2 or -G 2. Without one, it means 1.
GPUS = re.compile(
    r"(?:--gres[= ]+(?:\S+,)?gpu\b:?|--gpus(?:-per-node|-per-task)?[= ]+|(?<!\S)-G *)(?:[^\s:,]+:)?([0-9]+(?![^\s,]))?"
)


def connect(address: str, cleanup: ExitStack) -> Client:
    """TLS settings come from Dask's own configuration."""
    try:
        client = Client(address, **OWN_CLIENT)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cure = "Check the address, and Dask's TLS settings if it begins with tls://."
        raise Refused(f"Can't reach a Dask scheduler at {address}: {str(error).rstrip('.')}. {cure}") from None
    cleanup.callback(client.close, timeout=2)
    return client


def start_local(workers: int, cleanup: ExitStack) -> Client:
    """Threads are enough, since every run has a process of its own."""
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=workers,
        processes=False,
        dashboard_address=STATUS_PAGES,
        worker_dashboard_address=STATUS_PAGES,
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.ERROR,
    )
    return cleanup.enter_context(Client(cleanup.enter_context(cluster), **OWN_CLIENT))


def tasks_per_job(wanted: Cluster, threads: int, device: str, per_card: int) -> int:
    """How many runs or stacks a SLURM job takes at once."""
    by_cores = max(1, wanted.cores // threads)
    if device != "cuda":
        return by_cores if device == "cpu" else per_card
    counts = [int(count or 1) for directive in wanted.directives for count in GPUS.findall(directive)]
    # Where the directives don't tell, the worker counts its cards and leaves any spare threads idle.
    return max(1, sum(counts)) * per_card if counts else max(by_cores, per_card)


def start_slurm(wanted: Cluster, at_once: int, results: Path, cleanup: ExitStack) -> tuple[Client, Jobs]:
    if shutil.which("sbatch") is None:
        cure = "Run this on the cluster's login node, or pass --executor local."
        raise Refused(f"resources.cluster asks for SLURM, but there is no sbatch here. {cure}")
    from sweep.execution.cluster.submitting import SubmittingCluster  # only SLURM needs dask-jobqueue

    settings = slurm_settings(wanted, at_once, results)
    cluster = cleanup.enter_context(SubmittingCluster(**settings))
    # A job that is replaced may take an empty answer with it. Dask then repeats that order, so nothing is wrong.
    scheduler_log = logging.getLogger("distributed.scheduler")
    scheduler_log.addFilter(_is_news)
    cleanup.callback(scheduler_log.removeFilter, _is_news)
    # dask-jobqueue would only log a rejected job, and we would wait for it for ever.
    trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
    if trial.returncode:
        raise Refused(f"SLURM refuses the job that resources.cluster describes:\n{trial.stderr.strip()}")
    client = cleanup.enter_context(Client(cluster, **OWN_CLIENT))
    return client, Jobs(cluster, wanted.jobs, Path(settings["log_directory"]))


def _is_news(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Couldn't gather keys")


def slurm_settings(wanted: Cluster, at_once: int, results: Path) -> dict[str, Any]:
    """What isn't given here comes from dask-jobqueue's own configuration."""
    folder = results / "cluster"
    folder.mkdir(exist_ok=True)
    scheduler = {"dashboard": False, "dashboard_address": STATUS_PAGES}
    settings = {
        "name": NAME,
        "job_name": NAME,
        "queue": wanted.queue,
        "account": wanted.account,
        "walltime": wanted.walltime,
        "memory": wanted.memory or dask.config.get("jobqueue.slurm.memory", None) or f"{2 * wanted.cores}GB",
        "job_cpu": wanted.cores,
        "cores": at_once,  # to Dask, a worker's threads
        "processes": 1,
        "python": sys.executable,
        "job_extra_directives": list(wanted.directives) or None,
        "job_script_prologue": list(wanted.prologue) or None,
        "log_directory": str(folder),
        "shared_temp_directory": str(folder),
        "scheduler_options": scheduler | (dask.config.get("jobqueue.slurm.scheduler-options", None) or {}),
        # Whoever reaches a scheduler can run code as its owner, so without TLS settings it gets keys of its own.
        "security": None if dask.config.get("distributed.comm.tls.ca-file", None) else True,
        "protocol": "tls://",
    }
    return {name: value for name, value in settings.items() if value is not None}
