"""evaluate, video, record and cloning, through the real command."""

import statistics

import numpy as np
import pytest

import sweep
from tests.agents.playback.policies import balancer, linear
from tests.driver import Cli

LOUD = """
    import ctypes
    import pathlib
    import gymnasium as gym

    def make(**keywords):
        print("from Python")
        ctypes.CDLL(None).printf(b"from C")
        return gym.make(pathlib.Path("id.txt").read_text(), max_episode_steps=10, **keywords)
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A finished sweep whose file, and the user's environment, are in a subfolder."""
    cli = Cli(tmp_path_factory.mktemp("swept"))
    cli.write("study/loud.py", LOUD)
    cli.write("study/id.txt", "Pendulum-v1")
    cli.write("study/tiny.yaml", "{agent: random, env: 'loud.py:make', steps: 20, seeds: 1, evaluation: {count: 1}}")
    cli("run", "study/tiny.yaml")
    yield cli
    cli.close()


def test_evaluate_prints_only_json_and_takes_changed_keywords(swept):
    usual = swept.json("evaluate", "tiny", "--episodes", 3)
    assert len(set(usual["returns"])) == 3
    assert (usual["mean"], usual["sd"]) == pytest.approx([f(usual["returns"]) for f in (np.mean, statistics.stdev)])
    lunar = swept.json("evaluate", usual["key"][:6], "--episodes", 1, "--env-kwargs", "g=1.6")
    assert (lunar["env_kwargs"], lunar["sd"]) == ({"g": 1.6}, None)
    assert lunar["returns"][0] != usual["returns"][0]
    assert sweep.load_policy(swept.results / "runs" / usual["key"]).env == "loud.py:make"


def test_a_recording_is_checked_and_a_changed_one_fails(cli):
    linear("Pendulum-v1", max_episode_steps=10).save(cli.folder / "policy.npz")
    assert "reproduces exactly" in cli("record", cli.folder, "--output", "new/t.npz", "--check").stdout
    arrays = dict(np.load(cli.folder / "new/t.npz"))
    arrays["rewards"][13] += 1
    np.savez(cli.folder / "changed.npz", **arrays)
    assert "differs at step 3, in its rewards" in cli("record", "--replay", "changed.npz", code=1).stdout


@pytest.mark.slow
def test_videos_are_written_and_embedded(swept):
    for module in ("pygame", "imageio_ffmpeg"):
        pytest.importorskip(module)
    swept("video", "tiny", "--output", "a.mp4")
    assert (swept.folder / "a.mp4").read_bytes()[4:8] == b"ftyp"
    swept("report", "tiny", "--videos", "--output", "page.html")
    assert "data:image/gif;base64,R0lGOD" in (swept.folder / "page.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "policy.npz", "--env-kwargs", "g"], "write NAME=VALUE"),
        (["evaluate", "policy.npz", "--env-kwargs", "{gravity: 1}"], "unexpected keyword argument 'gravity'"),
        (["evaluate", "policy.npz", "--env-kwargs", "g=low"], "Pendulum-v1 failed"),
        (["evaluate", "absent.npz"], "does not exist"),
        (["video", "policy.npz", "--output", "a.avi"], "must end in .gif or .mp4"),
        (["record", "policy.npz", "--output", "policy.npz"], "Choose another file"),
        (["record", "policy.npz", "--output", "policy.npz/t.npz"], "Can't write"),
        (["record", "--replay", "policy.npz"], "not a file that sweep record wrote"),
        (["record"], "Give the RUN"),
    ],
)
def test_bad_input_is_refused_in_a_sentence(arguments, message, cli):
    linear("Pendulum-v1", max_episode_steps=3).save(cli.folder / "policy.npz")
    refusal = cli(*arguments, code=2).stderr
    assert message in refusal
    assert "Traceback" not in refusal


@pytest.mark.slow
def test_a_new_teacher_under_the_old_name_is_a_new_run(cli):
    cli.write(
        "clone.yaml",
        """
        agent: bc
        env: CartPole-v1
        steps: 10
        seeds: 1
        params: {teacher: teacher.npz, teacher_episodes: 2, max_episode_steps: 20}
        score: {metric: held_out_error, direction: minimize}
        """,
    )
    assert "clone.yaml:5: The teacher teacher.npz can't be read" in cli("run", "clone.yaml", code=2).stderr
    balancer().save(cli.folder / "teacher.npz")
    cli("run", "clone.yaml")
    [first] = cli.export("clone.yaml")
    linear("CartPole-v1").save(cli.folder / "teacher.npz")
    [second] = cli.export("clone.yaml")
    assert (first["state"], second["state"]) == ("done", "pending")
    assert 0 <= first["score"] <= 1
