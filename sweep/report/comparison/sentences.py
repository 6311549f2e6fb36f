"""A comparison's verdict, the notes that say how to read it, and the reasons to distrust it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sweep.analysis.aggregates import Improvement
from sweep.analysis.common_scale import NEAR
from sweep.analysis.comparison import Pair, ValuedMethod
from sweep.analysis.groups import SEEDS_FOR_A_VERDICT
from sweep.analysis.methods import Env
from sweep.report.comparison.view import ComparisonView
from sweep.report.numbers import Precision, count
from sweep.report.wording import score_meaning
from sweep.search_spaces.problems import first_few

PROBABILITY = Precision(2)
EQUAL_BUDGETS = 0.95  # a race may leave a run or two of its budget unspent
CLAIMS = {  # about the leading method, in the order in which they are made
    "better": "{name} is better than {others}.",
    "lucky": "As tuned here, {name} beats {others}, but luck in tuning could explain a gap of this size.",
    "level": "{name} can't be told from {others}.",
    "behind": "{name} is behind {others}, and no method is ahead of all the rest.",
    "untested": "There is no verdict on {name} against {others}, because a verdict needs {least} runs of each method.",
}


def verdict(view: ComparisonView) -> str:
    """The answer, and then what it rests on. Every figure in it is also in the table of methods."""
    compared = view.compared
    first = compared.leader
    rivals = sorted(compared.rivals(first), key=lambda each: each[1].seen_from(first).probability)
    closest, pair = rivals[0]
    sentences = [
        *_claims(view, first, rivals),
        _evidence(view, first, closest, pair.seen_from(first)),
        *_disagreements(view, first, closest),
        *_instability(view, first),
        *_instability(view, closest),
    ]
    if view.any_tuned:
        sentences.append("This compares the best configurations found; more tuning could change it.")
    return " ".join(sentences)


def _claims(view: ComparisonView, first: ValuedMethod, rivals: Sequence[tuple[ValuedMethod, Pair]]) -> Iterator[str]:
    for kind, claim in CLAIMS.items():
        if others := [view.name(rival) for rival, pair in rivals if _kind_of_claim(first, pair) == kind]:
            yield claim.format(name=view.name(first), others=first_few(others, 4), least=SEEDS_FOR_A_VERDICT)


def _kind_of_claim(method: ValuedMethod, pair: Pair) -> str:
    if not pair.differs:
        return "level" if pair.testable else "untested"
    if pair.ahead is not method:
        return "behind"
    return "better" if pair.better else "lucky"


def _evidence(view: ComparisonView, first: ValuedMethod, second: ValuedMethod, found: Improvement) -> str:
    shared = view.compared.shared
    where = f" over {len(shared)} environments" if len(shared) > 1 else _on(view, shared[0])
    iqms = " and ".join(view.scaled_digits.number(each.iqm) for each in (first, second))
    return (
        f"A run of {view.name(first)} beats one of {view.name(second)} with probability "
        f"{PROBABILITY.number(found.probability)} (95% interval {PROBABILITY.interval(found.interval)}), and their "
        f"IQMs{where} are {iqms}."
    )


def _on(view: ComparisonView, env: Env) -> str:
    return "" if env is None else f" on {view.env_name(env)}"


def _disagreements(view: ComparisonView, first: ValuedMethod, second: ValuedMethod) -> Iterator[str]:
    """The verdict counts wins and not their sizes, and an average over environments can hide a loss."""
    sign, shared = view.compared.sign, view.compared.shared
    if lost := [env for env in shared if sign * second.estimates[env].mean > sign * first.estimates[env].mean]:
        where = f" on {first_few([view.env_name(env) for env in lost], 3)}" if shared[1:] else ""
        yield f"However, {view.name(second)} has the {'higher' if sign > 0 else 'lower'} mean{where}."


def _instability(view: ComparisonView, valued: ValuedMethod) -> Iterator[str]:
    """Warns of diverged runs. They count at the worst score, which may be a good one and so hide them."""
    shared = view.compared.shared
    states = {env: Counter(run.state for run in valued.method.runs[env]) for env in shared}
    if unstable := [view.env_name(env) for env in shared if states[env]["diverged"] >= states[env]["done"]]:
        where = f" on {first_few(unstable, 3)}" if shared[1:] else ""
        yield f"At least half the runs of {view.name(valued)} diverged{where}, so its figures are no guide."


def notes(view: ComparisonView) -> list[str]:
    """How to read the table of methods."""
    groups = [valued.method.group for valued in view.compared.methods]
    meanings = {score_meaning(group, None) for group in groups}
    side = "higher" if view.compared.sign > 0 else "lower"
    kind = "Student's 95% t interval" if groups[0].t_intervals else "its 95% interval"
    found = [
        meanings.pop() if len(meanings) == 1 else f"Score: as each method reports it; {side} is better.",
        f"Each environment's column gives the mean over seeds, with {kind}.",
        scale_note(view),
    ]
    if view.any_tuned:
        found.append("A tuned method is scored only on fresh seeds, which took no part in its tuning.")
        found += ["Tuning runs are totals over all environments."] * (len(view.compared.scales) > 1)
    return found


def scale_note(view: ComparisonView) -> str:
    iqm = "The IQM is the mean of the middle half of the runs"
    if not view.is_scaled:
        return f"{iqm}."
    ways = {True: "two fixed reference scores", False: "the 5th and 95th percentiles of all runs on it"}
    used = sorted({ways[view.compared.scales[env].given] for env in view.compared.shared})
    return f"{iqm}, with each environment scaled by {' or '.join(used)}."


def pairs_note(view: ComparisonView) -> str:
    text = "The probability that a run of the first method beats a run of the second on the same environment."
    if len(view.compared.pairs) > 1:
        text += " Each p has Holm's correction for the number of pairs, and the intervals do not."
    if view.any_tuned:
        text += " The second p also allows for luck in tuning. The verdict uses that one."
    return text


def near_note(view: ComparisonView) -> str:
    near = view.scaled_digits.number(view.near)
    text = f"A configuration is near the best if its {view.scaled_name} is within {near} of the best one's"
    return f"{text}." if view.is_scaled else f"{text}, which is {NEAR:.0%} of the usual range of the runs' scores."


def bias_notes(view: ComparisonView) -> list[str]:
    """Why the figures on sensitivity may mislead."""
    known = [(view.name(valued), valued.sensitivity) for valued in view.compared.methods if valued.sensitivity]
    found = ["These figures come from tuning seeds, which flatter the best configurations."]
    if adaptive := [name for name, own in known if own.adaptive]:
        found.append(
            f"The search for {first_few(adaptive, 4)} was adaptive, so its configurations gather near the best. That "
            "biases the share near the best, and the score expected of a small budget, in its favour."
        )
    if uneven := [name for name, own in known if own.uneven]:
        found.append(
            f"The configurations of {first_few(uneven, 4)} got unequal numbers of seeds or steps, so the best of those "
            "with few may owe its score to luck."
        )
    return found


def warnings(view: ComparisonView) -> list[str]:
    """Reasons to distrust the comparison itself. They give no advice, since a paper's caption repeats them."""
    checks = (_budgets, _unlike_scores, _unlike_lengths, _gaps, _lost_runs, _reused_seeds)
    return [text for check in checks for text in check(view)]


def _budgets(view: ComparisonView) -> Iterator[str]:
    methods = view.compared.methods
    per_env = [valued.budget / len(valued.method.group.envs) for valued in methods]
    if min(per_env) < EQUAL_BUDGETS * max(per_env):
        spent = first_few([f"{budget(valued)} for {view.name(valued)}" for valued in methods], 6)
        uneven = ", on unequal numbers of environments" * (len({len(each.method.group.envs) for each in methods}) > 1)
        yield f"The tuning budgets differ: {spent}{uneven}. A larger budget favours a method."


def budget(valued: ValuedMethod) -> str:
    return count(valued.budget, "run") if valued.tunings else "none"


def _unlike_scores(view: ComparisonView) -> Iterator[str]:
    scorings = {view.name(each): replace(each.method.group.scoring, normalize={}) for each in view.compared.methods}
    first = next(iter(scorings))
    if unlike := [name for name in scorings if scorings[name] != scorings[first]]:
        yield (
            f"The score of {first_few(unlike)} is not defined as that of {first} is. The comparison holds only if both "
            "measure the same thing."
        )


def _unlike_lengths(view: ComparisonView) -> Iterator[str]:
    for env in view.compared.shared:
        steps = {view.name(each): each.method.runs[env][0].run.steps for each in view.compared.methods}
        if len(set(filter(None, steps.values()))) > 1:
            lengths = first_few([f"{number:,} for {name}" for name, number in steps.items() if number], 6)
            yield f"The methods train for different numbers of steps{_on(view, env)}: {lengths}."
            return


def _gaps(view: ComparisonView) -> Iterator[str]:
    if view.left_out:
        yield f"The comparison leaves out {first_few(view.left_out, 4)}, for lack of a run with a score."
    envs = dict.fromkeys(env for valued in view.compared.methods for env in valued.method.group.envs)
    if apart := [view.env_name(env) for env in envs if env not in view.compared.shared]:
        yield f"The verdict and the IQM leave out {first_few(apart, 4)}, where some method has no score."


def _lost_runs(view: ComparisonView) -> Iterator[str]:
    runs = {view.name(v): [run for own in v.method.runs.values() for run in own] for v in view.compared.methods}
    states = {name: Counter(run.state for run in own) for name, own in runs.items()}
    tallies = {
        "Diverged runs count at the worst score that any method got on their environment": {
            name: own["diverged"] for name, own in states.items()
        },
        "Runs that failed, were stopped or are unfinished are left out": {
            name: own.total() - own["done"] - own["diverged"] for name, own in states.items()
        },
        "Runs that never reached the threshold count at their last step": {
            name: sum(run.censored for run in own) for name, own in runs.items()
        },
    }
    for text, numbers in tallies.items():
        if found := [f"{count(number, 'run')} of {name}" for name, number in numbers.items() if number]:
            yield f"{text}, which can flatter a method: {first_few(found, 4)}."


def _reused_seeds(view: ComparisonView) -> Iterator[str]:
    methods = view.compared.methods
    if held_out := [view.name(valued) for valued in methods if valued.method.held_out]:
        yield (
            f"The imported results of {first_few(held_out, 4)} have no fresh seeds. So the first half of the seeds "
            "chose the configuration, and only the second half gives its score."
        )
    tuning_runs = {sum(run.phase == "tune" for runs in each.method.runs.values() for run in runs) for each in methods}
    if len({valued.method.group.name for valued in methods}) > 1:
        return
    if any(group.settling for group in view.results.groups):
        yield (
            "Settling chose the numbers of seeds by looking at the scores, and the tests here don't allow for that. "
            "Where they disagree with the verdict of settling, that one holds."
        )
    elif len(tuning_runs) > 1:
        yield (
            "The configurations have unequal numbers of seeds. If their scores decided that, as in a race, then chance "
            "differences pass the tests here too often."
        )
