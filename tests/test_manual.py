"""The manual is true: its sweep files load, its links lead somewhere, and the tutorial runs."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from sweep.cli import app
from sweep.planning.plan import Selection, make_plan
from sweep.search_spaces.spaces import parse_space

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TRAINERS = {"agent", "function", "command", "extends"}
EXCERPTS = {"env", "params", "grid", "score", "search", "race", "resources"}
BASE = {"agent": "ddpg", "env": "Pendulum-v1", "steps": 1000}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def sweep_files():
    for page in PAGES:
        for number, text in enumerate(text for language, text in blocks(page) if language == "yaml"):
            yield pytest.param(text, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("text", list(sweep_files()))
def test_a_sweep_file_in_the_manual_loads(text, tmp_path):
    keys = yaml.safe_load(text).keys()
    if not keys & {*TRAINERS, *EXCERPTS}:  # an agent's default space
        assert parse_space(yaml.safe_load(text))
        return
    if not TRAINERS & keys:
        text += "".join(f"{key}: {value}\n" for key, value in BASE.items() if key not in keys)
    for teacher in re.findall(r"teacher: ([^\s,}]+)", text):
        (tmp_path / teacher).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / teacher).touch()
    (tmp_path / "page.yaml").write_text(text, encoding="utf-8")
    assert list(map(str, make_plan(Selection(tmp_path / "page.yaml", tmp_path / "results")).problems)) == []


def test_the_readme_shows_the_demos_file():
    assert ("yaml", (ROOT / "grid.yaml").read_text()) in blocks(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_command_and_flag_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name, command in get_command(app).commands.items():
        flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
        assert [word for word in (f"sweep {name}", *flags) if word not in manual] == []


@pytest.mark.slow
def test_the_tutorial_runs_at_a_small_size(cli):
    said = []
    for language, text in blocks(ROOT / "docs" / "tutorial.md"):
        if language == "yaml":
            small = re.sub(r"(?m)^steps: \d+", "steps: 200\nevaluation: {count: 2, episodes: 1}", text)
            name = "methods" if "groups:" in text else yaml.safe_load(text).get("name", "first")
            cli.write(f"{name}.yaml", small)
        for command in re.findall(r"^\$ sweep (?!watch)(.*)", text, re.MULTILINE):  # watch serves until it is ended
            said.append(cli(*shlex.split(command, comments=True)).output)
    assert sum("Trained 10 runs." in output for output in said) == 3
    assert sum("Trained 5 runs." in output for output in said) == 1
    assert "Trained 20 runs." in said[-2]
    assert "SAC & 6 runs & 10 &" in (cli.folder / "table.tex").read_text()
    assert cli.json("plan", "best.yaml")["done"] == 5
    assert len((cli.folder / "runs.csv").read_text().splitlines()) == 31
