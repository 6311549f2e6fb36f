"""`command:` through the real command line, with scripts that know nothing of sweeps."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver import SWEEP

EXAMPLES = Path(__file__).parents[2] / "examples"

RECORDER = """
    import argparse, json
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int)
    parser.add_argument("--count", type=int)
    parser.add_argument("--lr", type=float)
    parser.add_argument("--clip", type=float, default=-1)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--layers", type=int, nargs="+")
    parser.add_argument("--note")
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    with open("received.json", "w") as file:
        json.dump(vars(args), file)
    print(f"step=10 return=[{args.seed + args.fast}.5]")
"""


def received(cli, run):
    return json.loads((cli.results / run["dir"] / "received.json").read_text())


def test_a_script_receives_numbers_flags_nulls_lists_and_awkward_text(cli):
    note = """it's "a b" {seed} $(touch made) `touch made`; é"""
    cli.write("my folder/é.py", RECORDER)
    cli.write(
        "my folder/s.yaml",
        rf"""
        command: python {{here}}/é.py --seed {{seed}} {{args}}
        cwd: "{{dir}}"
        score: {{from: stdout, pattern: 'step=(?P<step>\d+) return=(?P<value>\S+)'}}
        seeds: 2
        params: {{size: 1e5, count: 1_000, lr: 1e-4, layers: [64, 32], note: {json.dumps(note)}}}
        grid:
          "fast, clip": [[true, 0.5], [false, null]]
        """,
    )
    cli("run", "my folder/s.yaml")
    runs = cli.export("s", "--curves")
    assert len(runs) == 4
    for run in runs:
        fast = run["params"]["fast"]
        shared = {"size": 100000, "count": 1000, "lr": 1e-4, "layers": [64, 32], "note": note}
        assert received(cli, run) == shared | {"fast": fast, "clip": 0.5 if fast else -1, "seed": run["seed"]}
        assert run["curve"] == [[10, run["seed"] + fast + 0.5]]
    assert not list(cli.folder.rglob("made"))


def test_a_pattern_that_matches_nothing_is_shown_and_mending_it_trains_nothing(cli):
    cli.write("t.sh", "echo started >> starts\nprintf '\\377\\376 not text\\n'\necho \"final reward: $1.5\"")
    cli.write("s.yaml", "command: sh t.sh {seed}\nseeds: 2\nscore: {from: stdout, pattern: 'return=(?P<value>\\S+)'}")
    failed = cli("run", "s.yaml", code=1)
    assert r"return=(?P<value>\S+)" in failed.output
    assert "final reward: " in failed.output

    cli.write("s.yaml", "command: sh t.sh {seed}\nseeds: 2\nscore: {from: stdout, pattern: 'reward: (?P<value>\\S+)'}")
    cli("run", "s.yaml")
    assert [run["score"] for run in cli.export("s")] == [0.5, 1.5]
    assert (cli.folder / "starts").read_text() == "started\n" * 2


def test_every_fault_of_a_command_is_refused_before_anything_runs(cli):
    cli.write("s.yaml", "env: [a, b]\ncommand: touch ran {gama}\nargs: {bools: maybe}\ngrid: {gamma: [1, 2]}")
    refused = cli("run", "s.yaml", code=2).output
    assert "s.yaml:2: command has no source of scores" in refused
    assert "s.yaml:3: args.bools" in refused
    refused = cli("run", "s.yaml", "--set", "args=tyro", code=2).output
    for said in ("Did you mean {gamma}?", "no {env}", "unseeded: true"):
        assert said in refused
    assert not (cli.folder / "ran").exists()


@pytest.mark.slow
def test_a_failed_attempts_scores_are_not_taken_for_the_next_ones(cli):
    script = """
        cd "$1"
        if [ -e tried ]; then echo '{"t": 5, "return": 1}' >> log.jsonl; exit; fi
        echo '{"t": 9, "return": 99}' >> log.jsonl; touch tried; exit 1
    """
    cli.write("t.sh", script)
    cli.write("s.yaml", "command: sh t.sh {dir}\nseeds: 1\nscore: {from: jsonl, step: t}")
    cli("run", "s.yaml")
    (run,) = cli.export("s", "--curves")
    assert (run["attempts"], run["curve"]) == (2, [[5, 1]])


# Prints the largest resident size, in kB, of the command or of any process that it waited for.
MEASURED = """
    import resource, subprocess, sys
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_a_gigabyte_of_output_that_is_not_text_costs_no_memory(cli):
    cli.write(
        "t.sh", "head -c 1000M /dev/zero\nhead -c 20M /dev/zero | tr '\\0' '\\377'\necho\nseq 300000 | sed s/^/r=/"
    )
    cli.write("s.yaml", "command: sh t.sh\nseeds: 1\nscore: {from: stdout, pattern: 'r=(?P<value>\\S+)'}")
    measure = [sys.executable, cli.write("measure.py", MEASURED), SWEEP, "run", "s.yaml"]
    peak = int(subprocess.check_output(measure, cwd=cli.folder, env=cli.env))
    (run,) = cli.export("s", "--curves")
    shutil.rmtree(cli.results)
    assert peak < 400_000
    assert run["score"] == pytest.approx(285_000, rel=1e-4)
    assert len(run["curve"]) < 2000


@pytest.mark.slow
def test_a_tyro_script_that_writes_tensorboard_files(cli):
    pytest.importorskip("tyro")
    pytest.importorskip("tensorboard")
    script = """
        import tyro
        from tensorboard.summary import Writer

        def main(seed: int, env_id: str, anneal_lr: bool = True, layers: tuple[int, ...] = ()):
            writer = Writer(f"runs/{env_id}__{seed}")
            writer.add_scalar("charts/episodic_return", sum(layers) + anneal_lr, 100)
            writer.add_scalar("losses/value", 0.5, 100)
            writer.close()

        tyro.cli(main)
    """
    cli.write("t.py", script)
    sweep = """
        command: python {here}/t.py --env-id {env} --seed {seed} {args}
        args: tyro
        cwd: "{dir}"
        score: {from: tensorboard, metric: charts/episodic_return}
        env: Any-v0
        seeds: 1
        params: {layers: [8, 2]}
        grid: {anneal_lr: [false, true]}
    """
    cli.write("s.yaml", sweep)
    cli("run", "s.yaml")
    assert [run["score"] for run in cli.export("s")] == [10, 11]
    assert [run["score"] for run in cli.export("s", "--set", "score.metric=losses/value")] == [0.5, 0.5]


def test_the_argparse_example(cli):
    small = ["--set", "steps=1500", "--set", "seeds=1", "--set", "grid.population=8"]
    cli("run", EXAMPLES / "cross_entropy.yaml", *small)
    plain, exploring = cli.export("cross_entropy", "--curves")
    assert plain["curve"][0] == exploring["curve"][0]  # the seed reaches the script
    assert plain["curve"] != exploring["curve"]  # and so does the flag
    assert plain["curve"][-1][0] >= 1500


@pytest.mark.slow
def test_the_stable_baselines_example(cli):
    pytest.importorskip("stable_baselines3")
    small = ["--set", "steps=640", "--set", "seeds=1", "--set", "params.n_steps=64", "--set", "params.n_epochs=1"]
    cli("run", EXAMPLES / "sb3_ppo.yaml", *small, "--workers", "1")
    runs = cli.export("sb3_ppo", "--curves")
    assert [[step for step, _ in run["curve"]] for run in runs] == [list(range(64, 641, 64))] * 2
    assert all((cli.results / run["dir"] / "model.zip").exists() for run in runs)
