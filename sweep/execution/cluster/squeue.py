"""Asks SLURM about the user's jobs."""

import getpass
import os
import re
import subprocess
from math import inf
from typing import NamedTuple

DURATION = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")
END_STATES = ("CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT")
STATE = re.compile(r"\bJobState=(?P<state>\w+).*?\bExitCode=(?P<code>\d+):(?P<signal>\d+)", re.DOTALL)
USUAL_REASONS = ("None", "Priority", "Resources", "Prolog", "Cleaning")
TOO_LONG = ("PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit")


class Queued(NamedTuple):
    """A job that has not ended."""

    limit: float  # its wall time, in seconds
    left: float
    partitions: str
    reason: str  # why it waits

    @property
    def is_too_long(self) -> bool:
        """Whether its wall time keeps it from ever starting. With several partitions, the reason is only one's."""
        return self.reason in TOO_LONG and "," not in self.partitions


def queued_jobs() -> dict[str, Queued] | None:
    """The user's jobs by their ids, or None if SLURM doesn't answer."""
    command = ["squeue", "--all", "--noheader", "--user", getpass.getuser(), "--format", "%i %l %L %P %r"]
    if (listing := _ask(command)) is None:
        return None
    rows = (line.split(maxsplit=4) for line in listing.splitlines())
    return {id: Queued(seconds(limit), seconds(left), where, reason) for id, limit, left, where, reason in rows}


def job_end(id: str) -> str | None:
    """How a job has ended, such as "FAILED, with exit code 1". None if it has not, or if SLURM has forgotten it."""
    found = STATE.search(_ask(["scontrol", "show", "job", id]) or "")
    if found is None or found["state"] not in END_STATES:
        return None
    how = f"signal {found['signal']}" if found["signal"] != "0" else f"exit code {found['code']}"
    return f"{found['state']}, with {how}"


def _ask(command: list[str]) -> str | None:
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        return subprocess.run(command, env=unfiltered, capture_output=True, text=True, check=True, timeout=10).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def seconds(duration: str) -> float:
    """Reads a duration as squeue prints it, such as 1-02:00:00 or 4:30. UNLIMITED and NOT_SET are infinite."""
    if found := DURATION.fullmatch(duration):
        return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
    return inf
