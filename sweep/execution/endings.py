"""How a supervised process ended, and what that means in words."""

import re
import signal
from dataclasses import dataclass

from sweep.execution.child import Reply
from sweep.model import Failure


@dataclass(frozen=True)
class Ending:
    code: int  # the exit status, or minus the signal
    reply: Reply | None
    timed_out: bool
    seconds: float
    cpu_seconds: float


def explain(ending: Ending, timeout: float | None, tail: str) -> Failure:
    """Why a process that gave no result failed. `tail` is the end of its output."""
    if ending.timed_out:
        return Failure("timeout", f"Timed out after {timeout:g} seconds (resources.timeout).")
    if ending.reply and ending.reply.error:
        return Failure("exception", ending.reply.error)
    if ending.code < 0:
        return killed_by(-ending.code)
    if ending.reply:  # an agent that saved itself and left
        return killed_by(signal.SIGTERM)
    lines = re.sub(r"\x1b\[[0-9;]*m", "", tail).strip().splitlines()
    others = ("wandb:", "--- The run failed")  # W&B's last words, and our own line between two attempts
    last_line = next((line for line in reversed(lines) if line and not line.startswith(others)), "")[:300]
    return Failure("exit", f"Exited with code {ending.code}: {last_line}".removesuffix(": "))


def killed_by(number: int) -> Failure:
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    hint = " The system may have run out of memory; if so, lower resources.workers." if name == "SIGKILL" else ""
    return Failure("signal", f"Killed by {name}.{hint}")
