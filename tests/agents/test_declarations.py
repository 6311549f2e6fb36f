"""A user's agent is known from the text of its file, which never runs."""

import pickle

import pytest
from pydantic import ValidationError

import sweep
from sweep.agents.catalog import AGENTS, BASES, AgentError, find_agent
from sweep.agents.jobs import Job

START = "import sweep\nfrom sweep import SAC as Soft, hyperparameter\nraise SystemExit('it ran')\n"


def agent(folder, body, base="sweep.SAC", before=""):
    (folder / "my.py").write_text(f"{START}{before}\nclass Mine({base}):\n    {body}\n")
    return find_agent("my.py:Mine", folder)


def test_hyperparameters_have_types_bounds_and_descriptions(tmp_path):
    body = """kappa: float = hyperparameter(1, "A threshold.", above=0, at_most=5)
    heads: int | None = sweep.hyperparameter(None, at_least=2)
    mode: Literal["a", "b"] = "a"
    widths: tuple[int, ...] = (4, 4)
    learning_rate: float = 0.01
    noise_draws = 3
    LIMIT: ClassVar[float] = math.pi
    actor: nn.Module"""
    config = agent(tmp_path, body, "Soft").config
    defaults = {"kappa": 1.0, "heads": None, "mode": "a", "widths": [4, 4], "learning_rate": 0.01}
    assert config().identity() == defaults
    assert config.model_validate({"tau": 0.5, "heads": 3.0}).identity() == defaults | {"tau": 0.5, "heads": 3}
    assert config.model_fields["kappa"].description == "A threshold."
    for wrong in ({"kappa": 0}, {"kappa": "1"}, {"heads": 1}, {"mode": "c"}, {"widths": [0.5]}, {"learning_rate": -1}):
        with pytest.raises(ValidationError):
            config.model_validate(wrong)


def test_a_rate_that_we_would_ignore_stays_in_the_key_since_their_code_may_read_it(tmp_path):
    config, rates = agent(tmp_path, "pass").config, {"lr_actor": 0.1, "lr_critic": 0.1}
    one, other = (rates | {"learning_rate": rate} for rate in (0.2, 0.3))
    assert config.model_validate(one).identity() != config.model_validate(other).identity()
    assert AGENTS["sac"].config.model_validate(one).identity() == AGENTS["sac"].config.model_validate(other).identity()


def test_bases_and_imports_are_followed_through_the_users_files(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/__init__.py").write_text("from .bases import Base\n")
    (tmp_path / "lib/bases.py").write_text("import sweep, maths\nclass Base(sweep.DQN):\n  a: int = 1\n  b: int = 1\n")
    (tmp_path / "maths.py").touch()
    spec = agent(tmp_path, "c: int = 3", "Mixin, lib.Base", "import lib\nclass Mixin:\n    b: int = 2")
    assert (spec.config().identity(), spec.config.actions) == ({"a": 1, "b": 2, "c": 3}, "discrete")
    names = [str(file.relative_to(tmp_path)) for file in spec.files]
    assert names == ["my.py", "lib/__init__.py", "lib/bases.py", "maths.py"]


def test_an_edited_file_is_read_again(tmp_path):
    assert [agent(tmp_path, f"a: int = {default}").config().identity() for default in (1, 2)] == [{"a": 1}, {"a": 2}]
    job = Job("my.py:Mine", {"a": 5}, "Pendulum-v1", 0, 1, {}, tmp_path, tmp_path)
    assert job.config == pickle.loads(pickle.dumps(job)).config


@pytest.mark.parametrize(
    ("body", "base", "problem"),
    [
        ("a: float = 1 / 3", "Soft", "my.py:6: a is declared with 1 / 3, which can't be read without running"),
        ("a: float", "Soft", "my.py:6: a has no default"),
        ("a: dict = {}", "Soft", "my.py:6: a has the type dict. A hyperparameter is float"),
        ("a: str = hyperparameter('x', above=0)", "Soft", "only numbers have bounds"),
        ("a: int = hyperparameter(0, above=0)", "Soft", "my.py:6: the default of a is 0; it must be greater than 0"),
        ("a: int = hyperparameter(0, low=0)", "Soft", "hyperparameter takes a default, a description"),
        ("a = hyperparameter(0.5)", "Soft", "my.py:6: a is a hyperparameter. Give it a type"),
        ("tau = 0.5", "Soft", "as in tau: float = 0.5"),
        ("tau: float = 7", "Soft", "the default of tau is 7"),
        ("values: int = 1", "Soft", "values is a name that rl-sweep uses"),
        ("pass", "make_base()", "my.py:5: the base make_base() can't be followed"),
        ("pass", "", "Mine extends none of our agents"),
        ("pass", "Soft, sweep.DQN", "extends both SAC and DQN"),
        ("def (", "Soft", "my.py:6: invalid syntax"),
    ],
)
def test_a_declaration_that_cannot_be_read_is_refused_with_its_place(body, base, problem, tmp_path):
    with pytest.raises(AgentError) as refusal:
        agent(tmp_path, body, base)
    assert problem in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "cure"),
    [("my.py:Mien", "Did you mean Mine"), ("my.py", "file.py:Class"), ("no.py:A", "relative to"), ("sca", "sac")],
)
def test_a_wrong_name_is_refused_with_the_cure(name, cure, tmp_path):
    agent(tmp_path, "pass")
    with pytest.raises(AgentError, match=cure):
        find_agent(name, tmp_path)


def test_every_base_is_exported():
    assert [getattr(sweep, name).__name__ for name in BASES] == list(BASES)
