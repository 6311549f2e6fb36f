from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from sweep.agents.cloning.students import imitation_losses
from sweep.agents.cloning.teachers import demonstrations
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.playback.episodes import EnvSetting, evaluate
from sweep.agents.playback.trajectories import record
from sweep.agents.policy import load_policy
from sweep.agents.training import probe, train
from tests.agents.environments.toys import HERE
from tests.agents.playback.policies import balancer, job, linear, trained
from tests.agents.running import bits


def teacher_file(policy, folder):
    policy.save(folder / "teacher.npz")
    return str(folder / "teacher.npz")


def last(result):
    return {name: points[-1][1] for name, points in result.metrics.items()}


@pytest.mark.parametrize("student", ["mlp", "lstm"])
def test_a_clone_balances_as_its_teacher_does(student, tmp_path):
    params = {"max_episode_steps": 100, "student": student, "teacher_episodes": 20, "learning_rate": 0.005}
    params |= {"teacher": teacher_file(balancer(), tmp_path), "net_arch": [32], "lstm_hidden_size": 16}
    result = last(trained(tmp_path, "bc", "CartPole-v1", 300, params))
    assert result["return"] > 95  # the teacher gets 100, and chance 22
    assert result["held_out_error"] < 0.1  # chance is wrong half the time
    clone = load_policy(tmp_path)
    assert np.mean(evaluate(clone, EnvSetting.of(clone), 3, 0)) > 95


def test_a_clone_learns_continuous_actions_from_a_recording(tmp_path):
    teacher = linear("Pendulum-v1", [[0.2, -0.5, -0.1]], max_episode_steps=50)
    record(teacher, EnvSetting.of(teacher), 20, 0).save(tmp_path / "shown.npz")
    params = {"teacher": "shown.npz", "max_episode_steps": 50}
    result = trained(tmp_path, "bc", "Pendulum-v1", 400, params, here=tmp_path, evaluation={"count": 1, "episodes": 1})
    assert last(result)["held_out_error"] < 1e-3
    clone = load_policy(tmp_path)
    assert evaluate(clone, EnvSetting.of(clone), 3, 1) == pytest.approx(
        evaluate(teacher, EnvSetting.of(teacher), 3, 1), 0.05
    )


def test_only_the_lstm_can_follow_a_teacher_that_remembers(tmp_path):
    # This teacher saw the cue in a stack of frames; the recording keeps only the newest.
    teacher = linear("toys.py:Recall", [[0] * 8, [1] + [0] * 7], frame_stack=4)
    seen = record(teacher, EnvSetting.of(teacher, HERE), 60, 0)
    columns = seen.columns | {"observations": seen.columns["observations"][:, -2:]}
    replace(seen, columns=columns, spaces=linear("toys.py:Recall").spaces).save(tmp_path / "shown.npz")
    # Stretches shorter than the episode: the cue reaches the last step only if the memory is carried.
    params = {"teacher": str(tmp_path / "shown.npz"), "learning_rate": 0.01, "net_arch": [], "sequence_length": 3}
    params |= {"lstm_hidden_size": 16}
    mlp, lstm = (
        last(trained(tmp_path / student, "bc", "toys.py:Recall", 150, params | {"student": student}))
        for student in ("mlp", "lstm")
    )
    assert (lstm["return"], lstm["held_out_error"]) == (1, 0)
    assert mlp["return"] < 0.8
    assert mlp["held_out_error"] > 0.15


@pytest.mark.parametrize("student", ["mlp", "lstm"])
def test_an_interrupted_clone_ends_with_the_same_bits(student, tmp_path):
    params = {"teacher": teacher_file(linear("Taxi-v4"), tmp_path), "student": student, "max_episode_steps": 40}
    params |= {"teacher_episodes": 4, "net_arch": [8], "lstm_hidden_size": 8}
    whole = job(tmp_path / "whole", "bc", "Taxi-v4", 20, params, evaluation={"count": 2, "episodes": 1})
    broken, polls, steps = replace(whole, dir=tmp_path / "broken"), count(), []
    assert train(broken, lambda: next(polls) == 54, steps.append).end == "interrupted"
    resumed, undisturbed = (train(each, lambda: False, steps.append) for each in (broken, whole))
    assert bits(broken, resumed) == bits(whole, undisturbed)
    assert (broken.dir / "policy.npz").read_bytes() == (whole.dir / "policy.npz").read_bytes()


def test_no_episode_is_both_trained_on_and_held_out(tmp_path):
    teacher = linear("toys.py:Signals")
    config = BCConfig(teacher=teacher_file(teacher, tmp_path), teacher_episodes=10, held_out=0.3)
    shown = demonstrations(config, EnvSetting.of(teacher, HERE), teacher.spaces, np.random.SeedSequence(0))
    training, held_out = (
        {shown.columns["episodes"][t.start] for t in side} for side in (shown.training, shown.held_out)
    )
    assert (len(training), len(held_out), training & held_out) == (7, 3, set())


def test_a_forbidden_action_takes_no_probability():
    outputs, masks = torch.tensor([[0.0, 9.0, 0.0]]), torch.tensor([[True, False, True]])
    assert imitation_losses(outputs, torch.tensor([0]), masks, discrete=True).item() == pytest.approx(np.log(2))


@pytest.mark.parametrize("obeys", [True, False])
def test_a_student_learns_with_a_recordings_masks_only_if_it_will_play_with_them(obeys, tmp_path):
    teacher, student = (linear("Taxi-v4", max_episode_steps=3, action_masks=each) for each in (True, obeys))
    record(teacher, EnvSetting.of(teacher), 2, 0).save(tmp_path / "shown.npz")
    config = BCConfig(teacher=str(tmp_path / "shown.npz"))
    shown = demonstrations(config, EnvSetting.of(student), student.spaces, np.random.SeedSequence(0))
    assert ("masks" in shown.columns) == obeys


def test_the_teachers_content_is_what_joins_the_key(tmp_path):
    config, digests = BCConfig(teacher="."), []
    for policy in (balancer(), balancer(), linear("CartPole-v1")):
        policy.save(tmp_path / "policy.npz")
        digests.append(config.content(tmp_path))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ("absent.npz", "does not exist"),
        ("notes.txt", "neither a policy.npz nor a file from sweep record"),
        ("teacher.npz", "shape (8,), not (4,); use its environment, CartPole-v1, with its frame_stack"),
        ("one.npz", "needs 2 episodes, and one.npz holds 1"),
    ],
)
def test_an_unfit_teacher_is_refused_before_the_run(teacher, message, tmp_path):
    (tmp_path / "notes.txt").write_text("text")
    teacher_file(linear("CartPole-v1", frame_stack=2), tmp_path)
    record(policy := linear("CartPole-v1"), EnvSetting.of(policy), 1, 0).save(tmp_path / "one.npz")
    assert message in probe(job(tmp_path, "bc", "CartPole-v1", 10, {"teacher": teacher}, here=tmp_path)).problem
