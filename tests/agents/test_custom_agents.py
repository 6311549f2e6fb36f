"""A user's agent gets all that ours have: seeds, resumption, stacks and policies."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from sweep.agents.catalog import AgentError
from sweep.agents.environments.evaluation import Evaluator
from sweep.agents.policy import load_policy
from sweep.agents.stacks.sharing import stack_key
from sweep.agents.training import Job, probe
from tests.agents.running import HERE, TINY, bits, run, toy_job
from tests.agents.stacking import Stacked, assert_as_alone
from tests.manual.pages import DOCS, steps_of

EXAMPLES = HERE.parents[1] / "examples"
LAYER_NORM, QUANTILES = f"{EXAMPLES}/layer_norm_sac.py:LayerNormSAC", f"{EXAMPLES}/quantile_dqn.py:QuantileDQN"


def custom_job(folder, agent, like="dqn", params=None, steps=32, **others):
    job = toy_job(folder, like, params=params, steps=steps, **others)
    return replace(job, agent=agent if ":" in agent else f"custom.py:{agent}")


def test_a_variant_that_changes_nothing_is_its_base(tmp_path):
    variant, base = (
        custom_job(tmp_path / "variant", "Same", "sac"),
        toy_job(tmp_path / "base", "sac", "torch", steps=32),
    )
    (curves, weights), (expected_curves, expected) = bits(variant), bits(base)
    assert weights["critics.1.0.weight"] == expected["critic1.0.weight"]
    assert np.array(curves["return"]) == pytest.approx(np.array(expected_curves["return"]), abs=1e-4)


@pytest.mark.parametrize(
    ("agent", "like", "other"),
    [
        (LAYER_NORM, "sac", {"learning_rate": 0.01}),
        (QUANTILES, "dqn", {"kappa": 0.2}),
        ("Reinforce", "ppo", {"forgetting": 0.6}),
    ],
    ids=["layer_norm", "quantiles", "reinforce"],
)
def test_it_trains_in_a_stack_as_it_does_alone(agent, like, other, tmp_path):
    jobs = [
        custom_job(tmp_path / str(seed), agent, like, own, seed=seed, stack=2) for seed, own in enumerate([{}, other])
    ]
    found = probe(jobs[0])
    assert (found.problem, found.alone, stack_key(jobs[0])) == (None, None, stack_key(jobs[1]))
    stacked = Stacked(jobs)
    assert not stacked.alone
    assert_as_alone(jobs[1], stacked.results[1])


@pytest.mark.parametrize(
    ("agent", "others"),
    [("Leaky", [{"gamma": 0.5}, {"slope": 0.9}, {"scale": 2.0}]), ("Normalized", [{"gamma": 0.5}])],
)
def test_numbers_that_cannot_be_stacked_are_never_taken_from_another_run(agent, others, tmp_path):
    jobs = [custom_job(tmp_path / str(index), agent, params=own, steps=24) for index, own in enumerate([{}, *others])]
    stacked = Stacked(jobs)
    assert not stacked.alone
    for index in range(1, len(jobs)):
        assert_as_alone(jobs[index], stacked.results[index])


def test_what_it_draws_from_torch_follows_the_seed_through_an_interruption(tmp_path):
    whole, cut = (custom_job(tmp_path / name, "Dropping", steps=40) for name in ("whole", "cut"))
    assert run(cut, polls=38).end == "interrupted"
    expected, trained = bits(whole), run(cut)
    assert trained.resumed
    assert bits(cut, trained) == expected != bits(replace(whole, seed=1))


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        ("Dropping", "it draws random numbers from torch"),
        ("Branching", "it branches on a tensor's value; torch.where does that in a stack (custom.py:"),
        ("Exotic", "its optimiser is Adagrad"),
    ],
)
def test_an_agent_that_cannot_be_stacked_trains_alone_with_the_reason(agent, reason, tmp_path):
    job = custom_job(tmp_path, agent, steps=24, stack=2)
    assert probe(job).alone.startswith(reason)
    stacked = Stacked([job])
    assert (stacked.ends, reason in stacked.logs[0][0]) == (["finished"], True)


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        ("Counting", "assigns to self.calls, which a checkpoint would lose"),
        ("Listing", "self.heads holds a tensor or a network that no checkpoint would save"),
        ("Forgetful", "no optimiser trains self.head.weight"),
        ("Replacing", "a network that is no longer an attribute"),
        ("Gambling", "draws from random or NumPy"),
        ("Wide", "shape (3, 3). It returned the shape (3, 7)"),
        ("Initialised", "Make its networks in build(self)"),
        ("Clashing", "declares target as a hyperparameter"),
        ("Unfinished", "has no method build(self)"),
        ("Mistaken", "has no attribute 'reward' (custom.py:"),
    ],
)
def test_a_probe_finds_a_fault_before_any_run(agent, problem, tmp_path):
    found = probe(custom_job(tmp_path, agent)).problem
    assert f"custom.py:{agent}" in found
    assert problem in found


def test_the_distributional_example_learns_the_spread_of_returns(tmp_path):
    params = TINY["dqn"] | {"net_arch": [], "n_quantiles": 2, "kappa": 0.01, "batch_size": 32, "learning_rate": 0.02}
    params |= {"exploration_final_eps": 1.0, "lr_schedule": "linear"}
    trained = run(Job(QUANTILES, params, "toys.py:Lottery", 0, 400, {"count": 1, "episodes": 1}, tmp_path, HERE))
    weights = load_policy(tmp_path).weights
    assert trained.end == "finished"
    assert weights["q.0.weight"][:, 0] + weights["q.0.bias"] == pytest.approx([0.3, 0.3, 0, 1], abs=0.1)
    assert load_policy(tmp_path, here=HERE).predict([1.0]) == 1


UNASKED = """
import sys, pytest, sweep
policy = sweep.load_policy(sys.argv[1])
with pytest.raises(ValueError, match="runs none unasked"):
    policy.predict([0.0] * 9)
assert policy.weights and not {"torch", "mine"} & set(sys.modules)
"""


def test_its_policy_runs_its_code_only_when_asked_and_only_if_it_still_fits(tmp_path):
    for name, copy in (("custom.py", "mine.py"), ("toys.py", "toys.py")):
        shutil.copy(HERE / name, tmp_path / copy)
    job = replace(custom_job(tmp_path / "run", "mine.py:Reinforce", "ppo", {"norm_obs": True}), here=tmp_path)
    step, score = run(job).metrics["return"][-1]
    evaluator = Evaluator(job.env, job.config, 2, job.seeds()[1], tmp_path)
    assert np.mean(evaluator.episodes(load_policy(job.dir, here=tmp_path).act, step).returns) == pytest.approx(score)
    subprocess.run([sys.executable, "-c", UNASKED, job.dir], cwd=tmp_path, check=True)

    (tmp_path / "later").mkdir()
    (tmp_path / "later/mine.py").write_text((HERE / "custom.py").read_text().replace("baseline", "level"))
    with pytest.raises(AgentError, match="has changed since this policy was trained: its tensor baseline"):
        load_policy(job.dir, here=tmp_path / "later").predict([0.0] * 9)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_checkpoint_of_other_networks_is_not_resumed(stacked, tmp_path):
    for folder, text in (("before", "Linear(9, 8), nn.LeakyReLU"), ("after", "Linear(9, 8, False), nn.LeakyReLU")):
        (tmp_path / folder).mkdir()
        shutil.copy(HERE / "toys.py", tmp_path / folder)
        source = (HERE / "custom.py").read_text().replace("Linear(9, 8), nn.LeakyReLU", text)
        (tmp_path / folder / "custom.py").write_text(source)
    job = replace(custom_job(tmp_path / "run", "Leaky", steps=24), here=tmp_path / "before")
    assert run(job, polls=5).end == "interrupted"
    job = replace(job, here=tmp_path / "after")
    trained = Stacked([job]).results[0] if stacked else run(job)
    assert (trained.end, trained.resumed) == ("finished", False)


@pytest.mark.slow
def test_the_manuals_agents_can_be_stacked(tmp_path):
    (classes,) = (step for step in steps_of(DOCS / "your-agent.md") if getattr(step, "name", "") == "classes.py")
    (tmp_path / classes.name).write_text(classes.text)
    for name, like in (("Mine", "sac"), ("AdvantageWeighted", "ppo")):
        found = probe(custom_job(tmp_path, f"{tmp_path}/{classes.name}:{name}", like, stack=2))
        assert (found.problem, found.alone) == (None, None)
