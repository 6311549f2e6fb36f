"""Films of a policy, as GIF or MP4, with no display."""

from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.errors import EnvError, missing_extra
from sweep.agents.environments.evaluation import play
from sweep.agents.playback.episodes import EnvSetting, seeds_for
from sweep.agents.policy import Policy
from sweep.files import replacing

Frame = NDArray[np.uint8]

MODULES = {".gif": "PIL", ".mp4": "imageio_ffmpeg"}


def film(
    policy: Policy,
    setting: EnvSetting,
    path: Path,
    *,
    episodes: int = 1,
    seed: int = 0,
    seconds: float = 60,
    most_fps: float = 30,
    most_pixels: int = 640,
) -> float:
    """Writes at most `seconds` of the episodes, at their true speed, and returns the film's length.

    `most_pixels` bounds a GIF's longer side.
    """
    kind = path.suffix.lower()
    if kind not in MODULES:
        raise EnvError(f"{path.name} must end in .gif or .mp4.")
    if not find_spec(MODULES[kind]):
        raise missing_extra("A video", "video")
    seeds = seeds_for(episodes, seed)
    with replacing(path) as partial, setting.opened(policy.spaces, seeds[0], render=True) as batch:
        rate = (batch.scenes[0].env.metadata.get("render_fps") or 30) / setting.options.action_repeat
        every = int(np.ceil(rate / most_fps))
        fps = rate / every
        frames = islice(_frames(policy, batch, seeds, every), max(1, round(seconds * fps)))
        count = _write_gif(frames, partial, fps, most_pixels) if kind == ".gif" else _write_mp4(frames, partial, fps)
    return float(count / fps)


def preview(policy: Policy, setting: EnvSetting, path: Path) -> None:
    """A GIF small enough to go inside a page."""
    film(policy, setting, path, seconds=12, most_fps=15, most_pixels=256)


def _frames(policy: Policy, batch: SceneBatch, seeds: list[int], every: int) -> Iterator[Frame]:
    for seed in seeds:
        policy.reset()
        for step, _ in enumerate(play(batch, policy.act, [seed])):
            if step % every == 0:
                yield _picture(batch)


def _picture(batch: SceneBatch) -> Frame:
    env = batch.scenes[0].env
    drawable = env.render_mode == "rgb_array" and "rgb_array" in env.metadata.get("render_modes", ())
    picture = env.render() if drawable else None
    if isinstance(picture, tuple | list):  # a vector environment's, of which the first will do
        picture = picture[0]
    if picture is None:
        raise EnvError(
            'A video needs an environment with "rgb_array" in its metadata["render_modes"], '
            "and a factory that passes render_mode on to it."
        )
    return np.ascontiguousarray(np.asarray(picture)[..., :3], np.uint8)


def _write_gif(frames: Iterator[Frame], path: Path, fps: float, most_pixels: int) -> int:
    from PIL import Image

    images = []
    for frame in frames:
        image = Image.fromarray(frame)
        image.thumbnail((most_pixels, most_pixels))
        images.append(image.quantize(method=Image.Quantize.FASTOCTREE))
    # A GIF counts in hundredths of a second; rounding each frame's end, not its length, keeps the true speed.
    durations = 10 * np.diff(np.round(np.arange(len(images) + 1) * 100 / fps)).astype(int)
    duration = durations.tolist() if len(images) > 1 else int(durations[0])
    images[0].save(path, "GIF", save_all=True, append_images=images[1:], duration=duration, loop=0)
    return len(images)


def _write_mp4(frames: Iterator[Frame], path: Path, fps: float) -> int:
    from imageio_ffmpeg import write_frames

    first, count = next(frames), 0
    height, width = (side - side % 2 for side in first.shape[:2])  # H.264 takes even sides only
    options = {"fps": fps, "macro_block_size": 2, "output_params": ["-f", "mp4", "-movflags", "+faststart"]}
    with closing(write_frames(str(path.absolute()), (width, height), **options)) as writer:
        writer.send(None)
        for frame in chain([first], frames):
            writer.send(frame[:height, :width].tobytes())
            count += 1
    return count
