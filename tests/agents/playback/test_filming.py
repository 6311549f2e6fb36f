import sys

import numpy as np
import pytest

from sweep.agents.environments.errors import EnvError
from sweep.agents.playback.episodes import EnvSetting
from sweep.agents.playback.films import film, preview
from tests.agents.environments.toys import HERE
from tests.agents.playback.policies import linear

pytest.importorskip("pygame")
ffmpeg = pytest.importorskip("imageio_ffmpeg")
Image = pytest.importorskip("PIL.Image")
ImageSequence = pytest.importorskip("PIL.ImageSequence")


@pytest.fixture
def swinging(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    return linear("Pendulum-v1", max_episode_steps=15)


def test_a_gif_moves_at_the_true_speed(swinging, tmp_path):
    assert film(swinging, EnvSetting.of(swinging), tmp_path / "a.GIF", episodes=2) == 1  # 30 steps at 30 a second
    with Image.open(tmp_path / "a.GIF") as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    assert sum(frame.info["duration"] for frame in frames) == 1000
    assert not np.array_equal(frames[0], frames[10])


def test_an_mp4_is_cut_at_its_length(swinging, tmp_path):
    film(swinging, EnvSetting.of(swinging), tmp_path / "a.mp4", seconds=0.2)
    about, *frames = ffmpeg.read_frames(tmp_path / "a.mp4")
    assert (about["size"], about["fps"], len(set(frames))) == ((500, 500), 30, 6)


def test_a_preview_is_small(swinging, tmp_path):
    preview(swinging, EnvSetting.of(swinging), tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.size, gif.n_frames) == ((256, 256), 8)


def test_an_environment_that_cannot_draw_leaves_the_old_file(tmp_path):
    policy, path = linear("toys.py:Counter"), tmp_path / "a.gif"
    path.write_text("earlier")
    with pytest.raises(EnvError, match="rgb_array"):
        film(policy, EnvSetting.of(policy, HERE), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


@pytest.mark.parametrize(("name", "message"), [("a.avi", "must end in .gif or .mp4"), ("a.mp4", r"\.\[video\]")])
def test_a_format_that_cannot_be_written_is_refused(name, message, swinging, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(EnvError, match=message):
        film(swinging, EnvSetting.of(swinging), tmp_path / name)
