"""Every example in the manual is run. The quick tests hold for the examples as written, before any is shrunk."""

import re
from dataclasses import replace

import pytest
from typer.main import get_command

from sweep.cli import app
from sweep.planning.plan import Selection, make_plan
from tests.manual.pages import DOCS, PAGES, ROOT, Command, Exempt, NotRun, Paste, Save, Script, code_in, steps_of
from tests.manual.reader import Reader, Setting
from tests.manual.settings import SETTINGS, setting_of


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/").removesuffix(".md")


def has_something_to_run(page):
    try:
        return not all(isinstance(step, Exempt) for step in steps_of(page, setting_of(page).pastes))
    except NotRun:
        return True


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(has_something_to_run, PAGES)), ids=name_of)
def test_a_page_can_be_followed(page, cli, request):
    setting = setting_of(page)
    left = Reader(cli, request.getfixturevalue, setting).follow(page)
    for sign in setting.signs:
        _, found, left = left.partition(sign)
        assert found, sign


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_example_has_a_step_and_its_sweep_file_and_flags_are_valid(page, cli):
    pastes, commands = setting_of(page).pastes, get_command(app).commands
    steps = steps_of(page, pastes)
    assert {step.start for step in steps if isinstance(step, Paste)} == {paste.start for paste in pastes}
    cli.write("shown.npz", "")
    for step in steps:
        if isinstance(step, Save) and (file := cli.write(step.name, step.text)).suffix == ".yaml":
            assert list(map(str, make_plan(Selection(file, cli.results)).problems)) == []
        elif isinstance(step, Command) and step.words[0] == "sweep":
            flags = {word.partition("=")[0] for word in step.words if word.startswith("--")}
            assert flags <= {flag for parameter in commands[step.words[1]].params for flag in parameter.opts}, step


def test_every_setting_is_for_a_page():
    assert {ROOT / name for name in SETTINGS} <= set(PAGES)


def test_the_readme_shows_the_demos_file():
    assert (ROOT / "grid.yaml").read_text() in [code.text for code in code_in(ROOT / "README.md")]


@pytest.mark.parametrize(
    "example",
    [
        "```\nsweep status\n```",
        "~~~yml\nagent: ppo\n~~~",
        "Try:\n\n    sweep status",
        "- Try:\n\n  ```bash\n  sweep status\n  ```",
        "```text\n$ sweep status\n```",
        "```console\nsweep status\n```",
        "```sh\ncargo run\n```",
        "```python\ndef train(run):\n    return 1\n```",
        "```python\n# train.py\ndef train(run):\n    return 1\n```",
    ],
)
def test_an_example_that_would_not_be_run_is_an_error(example, cli):
    with pytest.raises(NotRun):
        steps_of(cli.write("page.md", example))


def test_a_sweep_file_is_run_even_if_its_page_only_plans_it(cli):
    page = "```yaml\n# a.yaml\nseeds: 2\n```\n```sh\nsweep plan a.yaml\n```\n```python\nprint()\n```"
    _, *others = steps_of(cli.write("page.md", page))
    assert others == [Command("sweep plan a.yaml"), Command("sweep run a.yaml"), Script("print()\n")]


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("```sh\nsweep plan grid.yaml --set seeds=-1\n```", "seeds is -1"),
        ("```console\n$ sweep presets\nTrained 3 runs.\n```", "Trained 3 runs."),
        ("```python\nimport sweep\nsweep.lode()\n```", "no attribute 'lode'"),
    ],
)
def test_a_wrong_example_fails(example, complaint, cli):
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        Reader(cli, None, Setting()).follow(cli.write("page.md", example))


@pytest.mark.slow
def test_the_architectures_agent_learns_differently_with_another_beta(monkeypatch, tmp_path):
    from sweep.agents import catalog
    from sweep.agents.algorithms import building
    from sweep.agents.configs import on_policy
    from tests.agents import running

    names = dict(vars(on_policy))
    for code in code_in(DOCS / "architecture.md"):
        if code.text.startswith(("class AWRConfig", "# agents/algorithms/")):
            exec(code.text, names)
    monkeypatch.setitem(building.OURS, "awr", names["AWR"])
    monkeypatch.setitem(
        catalog.AGENTS, "awr", replace(catalog.BASES["OnPolicy"], name="awr", config=names["AWRConfig"])
    )
    monkeypatch.setitem(running.TINY, "awr", running.TINY["ppo"])
    sharp, flat = (running.bits(running.toy_job(tmp_path, "awr", "torch", {"beta": beta})) for beta in (0.1, 10))
    assert sharp != flat
