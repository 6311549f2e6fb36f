"""Each archive is a project as one stored format left it, with what that version printed for it. Never remake one."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import sweep


def assert_within(then, now):
    """Later versions may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_within(value, now[name])
    elif isinstance(then, list):
        for old, new in zip(then, now, strict=True):
            assert_within(old, new)
    else:
        assert now == pytest.approx(then)


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda path: path.name)
def test_it_opens_reports_and_resumes_without_training_again(cli, archive):
    with tarfile.open(archive) as packed:
        packed.extractall(cli.folder, filter="data")
    then = json.loads((cli.folder / "printed.json").read_text())
    assert_within(then["export"], cli.export("kept", "--curves", "--all"))
    assert_within(then["imported"], cli.export("elsewhere"))
    assert [group["leader"] for group in cli.json("report", "kept")["groups"]] == then["leaders"]

    assert "Nothing to train" in cli("run", "kept.yaml").stderr
    assert (cli.results / "kept.html").exists()
    assert "Trained 1 run." in cli("run", "kept", "--group", "command", "--min-seeds", 3).stderr

    assert then["actions"]
    for folder, (observation, action) in then["actions"].items():
        policy = sweep.load_policy(cli.results / folder / "policy.npz")
        assert np.asarray(policy.predict(observation)).tolist() == pytest.approx(action, abs=1e-5)
