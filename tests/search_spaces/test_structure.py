import copy
import json
import pickle
import random
import re
from functools import reduce
from pathlib import Path

import pytest

from sweep.model import FIRST_FRESH_SEED
from sweep.search_spaces.expansion import apply_overrides, expand
from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.schema import json_schema
from sweep.search_spaces.structure import SCHEMA_FILE, Cluster, Resources, Score
from sweep.search_spaces.writing import dump
from tests.search_spaces.files import AGENT, COMMAND, FUNCTION, definition, group, problems, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SEARCH = "search: {space: {x: [1, 2]}}\n"
EVERYTHING = """
name: all
results: out
version: v2
env: [A, B]
steps: 100
params: {a: 1, k: {g: 1}}
score: {metric: m, direction: minimize, reduce: steps_to, threshold: 3, normalize: {A: [0, 1], B: [-5, 5]}}
resources:
  workers: 2
  timeout: 1h30m
  retries: 0
  device: cuda
  runs_per_gpu: 3
  engine: torch
  cluster: {queue: long, cores: 4, memory: 8GB, walltime: 02:00:00, jobs: 9, directives: --gres=gpu:1}
groups:
  agents:
    agent: ddpg
    seeds: [3, 1]
    configs: [{label: one, b: 2}]
    grid: {"agent, c": [[td3, 1], [sac, 2]]}
    vary: {k.g: [2]}
    exclude: [{c: 2, k.g: 2}]
    include: [{a: 5}]
    overrides: [{when: {env: A}, steps: 5, params: {a: 2}}]
    evaluation: {episodes: 2, every: 10}
    confirm: 4
  searched:
    function: train.py:train
    race: {first_look: 0.3}
    search:
      budget: 50
      sampler: qmc
      seed: 1
      space: {x: [1, 2], y: {low: 1, high: 9, step: 2, when: {x: 2}}, z: {choices: [[1], [2]]}}
  script:
    command: python t.py {args}
    args: {style: tyro, lists: words}
    cwd: "{dir}"
    unseeded: true
    score: {from: wandb}
"""


def test_every_key_reaches_the_definition():
    loaded = definition(EVERYTHING)
    agents, searched, script = loaded.groups
    cluster = Cluster("long", 4, "8GB", "02:00:00", 9, directives=("--gres=gpu:1",))
    assert loaded.resources == agents.resources == Resources(2, 1, 5400, 0, "cuda", 3, "torch", cluster)
    assert agents.score == Score("m", "minimize", "steps_to", 0.1, 3, {"A": (0, 1), "B": (-5, 5)})
    assert (agents.seeds, agents.confirm, agents.version, len(expand(agents))) == ((3, 1), 4, "v2", 4)
    assert (searched.search.budget, searched.search.sampler, searched.search.seed) == (50, "qmc", 1)
    assert (searched.race, searched.first_look) == (True, 0.3)
    assert (script.args, script.cwd, script.unseeded) == ({"style": "tyro", "lists": "words"}, "{dir}", True)
    assert script.score.from_ == "wandb"
    assert load(write(dump(loaded.document), "again.yaml")).groups == loaded.groups


@pytest.mark.parametrize(
    ("text", "path", "value"),
    [
        ("steps: 1.0e5", "steps", 100_000),
        ('steps: "1e5"', "steps", 100_000),
        ("version: 1.10", "version", "1.10"),
        ("unseeded: YES", "unseeded", True),
        ("score: {window: 1}", "score.window", 1),
        ("score: {threshold: 4.0}", "score.threshold", 4.0),
        ("score: {direction: Minimize}", "score.direction", "minimize"),
        ("resources: {timeout: 1.5m}", "resources.timeout", 90),
    ],
)
def test_a_key_has_one_exact_form_in_the_group_and_in_the_stored_document(text, path, value):
    loaded = definition(COMMAND + text)
    held, stored = (
        reduce(getattr, path.split("."), loaded.groups[0]),
        reduce(dict.get, path.split("."), loaded.document),
    )
    assert repr(held) == repr(stored) == repr(value)


def test_a_wrong_key_leaves_the_rest_of_its_section_readable():
    loaded = load(write(FUNCTION + "groups: {a: {score: {window: 2, metric: m, normalize: {A: 1, B: [0, 1]}}}}"))
    assert len(loaded.problems) == 2
    assert loaded.groups[0].score == Score(metric="m", normalize={"B": (0, 1)})


@pytest.mark.parametrize(
    ("text", "race", "seeds", "confirm"),
    [("", False, 5, 0), ("race: true", True, 8, 0), (SEARCH, True, 8, 10), (SEARCH + "race: no", False, 5, 10)],
)
def test_defaults_depend_on_search_and_race(text, race, seeds, confirm):
    loaded = group(FUNCTION + text)
    assert (loaded.name, loaded.envs, loaded.steps) == ("main", (None,), None)
    assert (loaded.race, loaded.seeds, loaded.confirm) == (race, tuple(range(seeds)), confirm)


def test_every_problem_is_listed_at_once_in_order_and_causes_no_others():
    text = """
        agent: ddpg
        env: Pendulum-v1
        step: 1000
        seeds: [1, -1, 1]
        grid:
          seed: [1, 2]
          tau: [0.1, .nan]
        score: {direction: maximise}
        """
    assert problems(text) == [
        "grid.yaml:3: step is not a key of a sweep file. Did you mean steps?",
        "grid.yaml:4: seeds[1] is -1; it must be at least 0.",
        "grid.yaml:4: seeds[2] repeats 1. List it once.",
        "grid.yaml:6: grid.seed can't be set: no hyperparameter may be called seed. "
        "Use the key seeds, or give the hyperparameter another name.",
        "grid.yaml:7: grid.tau[1] is .nan; it must be a finite number. "
        'Use a large number, null, or text such as "inf".',
        "grid.yaml:8: score.direction is maximise; it must be maximize or minimize. Did you mean maximize?",
    ]
    assert [candidate.params for candidate in expand(load(write(text)).groups[0])] == [{"tau": 0.1}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 3", "The sweep needs a trainer"),
        ("groups: {a: {function: 'f:g'}, b: {}}", "groups.b needs a trainer"),
        (AGENT + FUNCTION, "function is given beside agent"),
        ("agent: [ddpg, td3]", "write grid: {agent: [...]}"),
        ("agent: ddpg\nsteps: 1", "needs env"),
        ("env: A\nsteps: 1\nvary: {agent: [dqn]}", "has configurations that name no agent"),
        (AGENT + "params: {agent: td3}", "Use the key agent"),
        (AGENT + "grid: {agent: [td3, 1]}", "grid.agent[1] is 1; it must be an agent's name"),
        (AGENT + "args: tyro", "args applies to a command only"),
        (AGENT + "evaluation: {count: 1, every: 1}", "is given beside count"),
        (FUNCTION + "evaluation: {count: 1}", "applies to built-in agents only"),
        (FUNCTION + "score: {from: stdout}", "score.from applies to a command only"),
        (COMMAND + "cwd: {dir}", "Quote text that starts with {"),
        (COMMAND + "args: {1: a}", "has a key that is not text"),
        (COMMAND + "args: [a]", "it must be text"),
        (FUNCTION + "tau: 0.1", "Hyperparameters go under params"),
        (FUNCTION + "workers: 2", "It goes under resources"),
        (FUNCTION + "groups: {a: {resources: {}}}", "It applies to the whole sweep"),
        (FUNCTION + "seeds: true", "seeds is true; it must be a whole number"),
        (FUNCTION + f"seeds: [{FIRST_FRESH_SEED}]", f"it must be below {FIRST_FRESH_SEED:,}"),
        (FUNCTION + "steps: 1.5", "it must be a whole number"),
        (FUNCTION + "env: [A, A]", "env[1] repeats A"),
        (FUNCTION + "score: {window: 0}", "it must be above 0"),
        (FUNCTION + "score: {reduce: steps_to}", "needs score.threshold"),
        (FUNCTION + "score: {normalize: {A: [1, 1]}}", "with low below high"),
        (FUNCTION + "resources: {timeout: soon}", "such as 90s, 30m"),
        (FUNCTION + "resources: {device: gpu}", "it must be cpu, cuda"),
        (FUNCTION + "resources: {cluster: {memory: 8}}", "a size with its unit"),
        (FUNCTION + "grid: {x: []}", "grid.x is empty"),
        (FUNCTION + "grid:\n  x:", "grid.x is empty"),
        (FUNCTION + "grid: {x: {low: 1, high: 2}}", "a range belongs under search.space"),
        (FUNCTION + 'grid: {"a, b": [[1, 2], [3]]}', "a list with a value each for a and b"),
        (FUNCTION + 'grid: {"a, a": [[1, 2]]}', "has a name twice"),
        (FUNCTION + 'grid: {"a, b": [[1, 2]], b: [3]}', "grid.b and grid.a, b both vary b"),
        (FUNCTION + "grid: {x: [1, 2]}\nvary: {x: [3]}", "vary.x and grid.x both vary x"),
        (FUNCTION + "configs: [{x: 1}, {x: 2}]\ngrid: {x: [3]}", "grid.x and configs[0].x both vary x"),
        (FUNCTION + "grid: {k: [{g: 1}], k.g: [2]}", "both vary k."),
        (FUNCTION + "params: {k: [1]}\ngrid: {k.g: [2, 3]}", "can't reach into k, which is [1]"),
        (FUNCTION + "params: {k.: 1}", "nothing on one side of a dot"),
        (FUNCTION + "grid: {tau: [1, 2]}\nexclude: [{tua: 1}]", "names nothing that this sweep sets"),
        (FUNCTION + "env: [A, B]\nexclude: [{env: A}]", "is not part of a configuration"),
        (FUNCTION + "grid: {x: [1]}\nexclude: [{x: 1}]", "drops every configuration"),
        (FUNCTION + "exclude: [{}]", "exclude[0] is empty"),
        (FUNCTION + "overrides: [{steps: 1}]", "overrides[0] needs when"),
        (FUNCTION + "env: A\noverrides: [{when: {env: A}}]", "changes nothing"),
        (FUNCTION + SEARCH + "grid: {y: [1]}", "grid can't stand beside search"),
        (FUNCTION + SEARCH + "env: [A, B]\nscore: {normalize: {A: [0, 1]}}", "needs a scale for B"),
        (FUNCTION + "search: {budget: 9}", "search needs space"),
        (FUNCTION + "search: {space: {}}", "search.space is empty"),
        (FUNCTION + "search: {space: default}", "which only built-in agents have"),
        (FUNCTION + "search: {space: {x: {choices: [1], when: {y: 1}}}}", "is in neither search.space nor params"),
        (FUNCTION + "continue_from: short", "continue_from needs the key steps"),
        (AGENT + "continue_from: grid", "continue_from is grid, which is this sweep's own name"),
        (AGENT + "continue_from: [a, b]", "it must be text"),
        (FUNCTION + "race: {first_look: 0.3}", "needs the key steps"),
        (FUNCTION + "steps: 9\nrace: {first_look: 1}", "it must be below 1"),
        (COMMAND + "race: {first_look: 0.3}", "needs the key steps"),
        (COMMAND + "steps: 9\nrace: {first_look: 0.3}\nscore: {from: wandb}", "Name its field in score.step"),
        (COMMAND + "steps: 9\nrace: {first_look: 0.3}\nscore: {from: stdout, pattern: x}", "a group called step"),
    ],
)
def test_one_fault_gets_one_message(text, message):
    [problem] = problems(text)
    assert message in problem


@pytest.mark.parametrize("name", ["seed", "env", "steps", "dir", "here", "args", "label"])
@pytest.mark.parametrize("key", ["params: {%s: 1}", "vary: {%s: [1, 2]}", "search: {space: {%s: [1]}}"])
def test_reserved_names_are_refused(key, name):
    [problem] = problems(FUNCTION + key % name)
    assert f"no hyperparameter may be called {name}" in problem


@pytest.mark.parametrize("name", ["a/b", "a\\b", "..", "../up", ".", "a\nb", " a", "é" * 61])
def test_names_that_no_file_can_have_are_refused(name):
    for source in ({"name": name}, {"groups": {name: {}}}):
        [problem] = load({"function": "f:g"} | source).problems
        assert "becomes part of file names" in problem.message


ODD = [None, True, 0, -1, 2, 0.5, "", "x", "default", [], [None], [[1]], [1, 2], {}, {"a": None}, [{}], [{"a": [1]}]]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def test_any_damage_is_either_reported_or_gives_a_sweep_that_loads_back_the_same():
    rng, whole = random.Random(0), definition(EVERYTHING).document
    reported = 0
    for _ in range(250):
        source = copy.deepcopy(whole)
        for holder, key in rng.sample(list(slots(source)), rng.randrange(1, 3)):
            holder[key] = copy.deepcopy(rng.choice(ODD))
        loaded = load(source)
        for each in loaded.groups:
            for candidate in expand(each):
                json.dumps(apply_overrides(each, candidate, each.envs[0])[0].params, allow_nan=False)
        reported += bool(loaded.problems)
        if not loaded.problems:
            again = load(loaded.document)
            assert (again.groups, again.problems) == (loaded.groups, ()), source
    assert 100 < reported < 250


def test_the_shipped_schema_is_current():
    current = SCHEMA_FILE.read_text(encoding="utf-8") == json_schema()
    assert current, "Run: python -m sweep.search_spaces.schema"


def test_the_schema_accepts_every_key_and_refuses_wrong_ones():
    validator = pytest.importorskip("jsonschema").Draft7Validator
    schema = json.loads(json_schema())
    validator.check_schema(schema)
    validator(schema).validate(definition(EVERYTHING).document)
    validator(schema).validate({"agent": "my.py:Sac", "env": "A", "steps": None, "search": {"space": {"x": 1}}})
    for wrong in [
        {"grdi": {}},
        {"seeds": 0},
        {"grid": {"x": []}},
        {"groups": {"a": {"score": {"reduce": "max"}}}},
        {"groups": {"a": {"results": "out"}}},
        {"score": {"normalize": {"A": [0, "high"]}}},
        {"search": {"space": {"x": {"integer": True}}}},
    ]:
        assert not validator(schema).is_valid(wrong), wrong


def test_the_manual_names_every_key():
    page = (Path(__file__).parents[2] / "docs/sweep-file.md").read_text(encoding="utf-8")

    def keys(schema):
        if isinstance(schema, dict):
            yield from schema.get("properties", {})
        for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
            yield from keys(inner)

    assert set(keys(json.loads(json_schema()))) - set(re.findall(r"(?m)^\| \[?`(\w+)`", page)) - {"label"} == set()


def test_a_refusal_survives_pickling_and_says_each_thing_once():
    [problem] = load({"function": "f:g", "seeds": 0}).problems
    assert str(pickle.loads(pickle.dumps(Refused([problem, problem])))) == "seeds is 0; it must be at least 1."


def test_stack_is_a_count_that_reaches_each_group_and_is_unset_by_default():
    assert [group(AGENT + more).resources.stack for more in ("", "resources: {stack: 8}")] == [None, 8]
    assert "at least 1" in problems(AGENT + "resources: {stack: 0}")[0]


def test_continue_from_is_inherited_by_groups_that_do_not_set_their_own():
    text = AGENT + "continue_from: short\ngroups: {a: {}, b: {continue_from: 1.10}, c: {continue_from: null}}"
    assert [each.continue_from for each in definition(text).groups] == ["short", "1.10", None]


def test_the_users_agent_keeps_its_case_and_its_path_when_the_file_is_extended():
    base = """
        agent: My.py:Sac
        env: A
        steps: 1
        groups:
          alone: {}
          axis: {grid: {agent: [SAC, My.py:Sac, pack.mod:Sac]}, exclude: [{agent: pack.mod:Sac}]}
          paired: {grid: {"tau, agent": [[1, My.py:Sac]]}}
          searched: {search: {space: {agent: {choices: [TD3, My.py:Sac]}}}}
        """
    write(base, "base/base.yaml")
    alone, axis, paired, searched = definition("extends: base/base.yaml").groups
    assert alone.agent == "base/My.py:Sac"
    assert [each.params["agent"] for each in (*expand(axis), *expand(paired))] == ["sac", alone.agent, alone.agent]
    assert searched.search.space["agent"].choices == ("td3", alone.agent)
