"""The reference, the starter files, the presets and the default search spaces agree with the declarations."""

import re
from pathlib import Path

import pytest

from sweep.agents.catalog import AGENTS
from sweep.agents.reference import renewed
from sweep.agents.starter import EXAMPLES, starter
from sweep.agents.training import Job, probe
from sweep.search_spaces.expansion import apply_overrides, expand
from sweep.search_spaces.loading import load
from sweep.search_spaces.spaces import parse_space

ROOT = Path(__file__).parents[2]


def jobs(path):
    """A job for each configuration and environment of a sweep file, and its count of seeds."""
    definition = load(path)
    assert not definition.problems
    [group], found = definition.groups, []
    for env in group.envs:
        for candidate, steps in (apply_overrides(group, each, env) for each in expand(group)):
            params = dict(candidate.params)
            found.append(Job(params.pop("agent", group.agent), params, env, 0, steps, {}, path.parent, path.parent))
    assert [probe(job).problem for job in found] == [None] * len(found)
    return found, len(group.seeds)


def test_the_reference_is_current():
    page = (ROOT / "docs" / "agents.md").read_text(encoding="utf-8")
    assert page == renewed(page), "run python -m sweep.agents.reference docs/agents.md"


@pytest.mark.parametrize("agent", EXAMPLES)
def test_a_starter_lists_every_hyperparameter_and_means_the_same_uncommented(agent, tmp_path):
    (tmp_path / "as_written.yaml").write_text(starter(agent))
    (tmp_path / "uncommented.yaml").write_text(re.sub(r"(?m)^  # ", "  ", starter(agent)))
    as_written, uncommented = (jobs(tmp_path / f"{name}.yaml")[0] for name in ("as_written", "uncommented"))
    assert [job.config for job in as_written] == [job.config for job in uncommented]
    assert uncommented[0].params.keys() == AGENTS[agent].config.model_fields.keys()


@pytest.mark.parametrize("preset", ["dqn-variants", "continuous-agents", "ppo-cartpole"])
def test_a_preset_has_the_runs_that_it_announces(preset):
    path = ROOT / "search_spaces" / "presets" / f"{preset}.yaml"
    found, seeds = jobs(path)
    assert (
        path.read_text()
        .splitlines()[0]
        .endswith(f": {len({repr((job.config, job.env)) for job in found}) * seeds} runs.")
    )


@pytest.mark.parametrize("agent", [name for name in EXAMPLES if AGENTS[name].space])
def test_the_whole_default_search_space_is_allowed(agent):
    for name, dimension in parse_space(AGENTS[agent].space).items():
        for value in dimension.choices or (dimension.low, dimension.high):
            assert name not in AGENTS[agent].config.model_validate({name: value}).inactive()
