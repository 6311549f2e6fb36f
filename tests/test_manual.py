"""The manual is true: its examples run, its generated parts are current, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
import types
from dataclasses import replace

import pytest
import yaml
from typer.main import get_command

import sweep
from docs.tools.reference import renewed
from sweep.cli import app
from sweep.planning.plan import Selection, make_plan
from sweep.search_spaces.spaces import parse_space
from tests.manual import DOCS, PAGES, ROOT, blocks, follow

TRAINERS = {"agent", "function", "command", "extends"}
EXCERPTS = {"env", "params", "grid", "score", "search", "race", "resources"}
BASE = {"agent": "ddpg", "env": "Pendulum-v1", "steps": 1000}


def sweep_files():
    for page in (page for page in PAGES if page.parent.name != "guides"):  # the guides' files are run, below
        for number, text in enumerate(text for language, text in blocks(page) if language == "yaml"):
            yield pytest.param(text, id=f"{page.stem}-{number}")


def plan_of(text, tmp_path):
    keys = yaml.safe_load(text).keys()
    if not keys & {*TRAINERS, *EXCERPTS}:  # an agent's default space
        return None
    if not TRAINERS & keys:
        text += "".join(f"{key}: {value}\n" for key, value in BASE.items() if key not in keys)
    for teacher in re.findall(r"teacher: ([^\s,}]+)", text):
        (tmp_path / teacher).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / teacher).touch()
    (tmp_path / "page.yaml").write_text(text, encoding="utf-8")
    return make_plan(Selection(tmp_path / "page.yaml", tmp_path / "results"))


@pytest.mark.parametrize("text", list(sweep_files()))
def test_a_sweep_file_in_the_manual_loads(text, tmp_path):
    if plan := plan_of(text, tmp_path):
        assert list(map(str, plan.problems)) == []
    else:
        assert parse_space(yaml.safe_load(text))


@pytest.mark.slow
def test_the_sweep_files_of_the_reference_train_their_last_configuration(tmp_path):
    from sweep.agents.training import Job, train

    pages = [ROOT / "README.md", DOCS / "sweep-file.md", DOCS / "search.md"]
    plans = [plan_of(text, tmp_path) for page in pages for language, text in blocks(page) if language == "yaml"]
    runs = {run.key: run for plan in plans for group in plan.groups for run in group.samples[-1].runs.values()}
    assert len(runs) > 10
    for key, run in runs.items():
        brief = {"count": 1, "episodes": 1}
        job = Job(run.trainer.name, run.params, run.env, 0, 120, brief, tmp_path / key, tmp_path)
        assert train(job, lambda: False, lambda step: None).end == "finished", run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_and_flags_exist(page):
    commands = get_command(app).commands
    code = "".join(text for language, text in blocks(page) if language in ("console", "sh"))
    for line in re.findall(r"(?m)^(?:\$ |\.venv/bin/)?sweep (\w.*)", code.replace("\\\n", "")):
        name, *words = shlex.split(line, comments=True)
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= {flag for parameter in commands[name].params for flag in parameter.opts}, line


def test_the_readme_shows_the_demos_file():
    assert ("yaml", (ROOT / "grid.yaml").read_text()) in blocks(ROOT / "README.md")


def test_the_generated_parts_are_current():
    pages = {page.name: page.read_text(encoding="utf-8") for page in PAGES}
    assert [name for name, text in pages.items() if text != renewed(text)] == [], "run make reference"


def test_every_exported_name_is_in_the_manual():
    assert set(sweep.__all__) <= set(re.findall(r"sweep\.(\w+)", (DOCS / "python.md").read_text(encoding="utf-8")))


def build_site(root, site):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", root / "mkdocs.yml", "--site-dir", site]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_site_builds_with_every_link_whole_and_needs_no_network(tmp_path):
    built = build_site(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    assert "Sweep my script" in (tmp_path / "search" / "search_index.json").read_text(encoding="utf-8")
    assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', (tmp_path / "index.html").read_text("utf-8"))


@pytest.mark.slow
def test_a_broken_link_or_anchor_fails_the_build(tmp_path):
    shutil.copytree(DOCS / "tools", tmp_path / "docs" / "tools")
    (tmp_path / "mkdocs.yml").write_text((ROOT / "mkdocs.yml").read_text().partition("\nnav:")[0])
    (tmp_path / "docs" / "page.md").write_text("# Page\n\n[a](../gone.py) [b](../README.md#nowhere)")
    (tmp_path / "README.md").write_text("# Home\n\n[c](docs/page.md#page)")
    built = build_site(tmp_path, tmp_path / "site")
    assert built.returncode == 1
    assert ("gone.py" in built.stderr, "#nowhere" in built.stderr, "#page" in built.stderr) == (True, True, False)


def shortened(text):
    """The same example, with runs too short to learn anything, and a search of few runs."""
    text = re.sub(r"(?m)^steps: \d{4,}", "steps: 300", text)
    text = re.sub(r"(?m)^Trained 34 runs.$", "", text.replace("budget: 24", "budget: 6"))
    return text.replace("steps=50000", "steps=400")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guide", "sign"),
    [
        ("sweep-my-script", "lr=0.5"),
        ("tune-an-agent", "fresh seeds"),
        ("compare-with-a-baseline", "SARSA"),
        ("watch-and-debug", "ZeroDivisionError"),
        ("write-an-agent", "CautiousDQN"),
        ("run-on-a-cluster", "learning_rate=0.5"),
    ],
)
def test_a_guide_can_be_followed(guide, sign, cli):
    if guide == "run-on-a-cluster":
        pytest.importorskip("distributed")
    edit = shortened if guide in ("tune-an-agent", "write-an-agent", "run-on-a-cluster") else str
    assert sign in "".join(follow(DOCS / "guides" / f"{guide}.md", cli, edit))


@pytest.mark.slow
@pytest.mark.parametrize(("page", "sign"), [("python", "{'x': 2}"), ("your-code", "learning_rate=0.1 wins")])
def test_a_page_about_functions_can_be_followed(page, sign, cli):
    assert sign in "".join(follow(DOCS / f"{page}.md", cli))


@pytest.mark.slow
def test_the_demos_runs_can_be_lengthened_played_and_cloned_as_their_pages_say(cli):
    pytest.importorskip("imageio_ffmpeg")
    brief = "seeds: 1\nevaluation: {count: 1, episodes: 1}"
    cli.write("grid.yaml", shortened((ROOT / "grid.yaml").read_text()).replace("seeds: 5", brief))
    assert "Trained 3 runs." in follow(DOCS / "lengthening.md", cli, shortened)[-1]

    def edit(text):
        return text.replace("KEY", cli.export("pendulum")[0]["key"] if "KEY" in text else "")

    said = follow(DOCS / "policies.md", cli, lambda text: edit(text).replace("steps: 2000", f"steps: 5\n{brief}"))
    assert "reproduces exactly" in said[2]
    assert "Trained 4 runs." in said[-1]


@pytest.mark.slow
def test_methods_can_be_compared_as_their_page_says(cli):
    rows = [f"{algo},{lr},A,{seed},{seed + lr}" for algo in "ab" for lr in (1, 2) for seed in range(10)]
    cli.write("runs.csv", "\n".join(["algo,lr,env,seed,score", *rows]))
    quick = "steps: 10\nconfirm: 0\nevaluation: {count: 1, episodes: 1}\nparams: {net_arch: [8], max_episode_steps: 5}"

    def edit(text):  # tests/report/test_comparison.py writes the PDF figures
        text = text.replace("steps: 30000", quick).replace("--format pdf --output paper", "--output table.tex")
        text = text.replace("compare methods.yaml", "compare methods.yaml --seeds 2")
        return text.replace("budget: 30", "budget: 2").replace("seeds=10", "seeds=2")

    said = follow(DOCS / "compare.md", cli, edit)
    assert "no verdict" in said[-1]
    assert "can't be told" in said[-2]


def code_of_architecture(start):
    return next(text for _, text in blocks(DOCS / "architecture.md") if text.startswith(start))


def test_the_architectures_strategy_keeps_the_contract(monkeypatch):
    from tests.strategies.test_contract import CONFIGS, check_contract

    module = types.ModuleType("second_look")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # a dataclass looks its module up
    exec(code_of_architecture("# sweep/strategies/"), vars(module))
    entries = eval("{" + code_of_architecture('"second look"') + "}", vars(module) | {"CONFIGS": CONFIGS})
    check_contract(*entries["second look"])


@pytest.mark.slow
def test_the_architectures_agent_trains(monkeypatch, tmp_path):
    from sweep.agents import catalog
    from sweep.agents.algorithms import building
    from sweep.agents.configs import on_policy
    from tests.agents import running

    names = dict(vars(on_policy))
    exec(code_of_architecture("class AWRConfig") + code_of_architecture("# agents/algorithms/"), names)
    monkeypatch.setitem(building.OURS, "awr", names["AWR"])
    monkeypatch.setitem(
        catalog.AGENTS, "awr", replace(catalog.BASES["OnPolicy"], name="awr", config=names["AWRConfig"])
    )
    monkeypatch.setitem(running.TINY, "awr", running.TINY["ppo"])
    sharp, flat = (running.bits(running.toy_job(tmp_path, "awr", "torch", {"beta": beta})) for beta in (0.1, 10))
    assert sharp != flat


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
