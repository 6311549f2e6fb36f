"""What people do with a trained policy: evaluate, video and record."""

import contextlib
import math
import os
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sweep.cli import options
from sweep.cli.options import Groups, Json, ResultsFolder, Storage, option, switch
from sweep.search_spaces.problems import Place, Problem, Refused

if TYPE_CHECKING:
    from sweep.agents.playback.episodes import EnvSetting
    from sweep.agents.policy import Policy
    from sweep.model import SweepResults
    from sweep.planning.plan import Plan

_RUN = "A run's key or its start, or a policy.npz or its folder. A sweep stands for its leader's median run."
RunName = Annotated[str, typer.Argument(metavar="RUN", help=_RUN)]
Episodes = Annotated[int, option("--episodes", "N", "Greedy episodes to play.", min=1, max=1_000_000)]
Seed = Annotated[int, option("--seed", "S", "The seed that the episodes are drawn from.", min=0)]
EnvKwargs = Annotated[
    list[str] | None, option("--env-kwargs", "NAME=VALUE", "Change one of the run's env_kwargs. Repeatable.")
]


def evaluate(
    run: RunName,
    episodes: Episodes = 10,
    seed: Seed = 0,
    env_kwargs: EnvKwargs = None,
    json: Json = False,
    group: Groups = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Score a saved policy on new episodes."""
    from sweep.agents.playback import episodes as playing
    from sweep.report.documents import finite

    key, policy, setting = _open(run, results, storage, group, env_kwargs)
    with _playing(setting.here):
        returns = playing.evaluate(policy, setting, episodes, seed)
    mean = sum(returns) / len(returns)
    sd = statistics.stdev(returns) if len(returns) > 1 and math.isfinite(mean) else None
    if json:
        about = {"key": key, "agent": policy.agent, "env": policy.env, "env_kwargs": setting.options.env_kwargs}
        scores = {"returns": [finite(each) for each in returns], "mean": finite(mean), "sd": sd}
        options.print_json({**about, "seed": seed, **scores})
        return
    spread = "" if sd is None else f", standard deviation {sd:.4g}"
    print(f"{policy.agent} on {policy.env} ({key[:8] if key else run}): mean return {mean:.6g}{spread}.")
    for number, value in enumerate(returns):
        print(f"  episode {number}: {value:.6g}")


def video(
    run: RunName,
    output: Annotated[
        Path | None, option("--output", "FILE", "A .gif or .mp4. Default: a GIF named after the run.")
    ] = None,
    episodes: Episodes = 1,
    seed: Seed = 0,
    seconds: Annotated[int, option("--seconds", "N", "End the film after this many seconds.", min=1)] = 60,
    env_kwargs: EnvKwargs = None,
    group: Groups = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Film a saved policy. It needs no display."""
    from sweep.agents.playback.films import film

    key, policy, setting = _open(run, results, storage, group, env_kwargs)
    output = output or Path(f"{_stem(key)}.gif")
    path = output.resolve()
    with options.writing_to(output), _playing(setting.here):
        length = film(policy, setting, path, episodes=episodes, seed=seed, seconds=seconds)
    print(f"Wrote {output} ({length:.1f} seconds)")


def record(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help=_RUN)] = None,
    output: Annotated[
        Path | None, option("--output", "FILE", "The .npz to write. Default: named after the run.")
    ] = None,
    episodes: Episodes = 10,
    seed: Seed = 0,
    check: Annotated[bool, switch("--check", "Then replay the actions, to see that they reproduce.")] = False,
    replay: Annotated[
        Path | None, option("--replay", "FILE", "Check this earlier recording, and record nothing.")
    ] = None,
    env_kwargs: EnvKwargs = None,
    group: Groups = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Save a policy's trajectories as NumPy arrays."""
    from sweep.agents.playback import trajectories

    if replay is not None:
        _check(replay, _open(run, results, storage, group, None)[2].here if run else Path.cwd())
        return
    if run is None:
        raise Refused("Give the RUN to record, or --replay FILE to check an earlier recording.")
    key, policy, setting = _open(run, results, storage, group, env_kwargs)
    output = output or Path(f"{_stem(key)}-trajectories.npz")
    if output.name == "policy.npz" or output.resolve() == Path(run).resolve():
        raise Refused(f"{output} is the name of a saved policy. Choose another file with --output.")
    path = output.resolve()
    with options.writing_to(output), _playing(setting.here):
        recording = trajectories.record(policy, setting, episodes, seed)
        recording.save(path)
    print(f"Wrote {output} (episodes: {episodes:,}; transitions: {len(recording.columns['rewards']):,})")
    if check:
        _check(output, setting.here)


def leader_films(plan: "Plan", results: "SweepResults", scratch: Path) -> dict[str, Path]:
    """A small film of each group's leader. If a group can't be filmed, it prints the reason."""
    from sweep.agents.playback.episodes import EnvSetting
    from sweep.agents.playback.films import preview
    from sweep.lookup import median_run
    from sweep.report import best
    from sweep.storage.folders import RunFolder

    films = {}
    for group in results.groups:
        try:
            key = median_run(best.choose(replace(results, groups=(group,))), plan.name)
            path = scratch / f"{key}.gif"
            if not path.exists():
                policy = _policy_of(RunFolder.of(results.folder, key).path, plan.definition.here)
                with _playing(plan.definition.here):
                    preview(policy, EnvSetting.of(policy, plan.definition.here), path)
            films[group.title] = path
        except Refused as refusal:
            options.print_aside(f"No video for {group.title}: {refusal}")
    return films


def _open(
    run: str, results: Path | None, storage: str | None, groups: Sequence[str] | None, env_kwargs: list[str] | None
) -> tuple[str | None, "Policy", "EnvSetting"]:
    """Returns the run's key (None if RUN is a path), its policy, and the environment to play in."""
    from sweep.agents.playback.episodes import EnvSetting

    changes = _keywords(env_kwargs or [])
    if run.endswith(".npz") or Path(run, "policy.npz").is_file():
        key, policy, here = None, _load(Path(run), Path.cwd()), Path.cwd()
    else:
        found = options.open_run(run, results, storage, groups)
        key, policy, here = found.key, _policy_of(found.folder.path, found.here), found.here
    return key, policy, EnvSetting.of(policy, here.resolve(), changes)


def _policy_of(folder: Path, here: Path) -> "Policy":
    if not (folder / "policy.npz").is_file():
        raise Refused(
            f"The run {folder.name[:8]} has no saved policy. Only an agent saves one, "
            f"when its run ends without diverging. If {folder / 'policy.npz'} was deleted, put it back, "
            "or train the sweep again with --rerun."
        )
    return _load(folder, here)


def _load(path: Path, here: Path) -> "Policy":
    """Loads a policy that may import the user's agent from `here`, since the user has asked to play it."""
    from sweep.agents.policy import load_policy

    try:
        return load_policy(path, here)
    except (ValueError, FileNotFoundError) as error:
        raise Refused(str(error)) from None


def _keywords(texts: list[str]) -> dict[str, Any]:
    """Parses --env-kwargs. Each text is NAME=VALUE or a whole mapping, with values written as in a sweep file."""
    from pydantic import TypeAdapter

    from sweep.agents.environments.options import Values
    from sweep.search_spaces.yaml_files import parse

    keywords: dict[str, Any] = {}
    for text in texts:
        problems: list[Problem] = []
        name, equals, value = text.partition("=")
        whole = text.lstrip().startswith("{")
        if not (whole or (equals and name.strip().isidentifier() and value.strip())):
            raise Refused(f"--env-kwargs {text}: write NAME=VALUE, as in g=3.7.")
        parsed = parse(text if whole else value, Place(f"--env-kwargs {text}"), problems, lines=False).plain()
        if problems:
            raise Refused(problems)
        try:
            keywords |= TypeAdapter(Values).validate_python(parsed if whole else {name.strip(): parsed})
        except ValueError:
            raise Refused(f"--env-kwargs {text}: names must be text, and numbers finite.") from None
    return keywords


def _check(path: Path, here: Path) -> None:
    from sweep.agents.playback.trajectories import first_difference, load_recording

    try:
        recording = load_recording(path, here)
    except ValueError as error:
        raise Refused(str(error)) from None
    with _playing(here):
        difference = first_difference(recording)
    if difference:
        print(f"{path} does not reproduce: {difference}.")
        raise typer.Exit(1)
    print(f"{path} reproduces exactly.")


@contextlib.contextmanager
def _playing(here: Path) -> Iterator[None]:
    """Environments run in the sweep file's folder, as in training, and what they print goes to standard error."""
    from sweep.agents.catalog import AgentError
    from sweep.agents.environments.errors import EnvError

    sys.stdout.flush()
    ours = sys.stdout
    if ours.fileno() == 1:
        # Descriptor 1 is never given back: physics engines print from C, whose buffer is flushed at exit.
        ours = os.fdopen(os.dup(1), "w", buffering=1, encoding=ours.encoding, errors="replace")
        os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        with contextlib.chdir(here):
            yield
    except (EnvError, AgentError) as error:
        raise Refused(str(error)) from None
    finally:
        sys.stdout = ours


def _stem(key: str | None) -> str:
    return key[:8] if key else "policy"
