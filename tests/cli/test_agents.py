"""Built-in agents through the command line."""

import json
import signal

import pytest

from tests.cli.training import finish, stable
from tests.driver import wait_for

DDPG = """
    agent: ddpg
    env: Pendulum-v1
    steps: 4e2
    seeds: 2
    evaluation: {count: 2, episodes: 1}
    params: {buffer_size: 1e8, learning_starts: 100, n_envs: 2, batch_size: 16, lr_actor: 1e-4}
    grid:
      net_arch: [[8, 8], [16]]
"""


def test_one_worker_and_two_give_the_same_bits_and_spelling_changes_no_key(cli):
    cli.write("grid.yaml", DDPG)
    cli("run", "grid.yaml", "--workers", 1)
    cli("run", "grid.yaml", "--workers", 2, "--results", "two")
    runs = cli.export("grid", "--curves")
    assert stable(runs) == stable(cli.export("grid", "--curves", "--results", "two"))
    assert len({run["score"] for run in runs}) == 4
    assert [run["params"]["net_arch"] for run in runs] == [[8, 8], [8, 8], [16], [16]]
    assert {(run["steps"], run["params"]["buffer_size"], run["params"]["lr_actor"]) for run in runs} == {
        (400, 10**8, 1e-4)
    }
    assert sorted(path.name for path in (cli.results / runs[0]["dir"]).iterdir()) == [
        "end.zip",
        "outcome.json",
        "output.log",
        "policy.npz",
    ]

    respelled = ["params.buffer_size=100_000_000", "params.lr_actor=0.0001", "params.gamma=0.99", "agent=DDPG"]
    assert cli.json("plan", "grid.yaml", *(f"--set={edit}" for edit in respelled))["done"] == 4
    assert "ddpg on Pendulum-v1" in cli("logs", "grid").stdout
    assert cli.export("grid", "--set", "score.metric=train_return_100")[0]["score"] < 0


@pytest.mark.slow
def test_each_run_records_its_engine_and_changing_it_trains_nothing_again(cli):
    cli.write("grid.yaml", DDPG)
    cli("run", "grid.yaml", "--set", "seeds=1", "--workers", 1)
    cli("run", "grid.yaml", "--set", "resources.engine=torch", "--workers", 1)
    for run in cli.export("grid"):
        engine = ["fused", "torch"][run["seed"]]
        assert json.loads((cli.results / run["dir"] / "outcome.json").read_text())["provenance"]["engine"] == engine
        assert f"on the {engine} engine" in cli("logs", run["key"]).stdout


@pytest.mark.slow
def test_an_interrupted_run_resumes_from_its_checkpoint_to_the_same_bits(cli):
    environment = """
        import os, signal, time
        from pathlib import Path
        import gymnasium

        class Pausing(gymnasium.Wrapper):
            steps = 0

            def step(self, action):
                self.steps += 1
                if self.steps == 270 and Path("pause").exists():
                    Path("pause").rename("paused")
                    signal.pause()
                return super().step(action)

        def make():
            return Pausing(gymnasium.make("Pendulum-v1"))
    """
    cli.write("env.py", environment)
    cli.write("grid.yaml", DDPG)
    edits = ["--set=env=env.py:make", "--set=seeds=1", "--set=grid.net_arch=[8]", "--set=steps=800"]
    cli("run", "grid.yaml", *edits, "--results", "undisturbed")
    cli.write("pause", "")
    coordinator = cli.start("run", "grid.yaml", *edits)
    wait_for((cli.folder / "paused").exists)
    coordinator.send_signal(signal.SIGINT)
    finish(coordinator, 130)
    cli("run", "grid")
    assert "resum" in cli("logs", "grid").stdout.lower()
    assert stable(cli.export("grid", "--curves")) == stable(cli.export("grid", "--curves", "--results", "undisturbed"))


def test_every_fault_of_a_file_is_refused_at_once_with_its_line(cli):
    faulty = """
        agent: ddpg
        env: [Pendulum-v1, Pendulom-v1, CartPole-v1]
        steps: 1000
        seedz: 3
        params:
          gamma: high
          tau: 0.1
          tau: 0.2
        grid:
          lr_acter: [1e-4]
          batch_size: [32, 64, 0]
        groups:
          a: {}
          b: {agent: dqpg}
    """
    cli.write("grid.yaml", faulty)
    lines = cli("run", "grid.yaml", code=2).stderr.splitlines()
    assert [int(line.split(":")[1]) for line in lines] == [2, 2, 4, 6, 8, 10, 11, 14]
    assert "grid.yaml:10: grid.lr_acter is not a hyperparameter of ddpg. Did you mean lr_actor?" in lines
    assert "grid.yaml:11: grid.batch_size[2] is 0; it must be at least 1." in lines
    assert "needs continuous actions" in lines[1]
    assert not cli.results.exists()


def test_the_study_plans_to_145_runs_and_warns_of_its_buffers(cli):
    plan = cli.json("plan", "ddpg-study")
    assert (plan["configs"], plan["runs"], plan["done"], len(plan["groups"])) == (49, 145, 0, 9)
    [warning] = plan["warnings"]
    assert "buffer_size" in warning
    assert not cli.results.exists()


def test_plan_warns_of_settings_without_effect_and_of_replays_beyond_memory(cli):
    cli.write("grid.yaml", "agent: ddpg\nenv: Pendulum-v1\nsteps: 1e12\nparams: {noise: none, buffer_size: 1e12}")
    plan = cli.json("plan", "grid.yaml", "--set", "grid.noise_scale=[0.1, 0.2]")
    assert plan["configs"] == 1
    assert ["noise_scale has no effect" in plan["warnings"][0], "GiB of memory" in plan["warnings"][1]] == [True, True]


def test_an_agent_axis_gives_each_name_to_the_agents_that_have_it(cli):
    cli.write("grid.yaml", "env: Pendulum-v1\nsteps: 9\nseeds: 1\ngrid: {agent: [ddpg, ppo], tau: [0.1, 0.2]}")
    found = [(run["trainer"], run["params"].get("tau")) for run in cli.export("grid.yaml")]
    assert found == [("ddpg", 0.1), ("ddpg", 0.2), ("ppo", None)]


def test_init_writes_a_file_that_plans_and_overwrites_nothing(cli):
    cli("init", "--agent", "DQN")
    assert cli.json("plan", "grid.yaml")["runs"] > 0
    assert "exists already" in cli("init", code=2).stderr
    assert "bc has no file that runs as it stands" in cli("init", "bc.yaml", "--agent", "bc", code=2).stderr
    assert "ddpg-study" in cli("presets").stdout
    assert "Did you mean grid.yaml?" in cli("run", "grid.yml", code=2).stderr


@pytest.mark.parametrize("visible", ["", "-1"])
def test_cuda_without_a_visible_gpu_is_refused(cli, visible):
    cli.write("grid.yaml", DDPG)
    cli.env["CUDA_VISIBLE_DEVICES"] = visible
    assert "no GPU is visible" in cli("run", "grid.yaml", "--set", "resources.device=cuda", code=2).stderr


def test_the_plan_of_a_cluster_sweep_names_its_jobs_and_not_this_machines_workers(cli):
    cli.write("train.py", "def train(run): return 1")
    cli.write("grid.yaml", "function: train.py:train\nresources: {cluster: {jobs: 4, cores: 8, memory: 8GB}}")
    assert "on SLURM, in 4 jobs of 8 cores" in cli("plan", "grid.yaml").stdout
