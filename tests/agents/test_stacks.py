"""A stacked run is the same run as alone, whatever the others in its stack do."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from sweep.agents.stacks.sharing import Alone, card_plan, stack_key
from sweep.agents.training import choose_engine, probe
from tests.agents.running import HERE, run, toy_job
from tests.agents.stacking import Stacked, assert_as_alone

_REPLAY = [
    {"learning_rate": 0.01, "gamma": 0.8, "tau": 0.3, "max_grad_norm": 0.05, "buffer_size": 9, "n_steps": 3},
    {"learning_rate": 0.003, "lr_schedule": "linear", "replay": "prioritized", "learning_starts": 13},
]
_CONTINUOUS = [_REPLAY[0] | {"weight_decay": 0.1, "noise": "ou"}, _REPLAY[1] | {"lr_actor": 0.02, "noise": "none"}]
_ROLLOUT = [
    {"learning_rate": 0.01, "gamma": 0.8, "gae_lambda": 0.5, "ent_coef": 0.3, "vf_coef": 2, "max_grad_norm": None},
    {"lr_schedule": "linear", "norm_obs": True, "norm_reward": True, "ortho_init": False, "log_std_init": -1},
]
CONTINUOUS = {"env_kwargs": {"continuous": True}}
STACKS = {  # what a stack has in common, and how two of its runs differ from the third
    "ddpg": ("ddpg", {"n_envs": 2, "gradient_steps": 2}, _CONTINUOUS),
    "td3": ("td3", {}, [_CONTINUOUS[0] | {"target_policy_noise": 0.9, "target_noise_clip": 0.3}, _CONTINUOUS[1]]),
    "sac": ("sac", {"target_update_interval": 2}, [_CONTINUOUS[0] | {"initial_ent_coef": 0.2}, _CONTINUOUS[1]]),
    "sac-fixed": ("sac", {"ent_coef": 0.1, "train_freq": 3}, [{"ent_coef": 0.9}]),
    "dqn": ("dqn", {"double": True, "dueling": True}, [_REPLAY[0] | {"target_update_interval": 3}, _REPLAY[1]]),
    "ppo": (
        "ppo",
        {"batch_size": 6},
        [_ROLLOUT[0] | {"clip_range": 0.02, "clip_range_schedule": "linear"}, _ROLLOUT[1]],
    ),
    "ppo-limits": (
        "ppo",
        CONTINUOUS | {"target_kl": 9.0, "clip_range_vf": 9.0},
        [{"target_kl": 0.002}, _ROLLOUT[1] | {"clip_range_vf": 0.01}],
    ),
    "a2c": ("a2c", CONTINUOUS, [_ROLLOUT[0] | {"rms_prop_eps": 0.01}, _ROLLOUT[1]]),
    "a2c-adam": ("a2c", {"use_rms_prop": False, "n_envs": 2}, _ROLLOUT[:1]),
}


def jobs_of(case, folder, steps=36, **others):
    agent, shared, differences = STACKS[case]
    return [
        toy_job(folder / str(seed), agent, "torch", shared | own, steps=steps, seed=seed, **others)
        for seed, own in enumerate([{}, *differences])
    ]


@pytest.mark.parametrize("case", STACKS)
def test_runs_with_different_numbers_share_a_stack_and_match_the_same_runs_alone(case, tmp_path):
    jobs = jobs_of(case, tmp_path)
    assert len({stack_key(job) for job in jobs}) == 1
    stacked = Stacked(jobs)
    assert not stacked.alone
    for index, job in enumerate(jobs):
        assert_as_alone(job, stacked.results[index])


def test_the_comparison_notices_a_small_difference(tmp_path):
    job = toy_job(tmp_path / "run", "ddpg", "torch", {"tau": 0.3, "learning_rate": 0.01}, steps=36)
    with pytest.raises(AssertionError):
        assert_as_alone(replace(job, params=job.params | {"tau": 0.28}), Stacked([job]).results[0])


@pytest.mark.parametrize("case", ["td3", pytest.param("ppo", marks=pytest.mark.slow)])
def test_checkpoints_move_between_stacks_and_lone_runs(case, tmp_path):
    jobs = jobs_of(case, tmp_path, steps=50)
    assert Stacked(jobs, polls={0: 21, 1: 24, 2: 17}).ends == ["interrupted"] * 3
    assert run(jobs[0], polls=20).end == "interrupted"
    jobs.append(replace(jobs[0], seed=9, dir=tmp_path / "new"))
    stacked = Stacked(jobs[::-1])
    assert [stacked.results[index].resumed for index in range(4)] == [False, True, True, True]
    assert stacked.logs[1] == ["Resumed at step 17."]
    for index, job in enumerate(jobs[::-1]):
        assert_as_alone(job, stacked.results[index])


@pytest.mark.parametrize("helpers", [pytest.param(0, marks=pytest.mark.slow), 2])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_run_that_ends_early_leaves_the_others_alone(helpers, tmp_path):
    def at_25(**values):
        return {"task_schedule": [{"step": 25, "set": values}]}

    fates = [at_25(pay=1e300), at_25(broken=True), {}, {}, {}]
    evaluation = {"every": 22, "episodes": 1}
    jobs = [
        toy_job(tmp_path / str(seed), "ddpg", "torch", fate, "Fragile", 40, seed, evaluation)
        for seed, fate in enumerate(fates)
    ]
    jobs[2] = replace(jobs[2], stop_at=22)
    stacked = Stacked(jobs, polls={3: 0}, helpers=helpers)
    diverged, failed, *others = stacked.ends
    assert (diverged, repr(failed), others) == (
        "diverged",
        "OSError('snapped')",
        ["stopped", "interrupted", "finished"],
    )
    assert stacked.logs[1][-1] == "about to snap"
    assert "Diverged at step" in stacked.logs[0][-1]
    assert not stacked.logs[4]
    assert_as_alone(jobs[4], stacked.results[4])  # Fragile draws from the global generators


def test_what_cannot_be_stacked_trains_alone_and_says_why(tmp_path):
    images = toy_job(tmp_path / "images", "dqn", toy="Lights", steps=22, stack=4)
    table = toy_job(tmp_path / "table", "qlearning", stack=4)
    assert probe(images).alone == "its observations are images"
    assert isinstance(stack_key(table), Alone)
    stacked = Stacked([images, table, toy_job(tmp_path / "missing", "dqn", toy="Missing")])
    assert stacked.ends[:2] == ["finished"] * 2
    assert stacked.logs[0] == ["It trains alone because its observations are images."]
    assert "defines no function or class named Missing" in str(stacked.ends[2])


@pytest.mark.parametrize("other", [{"batch_size": 9}, {"net_arch": [9]}, {"target_policy_noise": 0}, {"n_envs": 2}])
def test_other_shapes_have_another_key(other, tmp_path):
    assert stack_key(toy_job(tmp_path, "td3", params=other)) != stack_key(toy_job(tmp_path, "td3"))


def test_asking_for_stacks_picks_torch_unless_the_engine_is_named(tmp_path):
    job = toy_job(tmp_path, "sac", stack=2)
    assert (choose_engine(job), choose_engine(replace(job, stack=1))) == ("torch", "fused")
    assert stack_key(replace(job, engine="fused")) == Alone("resources.engine is fused")


@pytest.mark.parametrize("run_bytes", [10**6, 10**8, 3 * 10**9, 10**11])
def test_the_stacks_of_a_card_fit_its_memory_or_are_one_run(run_bytes):
    stack, workers = card_plan(run_bytes, 24 * 10**9)
    assert stack * workers * run_bytes < 20 * 10**9 or (stack, workers) == (1, 1)
    assert stack > 1 or run_bytes > 10**10


ENDLESS = """
import pathlib, sys
from sweep.agents.stacks.arranging import Callbacks, train_together
from tests.agents.running import toy_job
jobs = [toy_job(pathlib.Path(sys.argv[1], str(seed)), "dqn", steps=10**7, seed=seed) for seed in (0, 1)]
train_together(jobs, Callbacks(lambda _: False, lambda *_: print("training", flush=True), print, print), helpers=2)
"""


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["stack", "helper"])
def test_no_process_outlives_a_killed_one(victim, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS, tmp_path], cwd=HERE.parents[1], **pipes) as stack:
        assert stack.stdout.readline() == "training\n"
        helpers = psutil.Process(stack.pid).children()
        assert len(helpers) == 2
        os.kill(stack.pid if victim == "stack" else helpers[0].pid, signal.SIGKILL)
        _, errors = stack.communicate(timeout=60)  # the helpers hold these pipes for as long as they live
    assert victim == "stack" or "A process that steps environments ended with code -9" in errors
