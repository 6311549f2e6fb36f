"""The part of a probe that needs torch: whether the agent works, whether it can be stacked, and its memory."""

from dataclasses import replace

import torch

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.building import agent_of
from sweep.agents.catalog import AgentError, is_custom
from sweep.agents.configs.off_policy import OffPolicyConfig
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.references import describe
from sweep.agents.environments.spaces import Spaces
from sweep.agents.findings import Probe
from sweep.agents.jobs import Job
from sweep.agents.stacks.trials import try_alone, why_unstackable

COPIES_OF_WEIGHTS = 10  # the weights, two moments, a copy of these for rehearsals, and gradients in several graphs
COPIES_OF_ACTIVATIONS = 5  # their gradients, and two graphs of each phase: one that measures, and one that does not


def probe_agent(job: Job, spaces: Spaces, rows: int, found: Probe) -> Probe:
    """Adds to what the environment's probe has `found`."""
    try:
        agent = agent_of(job, spaces)
        activations = try_alone(agent, rows)
    except (AgentError, EnvError) as error:
        return Probe(str(error) if job.agent.partition(":")[0] in str(error) else f"{job.agent}: {error}")
    except Exception as error:
        return Probe(f"{job.agent} fails on {job.env} in a trial of its update: {describe(error)}")
    if job.stack == 1 and job.device == "cpu":
        return found
    if is_custom(job.agent) and not found.alone:
        pair = [agent_of(replace(job, seed=seed), spaces) for seed in (0, 1)]
        found = replace(found, alone=why_unstackable(pair, rows))
    computing = COPIES_OF_WEIGHTS * _bytes(agent) + COPIES_OF_ACTIVATIONS * activations
    stacked = 0 if found.alone else found.memory_bytes + _rollout_bytes(job, agent, rows)
    if job.device == "cpu":
        return replace(found, memory_bytes=found.memory_bytes + stacked + computing)
    return replace(found, card_bytes=stacked + computing, free_card_bytes=torch.cuda.mem_get_info(job.device)[0])


def _bytes(agent: Agent) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in agent.state_dict().values())


def _rollout_bytes(job: Job, agent: Agent, rows: int) -> int:
    """An on-policy stack passes a whole rollout through each network at once."""
    if isinstance(job.config, OffPolicyConfig):
        return 0
    units = sum(len(tensor) for tensor in agent.parameters() if tensor.dim() == 2)
    return int(4 * units * min(agent.config.n_steps * rows, job.steps))
