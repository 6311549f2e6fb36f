"""Keys are stored, so they can never change."""

import hashlib
import random
from dataclasses import replace

from sweep.model import Config, Failure, Run, Trainer

AGENT = Run(Trainer("agent", "ddpg"), {"tau": 0.01, "gamma": 0.99}, {"tau": 0.01}, "Pendulum-v1", 3, 12000)
COMMAND = Run(
    Trainer("command", "t {args}", "tyro", "{dir}"), {"é": [4.0]}, {"é": [4.0]}, None, 0, None, {}, "2", "mine"
)


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def test_keys_are_digests_of_the_documented_text():
    assert AGENT.key == sha(
        '{"env":"Pendulum-v1","params":{"tau":0.01},"seed":3,"steps":12000,"trainer":{"agent":"ddpg"}}'
    )
    assert Config(AGENT.trainer, AGENT.params, AGENT.identity, "label").key == sha(
        '{"params":{"tau":0.01},"trainer":{"agent":"ddpg"}}'
    )
    assert COMMAND.key == sha(
        '{"owner":"mine","params":{"\\u00e9":[4.0]},"seed":0,'
        '"trainer":{"args":"tyro","command":"t {args}","cwd":"{dir}"},"version":"2"}'
    )


def test_order_changes_no_key_and_every_type_does():
    chance = random.Random(0)
    items = [(f"name{number}", {"b": number, "a": [number]}) for number in range(8)]
    assert len({replace(AGENT, identity=dict(chance.sample(items, 8))).key for _ in range(20)}) == 1
    assert len({replace(AGENT, identity={"x": value}).key for value in (1, 1.0, "1", True, [1], None)}) == 6


def test_an_unknown_option_is_one_failure_whatever_its_value():
    words = ["--step_size=0.1", "--step_size=0.5", "--rate=0.1"]
    first, second, other = (Failure("exit", f"error: unrecognized arguments: {each}").kind for each in words)
    assert first == second != other
