"""Sweep files for tests, written in the working folder."""

from pathlib import Path
from textwrap import dedent

from sweep.search_spaces.expansion import expand
from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Refused

AGENT = "agent: ddpg\nenv: Pendulum-v1\nsteps: 1000\n"
FUNCTION = "function: train.py:train\n"
COMMAND = "command: python train.py {args}\n"


def write(text, name="grid.yaml"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return path


def definition(text, **options):
    loaded = load(write(text), **options)
    assert not loaded.problems, Refused(loaded.problems)
    return loaded


def group(text, **options):
    [only] = definition(text, **options).groups
    return only


def configs(text, **options):
    return [candidate.params for candidate in expand(group(text, **options))]


def problems(text, name="grid.yaml", **options):
    try:
        return [str(problem) for problem in load(write(text, name), **options).problems]
    except Refused as refusal:
        return str(refusal).splitlines()
