"""One run can't hurt another, and every failure says why."""

import os
import subprocess

import pytest

from sweep.agents import checkpoint
from sweep.files import replacing
from sweep.trainers import builtin, function
from tests.cli.training import called, calls, states, write_function
from tests.driver import SWEEP

MISBEHAVING = """
    import ctypes, shutil
    match run.params["x"]:
        case "raise": raise ValueError(f"bad value in {run.dir}")
        case "segfault": ctypes.string_at(0)
        case "killed": os.kill(os.getpid(), signal.SIGKILL)
        case "exit": os._exit(3)
        case "silent": return None
        case "nan": return float("nan")
        case "fine": shutil.rmtree(run.dir); print("starting clean"); return run.report(1, 1.0)
        case "flaky" if not (run.dir / "tried").exists():
            (run.dir / "tried").touch()
            raise OSError("once")
    return 1.0
"""


def test_each_failure_has_its_reason_and_is_tried_again_next_time(cli):
    write_function(cli, MISBEHAVING, "seeds: 2\ngrid: {x: [fine, raise, segfault, killed, exit, silent, nan, flaky]}")
    output = cli("run", "grid.yaml", code=1).stderr
    assert output.count("2 of 16 runs failed with the same error") == 5
    runs = {run["params"]["x"]: run for run in cli.export("grid")}
    reasons = {
        "raise": "ValueError: bad",
        "segfault": "SIGSEGV",
        "killed": "SIGKILL",
        "exit": "code 3",
        "silent": "no number",
    }
    for name, reason in reasons.items():
        assert runs[name]["state"] == "failed"
        assert reason in runs[name]["error"]
        assert runs[name]["attempts"] == (1 if name == "silent" else 2)
    assert [runs[name]["state"] for name in ("fine", "flaky", "nan")] == ["done", "done", "diverged"]
    assert (cli.results / runs["fine"]["dir"] / "output.log").read_text() == "starting clean\n"
    first, second = cli("logs", runs["raise"]["key"][:8]).stdout.split("so rl-sweep tries it again")
    assert 'raise ValueError(f"bad value' in first and 'raise ValueError(f"bad value' in second

    (cli.folder / "calls.jsonl").unlink()
    write_function(cli, "return 2.0", "seeds: 2\ngrid: {x: [fine, raise, segfault, killed, exit, silent, nan, flaky]}")
    cli("run", "grid.yaml")
    assert {name for name, _ in called(cli)} == set(reasons)
    assert states(cli) == {"total": 16, "done": 14, "diverged": 2}


@pytest.mark.slow
def test_a_timeout_ends_the_whole_tree_and_the_slot_is_used_again(cli):
    body = """
        if run.params["x"] == "hang":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.Popen("trap '' TERM; sleep 600", shell=True)
            subprocess.run("setsid sh -c 'sleep 600 & echo $! > orphan'", shell=True)
            time.sleep(600)
        if Path("/proc", Path("orphan").read_text().strip()).exists():
            raise RuntimeError("the orphan is alive")
        return 1.0
    """
    write_function(cli, body, "seeds: 1\ngrid: {x: [hang, next]}\nresources: {workers: 1, timeout: 3s, retries: 0}")
    assert "Timed out after 3 seconds" in cli("run", "grid.yaml", code=1).stderr
    assert [run["state"] for run in cli.export("grid")] == ["failed", "done"]
    assert not cli.processes()


def test_a_killed_worker_leaves_no_detached_process_and_its_run_goes_on(cli):
    body = """
        if not (run.dir / "tried").exists():
            (run.dir / "tried").touch()
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        return 1.0
    """
    write_function(cli, body, "seeds: 1\nresources: {retries: 0}")
    cli("run", "grid.yaml")
    assert len(calls(cli)) == 2
    assert not cli.processes()


def test_a_sweep_in_which_everything_fails_alike_stops_early(cli):
    write_function(cli, "raise KeyError('lr')", "seeds: 20\ngrid: {x: [1, 2, 3]}\nresources: {retries: 0, workers: 1}")
    output = cli("run", "grid.yaml", code=1).stderr
    assert "all failed in the same way" in output
    assert output.count("failed with the same error") == 1
    assert len(calls(cli)) <= 8


@pytest.mark.slow
def test_a_bad_first_value_does_not_stop_the_sweep(cli):
    write_function(cli, "return 1 / run.params['x']", "seeds: 12\ngrid: {x: [0, 1]}\nresources: {retries: 0}")
    cli("run", "grid.yaml", code=1)
    assert states(cli) == {"total": 24, "done": 12, "failed": 12}

    # Nor does it on coming back, when only those failures stand before the next stage.
    assert "Stopped early" not in cli("run", "grid.yaml", "--set", "confirm=2", code=1).stderr
    assert sum(call["seed"] >= 10**9 for call in calls(cli)) == 2


@pytest.mark.parametrize("runs, megabytes", [(12, 50), pytest.param(100, 200, marks=pytest.mark.slow)])
def test_a_leak_ends_with_its_run(cli, runs, megabytes):
    body = f"""
        import psutil
        sys.leak = getattr(sys, "leak", []) + [b"x" * {megabytes} * 2**20]
        return sum(p.memory_info().rss for p in (psutil.Process(), psutil.Process().parent())) / 2**20
    """
    write_function(cli, body, f"seeds: {runs}")
    cli("run", "grid.yaml")
    sizes = [run["score"] for run in cli.export("grid")]
    assert megabytes < min(sizes) <= max(sizes) < min(sizes) + 20


@pytest.mark.parametrize("format", ["csv", "svg"])
def test_an_export_to_an_unwritable_place_is_refused_with_the_cure(cli, format):
    write_function(cli, "return 1.0", "seeds: 1")
    cli("run", "grid.yaml")
    said = cli("export", "grid", "--format", format, "--output", "grid.yaml/below/out", code=2).stderr
    assert "Can't write" in said and "--output" in said


def test_an_unwritable_results_folder_is_refused(cli):
    write_function(cli, "return 1.0", "seeds: 1")
    cli.write("file", "")
    assert "Can't write to" in cli("run", "grid.yaml", "--results", "file/results", code=2).stderr
    assert not calls(cli)


def test_an_agent_gets_long_to_stop_only_while_it_saves(tmp_path):
    assert builtin.grace(tmp_path) == 5
    with replacing(tmp_path / checkpoint.NAME):
        assert (builtin.grace(tmp_path), function.grace(tmp_path)) == (30, 3)


@pytest.mark.slow
def test_results_that_cannot_be_written_can_be_read_and_a_closed_pipe_is_no_failure(cli):
    write_function(cli, "print('trained'); return 1.0", "seeds: 1")
    cli("run", "grid.yaml")
    for command in ("status", "logs"):
        with cli.start(command, "grid") as process:
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == ("", 141)

    def without_writing(*args):
        as_anyone = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
        done = subprocess.run([*as_anyone, SWEEP, *args], cwd=cli.folder, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    subprocess.run(["chmod", "-R", "a-w", cli.results], check=True)
    try:
        assert without_writing("status", "grid") == (0, "grid: 1 of 1 runs done\n")
        for command, cure in (("run", "--results"), ("report", "--output")):
            code, output = without_writing(command, "grid")
            assert (code, "Can't write" in output, cure in output) == (2, True, True), output
    finally:
        subprocess.run(["chmod", "-R", "u+w", cli.results], check=True)


@pytest.fixture
def small_disk(cli):
    cli.results.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", cli.results]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield
    subprocess.run(["umount", "--lazy", cli.results], check=True)


@pytest.mark.slow
def test_a_full_disk_stops_the_sweep_and_damages_nothing(cli, small_disk):
    body = """
        if run.params["x"] == 3 and not Path("freed").exists():
            subprocess.run("cat /dev/zero > results/filler", shell=True)
        return run.params["x"]
    """
    write_function(cli, body, "seeds: 1\ngrid: {x: [1, 2, 3, 4]}\nresources: {workers: 1}")
    output = cli("run", "grid.yaml", code=1).output
    assert "Can't write to" in output
    assert "No space left" in output or "disk is full" in output
    assert "Traceback" not in output
    (cli.results / "filler").unlink()
    cli.write("freed", "")
    cli("run", "grid.yaml")
    assert called(cli) == [(1, 0), (2, 0), (3, 0), (3, 0), (4, 0)]
    assert [run["score"] for run in cli.export("grid")] == [1, 2, 3, 4]
