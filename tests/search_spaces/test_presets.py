import csv
import json
from pathlib import Path

import pytest

from sweep.search_spaces import yaml_files
from sweep.search_spaces.expansion import expand
from sweep.search_spaces.loading import load
from sweep.search_spaces.presets import description, presets
from sweep.search_spaces.structure import SCHEMA_FILE


def study_rows():
    with Path(__file__).with_name("ddpg_study.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            number, group, seeds, noise = (row.pop(column) for column in ("row", "group", "seeds", "noise"))
            params = {name: float(text) if text else None for name, text in row.items()}
            yield int(number), group, int(seeds), params | {"noise": noise, "net_arch": [64, 64], "n_envs": 4}


def runs(name):
    return {
        (group.name, json.dumps(candidate.params, sort_keys=True), seed)
        for group in load(presets()[name]).groups
        for candidate in expand(group)
        for seed in group.seeds
    }


def test_each_group_of_the_study_holds_its_rows_and_at_most_the_one_they_vary_from():
    rows, groups = list(study_rows()), load(presets()["ddpg-study"]).groups
    origins = [params for number, _, _, params in rows if number in (90, 91)]
    assert len(rows) == 51
    assert [group.name for group in groups] == list(dict.fromkeys(name for _, name, _, _ in rows))
    for group in groups:
        own = [(seeds, params) for _, name, seeds, params in rows if name == group.name]
        found = [(len(group.seeds), candidate.params) for candidate in expand(group)]
        assert [row for row in own if row not in found] == []
        assert [params for seeds, params in found if (seeds, params) not in own] in ([], origins[:1], origins[1:])
        assert (group.agent, group.envs, group.steps) == ("ddpg", ("Pendulum-v1",), 120_000)


def test_the_study_has_49_configurations_and_145_runs():
    distinct = {(params, seed) for _, params, seed in runs("ddpg-study")}
    assert (len({params for params, _ in distinct}), len(distinct)) == (49, 145)


def test_the_study_with_seeds_keeps_every_run_and_adds_seeds_and_small_buffers():
    before, after = runs("ddpg-study"), runs("ddpg-study-seeds")
    kept = {run for run in before if run[0] != "buffer_size"}
    assert kept | {(group, params, seed) for group, params, _ in after for seed in range(5)} == after
    buffers = {json.loads(params)["buffer_size"] for group, params, _ in after if group == "buffer_size"}
    assert buffers == {10**power for power in range(3, 7)}


@pytest.mark.parametrize("name", presets())
def test_a_preset_is_described_and_loads_cleanly(name):
    path = presets()[name]
    loaded = load(path)
    assert (loaded.name, loaded.problems, loaded.warnings) == (name, (), ())
    assert path.read_text(encoding="utf-8").startswith(f"# {description(path)}\n")
    assert load(loaded.document, here=loaded.here).groups == loaded.groups


@pytest.mark.parametrize("name", presets())
def test_the_schema_accepts_a_preset_as_written(name):
    validator = pytest.importorskip("jsonschema").Draft7Validator(json.loads(SCHEMA_FILE.read_bytes()))
    validator.validate(yaml_files.read(presets()[name], []).plain())
