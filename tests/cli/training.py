"""A function to sweep that keeps a record of every call, and what tests ask of that record."""

import json
import os
import shutil
import textwrap

from tests.driver import wait_for

PRELUDE = """
import json, os, signal, subprocess, sys, time
from pathlib import Path

def wait_until(path):
    while not Path(path).exists():
        time.sleep(0.01)

def train(run):
    with open("calls.jsonl", "a") as calls:
        calls.write(json.dumps({"params": run.params, "seed": run.seed, "pid": os.getpid()}) + "\\n")
"""


def write_function(cli, body, sweep, name="grid.yaml"):
    cli.write("train.py", PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
    return cli.write(name, "function: train.py:train\n" + textwrap.dedent(sweep))


def calls(cli):
    path = cli.folder / "calls.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def called(cli, name="x"):
    return sorted((call["params"][name], call["seed"]) for call in calls(cli))


def wait_for_calls(cli, number):
    wait_for(lambda: len(calls(cli)) >= number, f"{number} calls")


def states(cli, sweep="grid.yaml"):
    return {state: number for state, number in cli.json("status", sweep)["runs"].items() if number}


def finish(process, code):
    output = "".join(process.communicate(timeout=300))
    assert process.returncode == code, output
    return output


def stable(runs):
    """An export without what differs from one execution to the next."""
    return [{name: value for name, value in run.items() if name not in ("seconds", "attempts")} for run in runs]


def wrap(cli, name, script):
    """Puts a shell script in the place of a command, which it can call as $real."""
    tool = cli.write(f"bin/{name}", f"#!/bin/sh\nreal={shutil.which(name)}\n{script}")
    tool.chmod(0o755)
    cli.env["PATH"] = f"{tool.parent}{os.pathsep}{cli.env['PATH']}"
