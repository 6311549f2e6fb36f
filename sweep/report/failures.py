"""Failed runs for a terminal, with those that failed alike shown once."""

from collections import defaultdict
from collections.abc import Iterable

from sweep.model import Failure, RunResult, SweepResults
from sweep.report.labels import Labels, printable

MOST_KINDS = 8
TAIL_LINES = 6


def describe(failed: Iterable[RunResult], results: SweepResults, logs_flags: str = "") -> str:
    kinds: defaultdict[tuple[str, str], list[tuple[RunResult, Failure]]] = defaultdict(list)
    for result in failed:
        if result.failure:
            kinds[result.failure.kind].append((result, result.failure))
    total = len({result.run.key for group in results.groups for result in group.runs})
    commonest = sorted(kinds.values(), key=len, reverse=True)
    blocks = [_block(*alike[0], len(alike), total, results, logs_flags) for alike in commonest[:MOST_KINDS]]
    if rest := sum(map(len, commonest[MOST_KINDS:])):
        blocks.append(f"{rest} more failed in other ways. `sweep export {results.reference}` gives each run's error.")
    return "\n\n".join(blocks)


def _block(first: RunResult, failure: Failure, alike: int, total: int, results: SweepResults, flags: str) -> str:
    key = first.run.key[:8]
    which = f"{key}, {name(first, results)}"
    title = f"{alike} of {total} runs failed" + (
        f" with the same error (first: {which})" if alike > 1 else f" ({which})"
    )
    tail = [f"  | {line[:200]}" for line in failure.tail.splitlines()[-TAIL_LINES:]]
    advice = "Run the same command again to retry."
    if failure.unwritten:
        advice = "Have the code write the metric, and then run again with --rerun-stale."
        if "episodic_return" in failure.message:
            advice += " CleanRL's scripts write it only under Gymnasium 0.29."
    elif failure.reason == "no score" and "--rerun" in failure.message:  # its files are gone, and it names the cure
        advice = ""
    elif first.outcome and first.outcome.end == "finished":
        advice = "Fix `score`, which trains nothing. If the code is at fault, fix that and add --rerun-stale."
    lines = [title, f"  {failure.message}", *tail, f"  Full output: sweep logs {key}{flags}"]
    lines += [f"  {advice}"] * bool(advice)
    return "\n".join(map(printable, lines))


def name(result: RunResult, results: SweepResults) -> str:
    words = [f"seed={result.run.seed}"]
    for group in results.groups:
        if any(config.key == result.config for config in group.configs):
            words = [f"env={result.run.env}", *words] if len(group.envs) > 1 else words
            return " ".join([Labels(group).name(result.config), *words] if len(group.configs) > 1 else words)
    return words[0]
