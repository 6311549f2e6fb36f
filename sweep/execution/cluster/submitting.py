"""dask-jobqueue's SLURM cluster, with the changes that `Jobs` needs to follow each job."""

import itertools

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Status

_numbers = itertools.count()


class RefusableJob(SLURMJob):  # type: ignore[misc]
    """If sbatch refuses it, it has no `job_id` and keeps sbatch's words. dask-jobqueue would log a traceback."""

    refusal = ""

    async def start(self) -> None:
        try:
            await super().start()
        except RuntimeError as error:
            self.refusal, self.status = str(error).rpartition("stderr:")[2].strip(), Status.running


class SubmittingCluster(SLURMCluster):  # type: ignore[misc]
    job_cls = RefusableJob

    def _new_worker_name(self, worker_number: int) -> str:
        """Never reuses a name, since a cancelled job's worker may linger and would then pass for the new job's."""
        return str(super()._new_worker_name(next(_numbers)))
