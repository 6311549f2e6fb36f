"""Takes a page's steps in an empty folder, as a reader would."""

import contextlib
import re
import shutil
import subprocess
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.driver import PATIENCE, SWEEP, wait_for
from tests.manual.pages import ROOT, Command, Paste, Save, Script, steps_of
from tests.servers import free_port

HERE = Path(__file__).parent
# Of the output that a page shows, these lines are the same on every machine.
EXACT = re.compile(r"Trained \d+ run|Nothing to train|\w+: \d+ (of|configurations)|\w+: stopped")
WEB_SERVERS = re.compile(r"sweep watch|sweep dashboard|optuna-dashboard|tensorboard")
REMOTE = re.compile(r"://(?!/|(\S*@)?127\.0\.0\.1:)")


@dataclass(frozen=True)
class Setting:
    """What a page takes for granted, and what should come of it. The folder also gets `files/PAGE/` and `grid.yaml`."""

    needs: Sequence[str] = ()  # the modules of extras
    prepare: Callable[["Reader"], object] = lambda reader: None
    before: Sequence[str] = ()  # commands
    after: Sequence[str] = ()
    pastes: Sequence[Paste] = ()
    stand_ins: Mapping[str, str | Callable[["Reader"], str]] = field(default_factory=dict)  # for the page's words
    steps: int = 500  # the most that a built-in agent gets
    seeds: int = 1
    signs: Sequence[str] = ()  # these must be printed, in this order


class Reader:
    def __init__(self, cli, fixture, setting):
        self.cli, self.fixture, self.setting = cli, fixture, setting
        self._stand_ins = dict(setting.stand_ins)

    def follow(self, page):
        """Returns all that the page's commands and scripts print."""
        for module in self.setting.needs:
            pytest.importorskip(module)
        shutil.copy(ROOT / "grid.yaml", self.cli.folder)
        if (files := HERE / "files" / page.stem).exists():
            shutil.copytree(files, self.cli.folder, dirs_exist_ok=True)
        self.setting.prepare(self)
        before, after = (map(Command, lines) for lines in (self.setting.before, self.setting.after))
        return "".join(self._take(step) or "" for step in [*before, *steps_of(page, self.setting.pastes), *after])

    def _take(self, step):
        match step:
            case Save(name, text):
                self.cli.write(name, self._filled(text))
            case Paste():
                self._paste(step)
            case Script(text):
                return self._finish(self._start_python(self.cli.write("script.py", self._filled(text))))
            case Command(line, shown):
                output = self._enter(Command(self._filled(line)))
                for exact in filter(EXACT.match, map(self._filled, shown)):
                    assert exact in output, f"{line} does not print: {exact}"
                return output
        return None

    def _filled(self, text):
        for word, stand_in in self._stand_ins.items():
            if word in text:
                self._stand_ins[word] = stand_in(self) if callable(stand_in) else stand_in
                text = text.replace(word, self._stand_ins[word])
        assert not REMOTE.search(text), f"the page's Setting needs a stand-in for the address in: {text}"
        return text

    def _paste(self, paste):
        path, code = self.cli.folder / paste.file, paste.form.format(paste.text.rstrip()) + "\n"
        text = path.read_text(encoding="utf-8")
        line = re.search(rf"(?m)^( *).*{re.escape(paste.before)}" if paste.before else r"()\Z", text)
        assert line, f"{paste.file} has no line with {paste.before}"
        path.write_text(text[: line.start()] + textwrap.indent(code, line[1]) + text[line.start() :], encoding="utf-8")

    def _enter(self, command):
        words = command.words
        if WEB_SERVERS.match(" ".join(words)):
            return self._visit(words)
        if words[0] == "dask":  # it serves until the `cli` fixture ends it
            subprocess.Popen(words, cwd=self.cli.folder, env=self.cli.env)
            return ""
        return self._finish(self._start(words), code=int("# exits with 1" in command.line))

    def _visit(self, words):
        port = free_port()
        flags = ["--load_fast", "false"] * (words[0] == "tensorboard")  # its helper program would outlive it
        server = self._start([*words, "--port", str(port), *flags])

        def front_page():
            assert server.poll() is None, server.stdout.read()
            with contextlib.suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}") as page:
                return page.read()

        assert b"<script" in wait_for(front_page, f"the page of {words}")
        server.kill()
        return server.communicate()[0]

    def _start(self, words):
        if words[0] == "sweep":
            return self._start_python(SWEEP, *words[1:])
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(words, cwd=self.cli.folder, env=self.cli.env, **merged)

    def _start_python(self, *words):
        size = self.setting.steps, self.setting.seeds
        return self.cli.fork(HERE / "shrunk.py", *size, *words, stderr=subprocess.STDOUT)

    def _finish(self, process, code=0):
        output = process.communicate(timeout=PATIENCE)[0]
        assert process.returncode == code, f"{process.args}\n{output}"
        print(output)  # for the report of a failure further on
        return output
