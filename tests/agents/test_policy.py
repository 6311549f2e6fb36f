"""A saved policy is the one that was trained and evaluated, and loading one executes nothing."""

import zipfile

import numpy as np
import pytest

from sweep.agents import archives
from sweep.agents.catalog import AGENTS
from sweep.agents.environments.evaluation import Evaluator
from sweep.agents.environments.spaces import Spaces
from sweep.agents.policy import Policy, load_policy
from sweep.agents.weights import initial_weights
from tests.agents.running import HERE, cases, run, torch_engine, toy_job


@cases()
def test_the_loaded_policy_earns_the_runs_last_evaluation(agent, engine, tmp_path):
    job = toy_job(
        tmp_path, agent, engine, {"norm_obs": True} if agent in ("ppo", "a2c") else {}, evaluation={"count": 1}
    )
    [(step, score)] = run(job).metrics["return"]
    policy = load_policy(tmp_path / "policy.npz")
    assert (policy.agent, policy.params, policy.env, policy.steps) == (agent, job.config.values(), job.env, step)
    evaluator = Evaluator(job.env, job.config, 5, np.random.SeedSequence(job.seed).spawn(2)[1], HERE)
    assert np.mean(evaluator.episodes(policy.act, step).returns) == pytest.approx(score)


@pytest.mark.parametrize("shape", [(5,), (2, 9, 13), (4, 36, 44)])
@pytest.mark.parametrize("agent", ["td3", "sac", "dqn", "ppo"])
def test_numpy_computes_what_torch_does(agent, shape):
    config = AGENTS[agent].config.model_validate({"net_arch": [7, 6]} | ({"dueling": True} if agent == "dqn" else {}))
    spaces = Spaces(shape, agent == "dqn", 3, env_actions={"low": [-2] * 3, "high": [2] * 3})
    rng = np.random.default_rng(0)
    weights = initial_weights(config, spaces, rng)
    observations = (rng.integers(256, size=(9, *shape)) if spaces.image else rng.normal(size=(9, 5))).astype(
        spaces.dtype
    )
    outputs = torch_engine(config, spaces, weights).act(observations)
    expected = {"dqn": outputs.argmax(1), "ppo": outputs.clip(-1, 1)}.get(agent, np.tanh(outputs[:, :3]))
    found = Policy(agent, config.values(), "", 0, 0, spaces, weights).act(observations)
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_a_policy_standardises_with_the_statistics_saved_in_it(tmp_path):
    run(toy_job(tmp_path, "ppo", params={"norm_obs": True, "net_arch": []}))
    policy = load_policy(tmp_path)
    weights, states = policy.weights, np.eye(9, dtype=np.float32)
    seen = ((states - weights["observation_mean"]) / weights["observation_std"]).clip(-10, 10)
    assert weights["observation_mean"].sum() == pytest.approx(1, abs=1e-3)  # of one-hot observations
    assert policy.forward("actor", states) == pytest.approx(
        seen @ weights["actor.0.weight"].T + weights["actor.0.bias"]
    )


def test_numpy_opens_the_file(tmp_path):
    run(toy_job(tmp_path, "ddpg"))
    with np.load(tmp_path / "policy.npz") as file:
        assert np.array_equal(file["weights/critic0.1.weight"], load_policy(tmp_path).weights["critic0.1.weight"])


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickled_array_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "policy.npz", "w") as archive:
        archive.writestr(archives.INDEX, '{"format": 1, "weights": {"table": {"$array": "table.npy"}}}')
        with archive.open("table.npy", "w") as member:
            np.save(member, np.array([Toucher(tmp_path / "touched")]))
    with pytest.raises(ValueError, match="is not a policy"):
        load_policy(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_other_files_are_refused_with_the_reason(tmp_path):
    with pytest.raises(FileNotFoundError, match="when its run ends"):
        load_policy(tmp_path)
    np.savez(tmp_path / "arrays.npz", a=np.zeros(3))
    (tmp_path / "text.npz").write_text("hello")
    for name in ("arrays.npz", "text.npz"):
        with pytest.raises(ValueError, match=f"{name} is not a policy"):
            load_policy(tmp_path / name)
    archives.write(tmp_path / "policy.npz", {"format": 2})
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        load_policy(tmp_path)
