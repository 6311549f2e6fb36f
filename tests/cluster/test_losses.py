"""Whatever is killed in mid-sweep, the same command completes it with the results of a local run."""

import os
import signal
import subprocess
import sys

import pytest

from tests.cli.training import called, calls, finish, stable, wait_for_calls, write_function
from tests.driver import wait_for
from tests.servers import SECRET, Dask

pytestmark = pytest.mark.slow

GATED = """
    import random
    if run.params["x"] >= 3:
        if Path("step").exists():
            run.report(int(Path("step").read_text()), 0.0)
        wait_until("gate")
    run.report(1, random.random() + run.params["x"])
"""


@pytest.fixture
def gated(cli):
    write_function(cli, GATED, "seeds: 1\ngrid: {x: [1, 2, 3, 4, 5, 6]}\nresources: {retries: 0}")


def assert_as_a_local_run(cli, *flags):
    assert called(cli).count((1, 0)) == 1
    runs = cli.export("grid", *flags)
    assert {run["attempts"] for run in runs} == {1}
    cli("run", "grid.yaml", "--results", "local")
    assert stable(runs) == stable(cli.export("grid", "--results", "local"))


def test_a_run_lost_with_its_worker_moves_to_one_that_joins_as_long_as_it_gets_further(cli, dask, gated):
    def steps():
        return [run["step"] for run in cli.json("status", "grid.yaml")["running"]]

    worker = dask.add_worker(2)
    coordinator = cli.start("run", "grid.yaml", "--scheduler", dask.address)
    for losses in range(4):  # Dask itself gives a task up after three
        wait_for_calls(cli, 4 + 2 * losses)
        if losses == 2:  # a third attempt in a row that got no further would fail the runs
            wait_for(lambda: steps() == [7, 7], "the runs to get further")
            (cli.folder / "step").unlink()
        worker.kill()
        wait_for(lambda: [process.pid for process in dask.training_processes()] == [coordinator.pid])
        if not losses:
            wait_for(lambda: cli.json("status", "grid.yaml")["runs"]["running"] == 0, "lost runs to show as pending")
        if losses == 1:
            cli.write("step", "7")
        worker = dask.add_worker(2)
    wait_for_calls(cli, 12)
    coordinator.send_signal(signal.SIGSTOP)  # so that answers too are lost, before they are fetched
    cli.write("gate", "")
    wait_for(lambda: len(list(cli.results.glob("runs/*/outcome.json"))) == 6)
    worker.kill()
    coordinator.send_signal(signal.SIGCONT)
    dask.add_worker(2)
    finish(coordinator, 0)
    wait_for(lambda: not dask.training_processes())
    assert_as_a_local_run(cli)


def test_a_run_whose_slot_is_still_starting_each_time_that_its_worker_is_lost_fails(cli, dask):
    stalling = f"""
        import os, sys, time
        if "distributed.cli.dask_worker" not in sys.orig_argv:
            worker = os.getppid()
            open(f"{cli.folder}/stalled.{{worker}}", "w").close()
            while os.getppid() == worker:
                time.sleep(0.05)
            os._exit(1)
    """
    folder = cli.write("stalling/sitecustomize.py", stalling).parent
    path = os.pathsep.join([str(folder), *filter(None, [cli.env.get("PYTHONPATH")])])
    write_function(cli, "return 1", "seeds: 1")
    coordinator = cli.start("run", "grid.yaml", "--scheduler", dask.address)
    for _ in range(3):
        worker = dask.add_worker(env={"PYTHONPATH": path})
        wait_for((cli.folder / f"stalled.{worker.pid}").exists, "the slot to stall")
        worker.kill()
    wait_for(lambda: coordinator.poll() is not None, "the run to be given up")
    assert "lost its worker, and 3 attempts in a row got no further" in " ".join(finish(coordinator, 1).split())
    assert not calls(cli)


@pytest.mark.parametrize("victim", ["scheduler", "coordinator"])
def test_no_run_outlives_the_scheduler_or_the_coordinator(cli, dask, gated, victim):
    dask.add_worker(2)
    command = ["run", "grid.yaml", "--executor", "dask", "--scheduler", dask.address]
    coordinator = cli.start(*command)
    wait_for_calls(cli, 4)
    if victim == "coordinator":
        coordinator.kill()
    else:
        dask.scheduler.kill()
        assert "scheduler was lost" in finish(coordinator, 1)
    wait_for(lambda: not dask.training_processes(), "the runs to end")
    if victim == "scheduler":
        dask.start_scheduler()
        dask.add_worker(2)
    cli.write("gate", "")
    cli(*command)
    wait_for(lambda: not dask.training_processes())
    assert_as_a_local_run(cli)


def test_ctrl_c_stops_although_the_cluster_hangs(cli, dask, gated):
    command = ["run", "grid.yaml", "--scheduler", dask.address]
    assert "--scheduler is empty" in cli(*command[:-1], "", code=2).stderr
    worker = dask.add_worker()
    coordinator = cli.start(*command)
    wait_for_calls(cli, 3)
    for server in (worker, dask.scheduler):
        server.send_signal(signal.SIGSTOP)
    assert any("scheduler to answer" in line for line in coordinator.stderr)
    coordinator.send_signal(signal.SIGINT)
    assert any("Stopping" in line for line in coordinator.stderr)
    coordinator.send_signal(signal.SIGINT)
    output = finish(coordinator, 130)
    assert "Interrupted with" in output
    assert "Traceback" not in output


def test_a_database_crash_loses_nothing_and_its_password_shows_nowhere(cli, postgres, gated):
    storage = ["--storage", postgres.new_database()]
    coordinator = cli.start("run", "grid.yaml", "--workers", 2, *storage)
    wait_for(lambda: cli.json("status", "grid.yaml", *storage)["runs"]["running"] == 2 and len(calls(cli)) == 4)
    assert [p.pid for p in cli.processes() if SECRET in " ".join(p.cmdline())] == [coordinator.pid]
    postgres.crash()
    try:
        refusal = cli("status", "grid.yaml", *storage, code=2).stderr
        cli.write("gate", "")
        wait_for(lambda: len(list(cli.results.glob("runs/*/outcome.json"))) == 6)
    finally:
        postgres.start()
    output = finish(coordinator, 0)
    assert "Waiting for the database" in output
    assert len(calls(cli)) == 6
    files = b"".join(path.read_bytes() for path in cli.results.rglob("*") if path.is_file())
    assert SECRET not in refusal + output + files.decode(errors="replace")
    assert not (cli.results / "sweep.db").exists()
    assert_as_a_local_run(cli, *storage)


def test_a_worker_of_another_version_is_refused_with_both(cli, dask, gated):
    cli.write("other/rl_sweep-0.0.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rl-sweep\nVersion: 0.0.1\n")
    ours = cli("--version").stdout.split()[1]
    late = cli.start("run", "grid.yaml", "--scheduler", dask.address)
    assert any("Waiting for a worker" in line for line in late.stderr)
    dask.add_worker(env={"PYTHONPATH": str(cli.folder / "other")})
    for message in (finish(late, 1), cli("run", "grid.yaml", "--scheduler", dask.address, code=2).stderr):
        assert f"has rl-sweep 0.0.1, and this machine has {ours}" in message
    assert not calls(cli)


def test_a_client_passed_from_python_uses_dasks_tls_settings_and_brings_policies_back(cli, tmp_path_factory):
    pytest.importorskip("cryptography")
    security = pytest.importorskip("distributed").Security.temporary()
    pem = str(cli.write("../tls/both.pem", security.tls_client_key + security.tls_client_cert))
    cli.env |= {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True", "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": pem}
    cli.env |= {f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT": pem for role in ("CLIENT", "SCHEDULER", "WORKER")}
    dask = Dask(cli, tmp_path_factory.mktemp("dask"), "tls")
    dask.add_worker(hidden=cli.folder)
    cli.write("env.py", "import gymnasium\ndef make(): return gymnasium.make('CartPole-v1')")
    cli.write("grid.yaml", "agent: random\nenv: env.py:make\nsteps: 50\nseeds: 1\nevaluation: {count: 1}")
    cli("run", "grid.yaml", "--scheduler", dask.address)
    assert len(list(cli.results.glob("runs/*/policy.npz"))) == 1
    script = f"""
import distributed, sweep
def train(run):
    return run.seed
with distributed.Client({dask.address!r}) as client:
    assert [run["score"] for run in sweep.run({{"function": train, "seeds": 2}}, client=client).runs()] == [0, 1]
    assert client.submit(abs, -1).result() == 1
"""
    subprocess.run([sys.executable, "-c", script], cwd=cli.folder, env=cli.env, check=True)
