"""Which results were made by other code than the sweep has now."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from sweep.agents.catalog import find_agent
from sweep.model import Run, RunResult
from sweep.planning.plan import Plan
from sweep.search_spaces.problems import first_few
from sweep.trainers.kinds import fingerprint
from sweep.trainers.user_code import file_digest


class CurrentCode:
    """The user's code as it was when each file was first asked about."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._fingerprints: dict[object, str | None] = {}
        self._digest = cache(lambda name: file_digest(plan.definition.here / name))
        self._revision = cache(lambda agent: find_agent(agent, plan.definition.here).revision)

    def fingerprint(self, run: Run, config: str) -> str | None:
        """Returns a digest of the user's files that the run names."""
        code = (config, run.env) if run.trainer.traits.catalogued else run.trainer.name
        if code not in self._fingerprints:
            shipped = self._plan.shipped.get(run.trainer.name)
            self._fingerprints[code] = fingerprint(run, self._plan.definition.here, shipped)
        return self._fingerprints[code]

    def change(self, result: RunResult) -> str | None:
        """What has changed since the run was trained, such as "a change to helper.py"."""
        if result.outcome is None or result.outcome.end == "failed":
            return None
        run, config = result.run, result.config
        made, builtin = result.outcome.provenance, run.trainer.traits.catalogued
        shipped = self._plan.shipped.get(run.trainer.name)
        now = shipped.globals if shipped else {}
        # A file that is gone counts as unchanged: results are often read where the code is not.
        changed = [name for name, then in made.code.items() if (now.get(name) or self._digest(name) or then) != then]
        if changed:
            return f"a change to {first_few(changed, 3)}"
        if made.fingerprint and self.fingerprint(run, config) not in (None, made.fingerprint):
            return f"a change to the code of {'your agent or environment' if builtin else run.trainer.name}"
        if builtin and (made.revision or 0) < self._revision(run.trainer.name):
            return f"a fix to the agent {run.trainer.name}"
        return None

    def names(self, metric: str, result: RunResult) -> bool:
        """Whether the metric's name now appears in a file that the run used. A mistyped name would not."""
        word = re.compile(rf"""["'/.]{re.escape(re.split("[/.]", metric)[-1])}["']|\b{re.escape(metric)}=""")
        files = (
            self._plan.definition.here / name for name in (result.outcome.provenance.code if result.outcome else ())
        )
        return any(file.is_file() and word.search(file.read_text(encoding="utf-8", errors="replace")) for file in files)


def notices(plan: Plan, results: Iterable[RunResult]) -> Iterator[str]:
    """How many results predate a change of the code, and which mix two versions of it."""
    code, causes, mixed = CurrentCode(plan), Counter[str](), []
    for result in results:
        if cause := code.change(result):
            causes[cause] += 1
        if result.outcome and result.outcome.end != "failed" and result.outcome.provenance.mixed:
            mixed.append(result.run.key[:8])
    continued = any(group.group.continue_from for group in plan.groups)
    command = f"sweep run {plan.reference} --rerun-stale"
    if plan.shipped:
        command = 'sweep.run(…, rerun="stale")'
    for cause, number in causes.items():
        subject, those = ("result predates", "that run") if number == 1 else ("results predate", "those runs")
        yield (
            f"{number} {subject} {cause}. To train just {those} again: {command}. "
            "To keep the old results too, change `version`."
        )
    if mixed:
        subject, those = ("result is", "that run") if len(mixed) == 1 else ("results are", "those runs")
        yield (
            f"{len(mixed)} {subject} mixed: {first_few(mixed, 5)} began under other code, and resumed after it had "
            f"changed. To train just {those} again from the start: {command}."
            + " If a continued run stays mixed, first rerun its parent's sweep, with as many seeds."
            * continued
        )
