"""Reads the manual's examples, and follows a page as a reader would."""

import re
import shlex
import subprocess
import urllib.request
from pathlib import Path

from tests.driver import PATIENCE
from tests.servers import free_port

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(DOCS.glob("guides/*.md"))]
# Of the output that a page shows, these lines are the same on every machine.
EXACT = re.compile(r"Trained \d+ run|Nothing to train|\w+: \d+ (of|configurations)|\w+: stopped")


def blocks(page):
    """The language and the text of each code block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def file_name(text):
    """A block whose first line is a comment such as `# train.py` is a file for the reader to save."""
    first = re.match(r"# (\w+\.\w+)\n", text)
    return first and first[1]


def commands(text):
    """Each command of a console block, with the lines of output that are shown after it."""
    return [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]


def follow(page, cli, edit=lambda text: text):
    """Saves the page's files, and runs its commands and its other Python blocks, in order. Returns their outputs."""
    port, outputs = str(free_port()), []
    for language, written in blocks(page):
        text = edit(written).replace("8786", port).replace(":8787", ":0")
        if name := file_name(text):
            cli.write(name, text)
        elif language == "python":
            outputs.append(_run(cli, ["python", "-c", text], code=0))
        elif language == "console":
            outputs += [_enter(cli, command, shown) for command, *shown in commands(text)]
    return outputs


def _enter(cli, command, shown):
    words = shlex.split(command, comments=True)
    if words[:2] == ["sweep", "watch"]:
        address = cli.start(*words[1:], "--port", 0).stdout.readline().split()[-1]
        with urllib.request.urlopen(address) as page:
            return page.read().decode()
    if words[0] == "dask":  # it serves until the `cli` fixture ends it
        subprocess.Popen(words, cwd=cli.folder, env=cli.env)
        return ""
    output = _run(cli, words, code=int("# exits with 1" in command))
    assert [line for line in shown if EXACT.match(line) and line not in output] == [], output
    return output


def _run(cli, words, code):
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.run(words, cwd=cli.folder, env=cli.env, timeout=PATIENCE, **merged)
    assert process.returncode == code, process.stdout
    return process.stdout
