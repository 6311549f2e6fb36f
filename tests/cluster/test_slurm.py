"""`resources.cluster` on a real one-node SLURM, whose daemons run on loopback from a scratch folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.cli.training import write_function
from tests.driver import wait_for
from tests.servers import free_port

pytestmark = pytest.mark.slow

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=short Nodes={host} Default=YES State=UP
"""


@pytest.fixture
def slurm(cli):
    pytest.importorskip("dask_jobqueue")
    if os.geteuid() != 0 or not all(map(shutil.which, ("munged", "slurmctld", "slurmd"))):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with tempfile.TemporaryDirectory() as name:
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, folder=folder, ports=[free_port(), free_port()])
        )
        (folder / "key").write_bytes(os.urandom(128))
        cli.env["SLURM_CONF"] = str(folder / "slurm.conf")
        cli.env["DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS"] = "{'host': '127.0.0.1'}"
        quiet = {"env": cli.env, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        files = ["--socket", folder / "munge.socket", "--key-file=key", "--pid-file=munge.pid", "--seed-file=seed"]
        daemons = [subprocess.Popen(["munged", "--foreground", "--force", *files], **quiet)]
        wait_for((folder / "munge.socket").exists)
        daemons += [subprocess.Popen([daemon, "-D"], **quiet) for daemon in ("slurmctld", "slurmd")]

        def ask(*command):
            return subprocess.run(command, env=cli.env, capture_output=True, text=True).stdout.strip()

        wait_for(lambda: ask("sinfo", "-h", "-o", "%T") == "idle", "the node")
        yield ask
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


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
    cluster = "{memory: 2GB, prologue: [export CUDA_VISIBLE_DEVICES=5]}"
    resources = f"{{device: cuda, runs_per_gpu: 2, timeout: 60, cluster: {cluster}}}"
    write_function(cli, body, f"seeds: 2\nresources: {resources}")
    cli("run", "grid.yaml")
    assert [(run["score"], run["attempts"]) for run in cli.export("grid")] == [(5, 1)] * 2


def test_jobs_that_die_before_their_worker_connects_stop_the_sweep_with_their_log(cli, slurm):
    cluster = "{memory: 2GB, prologue: ['echo no module named cuda >&2', 'exit 1']}"
    write_function(cli, "return 1", f"seeds: 1\nresources: {{cluster: {cluster}}}")
    done = cli("run", "grid.yaml", code=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert said.count("no module named cuda") == 3
    assert "as did the 2 before it" in said and "Check resources.cluster.prologue" in said
    assert len(slurm("squeue", "-h", "--states=all").splitlines()) == 3
    assert not slurm("squeue", "-h")


def test_an_expired_job_is_replaced_and_only_a_run_that_gets_no_further_fails(cli, slurm):
    """Seed 0 saves itself only when it is asked to. Seed 1 never does, and its later jobs are cancelled under it."""
    body = """
        import signal, subprocess
        saved, job = run.dir / "saved", os.environ["SLURM_JOB_ID"]
        if run.seed == 0 and saved.exists():
            Path("resumed").touch()
            return int(job != saved.read_text())
        if run.seed == 0:
            signal.signal(signal.SIGTERM, lambda *_: (saved.write_text(job), os._exit(1)))
        elif (run.dir / "begun").exists():
            while not Path("resumed").exists():
                time.sleep(0.1)
            time.sleep(3)
            subprocess.run(["scancel", job])
        (run.dir / "begun").touch()
        time.sleep(600)
    """
    write_function(cli, body, "seeds: 2\nresources: {cluster: {cores: 2, memory: 2GB, walltime: '00:00:16'}}")
    cli("run", "grid.yaml", code=1)
    resumed, stuck = cli.export("grid")
    assert (resumed["score"], resumed["attempts"]) == (1, 1)
    assert "3 attempts in a row got no further" in stuck["error"]
    assert "TIMEOUT" not in slurm("squeue", "-h", "--states=all", "-o", "%T")  # the runs were asked before the end
