"""`resources.cluster` on a real one-node SLURM, whose daemons run on loopback from a scratch folder."""

import numpy as np
import pytest

from sweep.execution.cluster.squeue import job_end
from tests.cli.training import stable, wrap, write_function
from tests.driver import wait_for

pytestmark = pytest.mark.slow

# In the place of squeue: it says that a job is about to end once there is a file named over.ID.
SHORTENING = """
    $real "$@" | while read id limit left rest; do [ -e over.$id ] && left=0:10; echo $id $limit $left $rest; done
"""


def test_a_sweep_runs_in_slurm_jobs_which_end_with_it(cli, slurm):
    body = """
        assert (os.environ["SLURM_JOB_PARTITION"], os.environ["GREETING"]) == ("short", "hello")
        assert "MALLOC_TRIM_THRESHOLD_" not in os.environ  # which Dask's nanny sets
        return int(os.environ["SLURM_CPUS_PER_TASK"])
    """
    cluster = "{queue: short, cores: 2, memory: 2GB, walltime: '00:10:00', jobs: 2, prologue: [export GREETING=hello]}"
    write_function(cli, body, f"seeds: 4\nresources: {{cluster: {cluster}}}")
    assert (
        "invalid partition" in cli("run", "grid.yaml", "--set", "resources.cluster.queue=long", code=2).stderr.lower()
    )
    cli("run", "grid.yaml", "--executor", "dask")
    assert [run["score"] for run in cli.export("grid")] == [2] * 4
    wait_for(lambda: not slurm("squeue", "-h"), "the jobs to end")


def test_a_job_with_one_core_still_gives_its_card_runs_per_gpu_runs(cli, slurm):
    body = """
        while len(Path("calls.jsonl").read_text().splitlines()) < 2:
            time.sleep(0.01)
        return int(os.environ["CUDA_VISIBLE_DEVICES"])
    """
    wrap(cli, "nvidia-smi", "")  # this machine's own cards play no part
    cluster = "{memory: 2GB, prologue: [export CUDA_VISIBLE_DEVICES=5]}"
    resources = f"{{device: cuda, runs_per_gpu: 2, timeout: 60, cluster: {cluster}}}"
    write_function(cli, body, f"seeds: 2\nresources: {resources}")
    cli("run", "grid.yaml")
    assert [(run["score"], run["attempts"]) for run in cli.export("grid")] == [(5, 1)] * 2


def test_jobs_that_die_before_their_worker_connects_stop_the_sweep_with_their_log(cli, slurm):
    cluster = "{memory: 2GB, prologue: ['echo no module named cuda >&2', 'exit 7']}"
    write_function(cli, "return 1", f"seeds: 1\nresources: {{cluster: {cluster}}}")
    done = cli("run", "grid.yaml", code=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert said.count("no module named cuda") == said.count("lists it as FAILED, with exit code 7") == 3
    assert "the 2 before it failed too" in said and "Check resources.cluster.prologue" in said
    assert len(slurm("squeue", "-h", "--states=all").splitlines()) == 3
    assert not slurm("squeue", "-h")


def test_slurm_says_how_a_job_ended_though_its_log_is_empty(cli, slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cli.env["SLURM_CONF"])
    submit = ["sbatch", "--parsable", "--output=/dev/null", "--mem=100"]
    failed, killed = (slurm(*submit, f"--wrap={script}").strip() for script in ("exit 1", "kill -9 $$"))
    held = slurm(*submit, "--hold", "--wrap=true").strip()
    wait_for(lambda: job_end(failed) and job_end(killed), "the jobs to end")
    assert [job_end(id) for id in (failed, killed)] == ["FAILED, with exit code 1", "FAILED, with signal 9"]
    assert job_end(held) is job_end("999") is None


def test_workers_that_die_before_they_start_a_run_stop_the_sweep_with_their_log(cli, slurm):
    write_function(cli, "return 1", "seeds: 4\nresources: {cluster: {memory: 30MB}}")
    done = cli("run", "grid.yaml", code=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert said.count("lost its worker before it had started a run") == 3 and "memory budget" in said
    assert len(slurm("squeue", "-h", "--states=all").splitlines()) == 3


def test_a_refused_job_is_submitted_again_and_one_that_is_too_long_stops_the_sweep(cli, slurm):
    refusing = """
        if [ "$1" != --test-only ] && mkdir refused 2>/dev/null; then echo "error: Socket timed out" >&2; exit 1; fi
        exec $real "$@"
    """
    wrap(cli, "sbatch", refusing)
    slurm("scontrol", "update", "PartitionName=short", "MaxTime=5")
    write_function(cli, "return 1", "seeds: 1\nresources: {cluster: {memory: 2GB}}")
    done = cli("run", "grid.yaml", code=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert "keeps trying to submit it: error: Socket timed out" in said and "Traceback" not in said
    assert "30 minutes is more than short allows you (PartitionTimeLimit). Lower resources.cluster.walltime" in said
    wait_for(lambda: not slurm("squeue", "-h"), "the job to be cancelled")


def test_an_expired_job_is_replaced_and_only_a_run_that_does_not_resume_fails(cli, slurm):
    """Seed 0 saves itself when it is asked to, slowly. Seed 1 starts afresh in each job, and gets further each time.

    The first job lasts its whole minute. To save time, squeue says that a later one is over once seed 1 has reported.
    """
    body = """
        import signal
        saved, job = run.dir / "saved", os.environ["SLURM_JOB_ID"]
        if run.seed == 0 and saved.exists():
            return int(job != saved.read_text())
        if run.seed == 0:
            signal.signal(signal.SIGTERM, lambda *_: (time.sleep(4), saved.write_text(job), os._exit(1)))
        else:
            for step in (1, 1000 + int(job)):
                run.report(step, 0)
                time.sleep(1.5)
            Path(f"over.{job}" if (run.dir / "begun").exists() else run.dir / "begun").touch()
        time.sleep(600)
    """
    wrap(cli, "squeue", SHORTENING)
    write_function(cli, body, "seeds: 2\nresources: {cluster: {cores: 2, memory: 2GB, walltime: '00:00:16'}}")
    done = cli("run", "grid.yaml", code=1)
    resumed, stuck = cli.export("grid")
    assert (resumed["score"], resumed["attempts"]) == (1, 1)
    assert "reached its wall time" in stuck["error"] and "Raise resources.cluster.walltime" in stuck["error"]
    assert len(list(cli.folder.glob("over.*"))) == 2
    assert "TIMEOUT" not in slurm("squeue", "-h", "--states=all", "-o", "%T")  # the runs were asked before the end
    assert "It fails if that happens once more" in " ".join(done.stderr.split())


def test_a_built_in_agent_goes_on_in_the_next_job_and_gives_the_bits_of_a_local_run(cli, slurm):
    """In its first job the environment slows to a crawl at step 300, and squeue then says that the job is over."""
    environment = """
        import os, time
        from pathlib import Path
        import gymnasium as gym

        class Crawling(gym.Wrapper):
            steps = 0

            def step(self, action):
                self.steps += 1
                over = Path(f"over.{os.environ.get('SLURM_JOB_ID')}")
                if self.steps == 300 and not list(Path().glob("over.*")):
                    over.touch()
                if over.exists():
                    time.sleep(1)
                return self.env.step(action)

        def make():
            return Crawling(gym.make("CartPole-v1"))
    """
    cli.write("crawling.py", environment)
    sweep = """
        agent: dqn
        env: crawling.py:make
        steps: 1000
        seeds: 1
        params: {net_arch: [8], learning_starts: 50}
        evaluation: {count: 2, episodes: 2}
        resources: {cluster: {memory: 2GB}}
    """
    cli.write("grid.yaml", sweep)
    wrap(cli, "squeue", SHORTENING)
    cli("run", "grid.yaml")
    cli("run", "grid.yaml", "--executor", "local", "--results", "local")
    (run,) = cli.export("grid")
    assert stable([run]) == stable(cli.export("grid", "--results", "local"))
    assert "Resumed at step 3" in cli("logs", run["key"]).stdout
    assert len(slurm("squeue", "-h", "--states=all").splitlines()) == 2
    there, here = (np.load(next(cli.folder.glob(f"{folder}/runs/*/policy.npz"))) for folder in ("results", "local"))
    assert there["weights/q.0.weight"].tobytes() == here["weights/q.0.weight"].tobytes()
