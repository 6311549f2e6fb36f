"""The examples that can't be run name only flags, extras and targets that exist."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.manual.pages import EXEMPT, PAGES, ROOT, Exempt, code_in, steps_of
from tests.manual.settings import setting_of

# Runs each benchmark up to where it has parsed its arguments.
PARSE_ONLY = """
import argparse, json, runpy, sys

class Parsed(Exception):
    pass

def and_stop(parse):
    def parse_and_stop(parser, arguments=None):
        parser.allow_abbrev = False
        parse(parser)
        raise Parsed
    return parse_and_stop

for name in ("parse_args", "parse_intermixed_args"):
    setattr(argparse.ArgumentParser, name, and_stop(getattr(argparse.ArgumentParser, name)))
for sys.argv in json.load(sys.stdin):
    print(*sys.argv, file=sys.stderr)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Parsed:
        continue
    sys.exit("It parsed no arguments.")
"""


def exempt(start=""):
    """The exempt examples that begin so, and such commands in running text."""
    blocks = [step.text for page in PAGES for step in steps_of(page, setting_of(page).pastes) if type(step) is Exempt]
    inline = [code.text for page in PAGES for code in code_in(page) if code.language == "inline" and start]
    found = {text for text in [*blocks, *inline] if re.match(start, text)}
    assert found, start
    return sorted(found)


def words_of(line):
    return shlex.split(line, comments=True)


def test_every_exemption_is_in_use():
    texts = [text.split(" #")[0].rstrip() for text in exempt()]
    assert [start for start in EXEMPT if not any(re.match(start, text) for text in texts)] == []


def test_pip_is_asked_for_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for line in exempt("pip install "):
        assert {word for word in words_of(line) if word.startswith("-")} <= {"-e"}, line
        assert {name for names in re.findall(r"\[(.*)\]", line) for name in names.split(",")} <= {*extras, "NAME"}, line


def test_make_has_the_targets():
    targets = re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text())
    assert {words_of(line)[1] for line in exempt("make ")} <= set(targets)


@pytest.mark.parametrize(("program", "form"), [("ssh", "-G {}"), ("uv", "{} --help")])
def test_another_tool_takes_its_flags(program, form):
    """In these forms the tools parse their arguments, and connect to nothing."""
    if not (path := shutil.which(program, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")):
        pytest.skip(f"no {program} on PATH")
    for line in exempt(f"{program} "):
        command = [path, *form.format(shlex.join(words_of(line)[1:])).split()]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def test_the_unity_factory_is_python():
    (text,) = exempt("import socket")
    assert ast.parse(text).body[-1].name == "make"


def arguments_of(line):
    """A benchmark's file and arguments, with examples in place of `[--repeats N]`, `TABLE...` and `{a,b}`."""
    line = re.sub(r"-m benchmarks\.(\w+)", r"benchmarks/\1.py", line).replace("--method NAME", "--method race")
    line = re.sub(r"\bN\b", "1", re.sub(r"[][]|\.\.\.", "", line))
    words = words_of(line)[1:]
    while braced := next((word for word in words if "{" in word), None):
        start, choices, end = re.split("[{}]", braced, maxsplit=2)
        at = words.index(braced)
        words[at : at + 1] = [start + choice + end for choice in choices.split(",")]
    return words


@pytest.mark.slow
def test_the_benchmarks_take_their_arguments():
    pytest.importorskip("stable_baselines3")
    calls = json.dumps([arguments_of(line) for line in exempt(r"python (-m )?benchmarks[/.]")])
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "benchmarks")])}
    done = subprocess.run(
        [sys.executable, "-c", PARSE_ONLY], input=calls, cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
