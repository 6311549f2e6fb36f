"""A run is a function of its job, whatever interrupts it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from sweep.agents import checkpoint, runs
from sweep.agents.catalog import AGENTS
from sweep.agents.training import Job, choose_engine, probe, train
from tests.agents.running import HERE, NETWORK_AGENTS, bits, cases, run, toy_job

_REPLAY = {"n_envs": 2, "buffer_size": 25, "n_steps": 3, "replay": "prioritized", "lr_schedule": "linear"}
_ROLLOUT = {"n_envs": 2, "norm_obs": True, "norm_reward": True, "lr_schedule": "linear"}
STATEFUL = {  # settings that give each agent as much to remember as it can have
    "ddpg": _REPLAY | {"noise": "ou", "noise_final_scale": 0},
    "td3": _REPLAY | {"noise": "levy", "policy_delay": 3},
    "sac": _REPLAY | {"replay": "uniform", "gradient_steps": -1, "target_update_interval": 3},
    "dqn": _REPLAY | {"tau": 0.5, "train_freq": 2},
    "ppo": _ROLLOUT | {"env_kwargs": {"continuous": True}},
    "a2c": _ROLLOUT,
    "qlearning": {"n_envs": 2},
    "random": {"n_envs": 2},
}


def run_in_pieces(job, polls):
    pieces = 1
    while (trained := run(job, polls)).end == "interrupted":
        pieces += 1
    assert pieces > 2
    return trained


@cases()
def test_a_seed_gives_the_same_bits_and_another_seed_others(agent, engine, tmp_path):
    first, again, other = (bits(toy_job(tmp_path, agent, engine, seed=seed)) for seed in (0, 0, 1))
    assert first == again
    assert first[0] != other[0]


@cases()
def test_an_interrupted_run_ends_with_the_same_bits(agent, engine, tmp_path, capsys):
    whole, cut = (toy_job(tmp_path / name, agent, engine, STATEFUL[agent], steps=121) for name in ("whole", "cut"))
    assert bits(cut, run_in_pieces(cut, polls=11)) == bits(whole)
    assert "starting again" not in capsys.readouterr().out


@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_an_interrupted_run_on_images_ends_with_the_same_bits(agent, tmp_path):
    params = STATEFUL[agent] | {"frame_stack": 3, "env_kwargs": {}}
    whole, cut = (toy_job(tmp_path / name, agent, "auto", params, "Lights", 70) for name in ("whole", "cut"))
    assert bits(cut, run_in_pieces(cut, polls=11)) == bits(whole)


@cases(("ddpg", "ppo", "random"))
def test_evaluation_does_not_disturb_training(agent, engine, tmp_path):
    rare, often = (bits(toy_job(tmp_path, agent, engine, evaluation={"count": count})) for count in (1, 6))
    assert rare[1] == often[1]
    assert rare[0]["train_return"] == often[0]["train_return"]
    assert rare[0]["return"] == often[0]["return"][-1:]


def test_a_run_stopped_at_a_look_goes_on_to_the_same_bits(tmp_path):
    whole, cut = (toy_job(tmp_path / name, "ddpg", steps=100, evaluation={"count": 5}) for name in ("whole", "cut"))
    for _ in range(2):  # asked again, it trains no further
        stopped = run(replace(cut, stop_at=33))
        assert (stopped.end, [step for step, _ in stopped.metrics["return"]]) == ("stopped", [20, 40])
    assert bits(cut) == bits(whole)


@pytest.mark.parametrize("polls", [None, 40])
def test_a_run_tells_each_point_once_while_it_trains(polls, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "PROGRESS_INTERVAL", 0)
    job, calls = toy_job(tmp_path, "dqn", steps=9000, evaluation={"every": 25}, stop_at=100), []
    if polls:
        run(job, polls)
    trained = train(job, lambda: False, lambda _: None, calls.append)
    assert {
        name: [point for call in calls for point in call.get(name, ())] for name in trained.metrics
    } == trained.metrics
    assert sum("return" in call for call in calls) > 2


def test_the_clock_checkpoints_a_run_that_is_then_killed(tmp_path, monkeypatch, capsys):
    whole, cut = (toy_job(tmp_path / name, "td3") for name in ("whole", "cut"))
    expected = bits(whole)
    assert not (whole.dir / checkpoint.NAME).exists()
    monkeypatch.setattr(runs, "PROGRESS_INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "SHORTEST_INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "TRAINING_PER_SAVE", 0)

    def die_at_40(step):
        if step == 40:
            raise SystemExit

    with pytest.raises(SystemExit):
        train(cut, lambda: False, die_at_40)
    assert bits(cut) == expected
    assert "Resumed at step 39." in capsys.readouterr().out
    checkpoint.discard(cut.dir)
    assert {path.name for path in cut.dir.iterdir()} == {"policy.npz", "end.zip"}


def test_no_damage_to_a_checkpoint_changes_the_result(tmp_path, capsys):
    job = toy_job(tmp_path, "dqn")
    expected, path, rng = bits(job), tmp_path / checkpoint.NAME, np.random.default_rng(0)
    run(job, polls=45)
    whole = path.read_bytes()
    places = [
        *rng.integers(len(whole), size=15),
        *rng.integers(len(whole) - 2500, len(whole), size=40),
        *range(80, 200, 5),
    ]
    flipped = [whole[:place] + bytes([whole[place] ^ (1 << place % 8)]) + whole[place + 1 :] for place in places]
    for damaged in [b"", b"not a zip file", whole[: len(whole) // 2], whole[:-1], *flipped]:
        path.write_bytes(damaged)
        assert bits(job) == expected
    assert capsys.readouterr().out.count("The checkpoint is damaged") > 20


@pytest.mark.parametrize("what", ["engine", "revision", "job"])
def test_a_checkpoint_resumes_only_on_what_wrote_it(what, tmp_path, monkeypatch, capsys):
    job = toy_job(tmp_path / "cut", "ddpg", "fused")
    run(job, polls=40)
    if what == "revision":
        monkeypatch.setitem(AGENTS, "ddpg", replace(AGENTS["ddpg"], revision=AGENTS["ddpg"].revision + 1))
    job = replace(job, **{"engine": {"engine": "torch"}, "job": {"seed": 1}}.get(what, {}))
    assert bits(job) == bits(replace(job, dir=tmp_path / "whole"))
    assert f"another {what}; starting again" in capsys.readouterr().out


def test_an_environment_that_cannot_be_restored_starts_again_and_says_so(tmp_path, capsys):
    job = toy_job(tmp_path, "dqn", toy="Unseeded")
    run(job, polls=45)
    assert [step for step, _ in run(job).metrics["return"]] == [30, 60]
    assert "can't be restored exactly" in capsys.readouterr().out


@cases((*NETWORK_AGENTS, "qlearning"))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_run_whose_numbers_blow_up_has_diverged(agent, engine, tmp_path, capsys):
    spoil = {"task_schedule": [{"step": 35, "set": {"pay": 1e300}}]}
    job = toy_job(tmp_path, agent, engine, spoil, steps=300, evaluation={"every": 30})
    assert run(replace(job, stop_at=30)).end == "stopped"
    trained = run(job)
    assert trained.end == "diverged"
    assert trained.metrics["return"][0][0] == 30  # what it measured before is kept
    assert "Diverged at step" in capsys.readouterr().out
    assert not (tmp_path / "policy.npz").exists()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_finite_weights_that_overflow_in_evaluation_have_diverged(tmp_path, capsys):
    job = toy_job(tmp_path, "ddpg", params={"lr_actor": 1e30, "net_arch": [32, 32]}, steps=21)
    assert run(job).end == "diverged"
    assert "a greedy action is not finite" in capsys.readouterr().out


def test_steps_count_over_all_environments_and_the_last_is_evaluated(tmp_path):
    trained = run(toy_job(tmp_path, "random", params={"n_envs": 4}, steps=50, evaluation={"every": 15}))
    assert [step for step, _ in trained.metrics["return"]] == [16, 32, 48, 50]


def real_job(folder, agent, env, params=None, **others):
    return Job(agent, params or {}, env, 0, 1000, {}, folder, HERE, **others)


def test_a_huge_buffer_costs_only_what_the_run_can_fill(tmp_path):
    small, huge = ({"buffer_size": size, "replay": "prioritized"} for size in (1000, 1e15))
    assert bits(toy_job(tmp_path, "ddpg", params=small)) == bits(toy_job(tmp_path, "ddpg", params=huge))
    assert probe(real_job(tmp_path, "ddpg", "Pendulum-v1", {"buffer_size": 1e8})).memory_bytes == 1000 * 44


@pytest.mark.parametrize(
    ("agent", "env", "others", "problem"),
    [
        ("ddpg", "CartPole-v1", {}, "continuous_actions: true"),
        ("dqn", "Pendulum-v1", {}, "use one of ddpg, td3, sac, ppo, a2c"),
        ("dqn", "CartPole-v1", {"params": {"continuous_actions": True}}, "leave continuous_actions out"),
        ("qlearning", "CartPole-v1", {}, "needs discrete observations"),
        ("qlearning", "Taxi-v4", {"params": {"frame_stack": 4}}, "would have over"),
        ("ppo", "Pendulom-v1", {}, "Did you mean Pendulum-v1"),
        ("ppo", "toys.py:Lights", {"engine": "fused"}, "Set resources.engine to auto or torch"),
        ("ppo", "CartPole-v1", {"engine": "fused", "device": "cuda"}, "Set resources.engine to auto or torch"),
    ],
)
def test_a_probe_names_the_problem_and_the_cure(agent, env, others, problem, tmp_path):
    assert problem in probe(real_job(tmp_path, agent, env, **others)).problem


def test_auto_picks_the_fused_engine_where_it_can(tmp_path):
    assert choose_engine(real_job(tmp_path, "sac", "Pendulum-v1")) == "fused"
    assert choose_engine(real_job(tmp_path, "sac", "Pendulum-v1", device="cuda")) == "torch"
    assert choose_engine(real_job(tmp_path, "sac", "Pendulum-v1", {"observation": "pixels"})) == "torch"
    assert probe(real_job(tmp_path, "dqn", "toys.py:Lights")).engine == "torch"
    wide = real_job(tmp_path, "sac", "Pendulum-v1", {"net_arch": [4096]})
    assert (choose_engine(wide), choose_engine(replace(wide, engine="fused"))) == ("torch", "fused")


IMPORTS = """
import sys, pathlib
def loaded(): return sorted({"torch", "numba", "gymnasium", "numpy"} & set(sys.modules))
import sweep.agents.catalog, sweep.agents.checkpoint, sweep.agents.starter
assert loaded() == [], loaded()
from sweep.agents.training import *
job = Job("ddpg", {"net_arch": 8}, "Pendulum-v1", 0, 120, {"count": 1}, pathlib.Path(sys.argv[1]), pathlib.Path())
assert probe(job).problem is None and loaded() == ["gymnasium", "numpy"], loaded()
preload(job, print)
assert train(job, lambda: False, print).end == "finished" and "torch" not in loaded()
"""


def test_each_stage_imports_only_the_libraries_that_it_needs(tmp_path):
    subprocess.run([sys.executable, "-c", IMPORTS, tmp_path], check=True)
