"""Release 0.1.0's torch engine wrote these checkpoints at step 29, and the policies with which the runs then ended."""

import tarfile

import pytest

from sweep.agents.policy import load_policy
from tests.agents.running import HERE, NETWORK_AGENTS, run, toy_job
from tests.agents.stacking import Stacked, distance


@pytest.mark.parametrize(("agent", "stacked"), [*((agent, False) for agent in NETWORK_AGENTS), ("sac", True)])
def test_an_old_checkpoint_resumes_and_ends_as_it_would_have(agent, stacked, tmp_path):
    with tarfile.open(HERE / "checkpoints-0.1.0.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    job = toy_job(tmp_path / agent, agent, "torch", steps=40)
    trained = Stacked([job]).results[0] if stacked else run(job)
    assert (trained.end, trained.resumed) == ("finished", True)
    assert distance(load_policy(job.dir).weights, load_policy(job.dir / "finished.npz").weights) < 1e-6
