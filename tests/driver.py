"""Drives the installed `sweep` command as a user would."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import psutil

from tests import forks

SWEEP = str(Path(sys.executable).with_name("sweep"))
PATIENCE = 300


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE / 2
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        # Every descendant inherits the mark, however it detaches itself.
        self.mark = uuid.uuid4().hex
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, "TEST_MARK": self.mark}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def start(self, *args, cwd=None, **options):
        """Starts the command in a new interpreter, as a shell would."""
        return subprocess.Popen([SWEEP, *map(str, args)], **self._options(cwd) | options)

    def fork(self, script, *args, cwd=None, **options):
        """Starts a Python script without paying for rl-sweep's imports. To send it signals, use `start`."""
        return forks.popen(script, *map(str, args), **self._options(cwd) | options)

    def _options(self, cwd):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": cwd or self.folder, "env": self.env, "text": True, **pipes}

    def __call__(self, *args, code=0, cwd=None, input=None):
        """Run to the end and check the exit code. `output` of the result is stdout and stderr together."""
        process = self.fork(SWEEP, *args, cwd=cwd, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(input, timeout=PATIENCE)
        result = subprocess.CompletedProcess(args, process.returncode, stdout, stderr)
        result.output = stdout + stderr
        assert code is None or result.returncode == code, result.output
        return result

    def json(self, *args, **options):
        return strict_json(self(*args, "--json", **options).stdout)

    def export(self, sweep, *args, **options):
        return strict_json(self("export", sweep, "--format", "json", *args, **options).stdout)

    def processes(self):
        """Every live process that descends from a command started here."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
