"""Fits the model to what one decision may see, and chooses the next run or the finalists."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from sweep.analysis.gaussian_process import Floats, Hint, Ints, Kernel, Model, Observations, Sites, fit
from sweep.model import Params
from sweep.strategies.base import Decision, Request, SeedScore
from sweep.strategies.gp import budgeting
from sweep.strategies.gp.candidates import Candidates
from sweep.strategies.gp.knowledge import after_runs_in_flight, knowledge_gradient
from sweep.strategies.gp.merits import merits
from sweep.strategies.gp.record import SearchRecord

BY_RANK = 0.5  # the weight of ranks, beside scores, while searching. The leader is chosen by scores alone
FEWEST_RESULTS = 5  # the model is not used with fewer results
FEWEST_AFTER_LOOKS = 10  # configurations with a whole run, before it says whether more budget would help
REFIT_EVERY = 6  # results
FIT_STEPS = 14
MOST_FITTED = 160  # configurations that the settings are fitted to, which bounds the time of a decision
MOST_MODELLED = 600
SHORTLIST = 24  # of the configurations tried, and as many of the others
SHORTLIST_OF_A_SPACE = 12  # smaller, since a space's candidates must each be checked against the trainer
MOST_CHECKED = 96
# The slope of the scores on an earlier look's model, and on an earlier sweep's: its mean and standard deviation.
AFTER_A_LOOK, AFTER_A_SWEEP = (0.6, 0.8), (0.5, 0.5)


class Chooser:
    """Makes one decision."""

    def __init__(self, record: SearchRecord, candidates: Candidates) -> None:
        self._record, self._setup, self._candidates = record, record.setup, candidates
        self._kernel = Kernel(candidates.choices)
        self._keys = list(record.entrants)
        self._row = {key: row for row, key in enumerate(self._keys)}
        self._points = candidates.points(record.entrants)
        self._tried = Sites(self._kernel.embed(self._points), np.arange(len(self._keys)))
        self._fits: dict[str, tuple[float, ...]] = {}  # those made for this decision
        self._models: dict[float, Model | None] = {}
        self._favourites: tuple[str, ...] = ()
        self._scored = Counter(r.config for r, score in record.scores.items() if math.isfinite(score.value))
        self._lost = Counter(r.config for r, score in record.scores.items() if not math.isfinite(score.value))

    def next_run(self) -> Decision | None:
        """None if the results seen leave nothing to ask for."""
        steps = (self._whole_run() if at == 1 else self._look(at) for at in self._record.open_fractions())
        return next(filter(None, steps), None)

    def conclude(self) -> Decision:
        """The last decision, which names a race's finalists, with the leader first."""
        record = self._record
        scored = {r.config for r, score in record.scores.items() if r.fraction == 1 and math.isfinite(score.value)}
        model = self._fitted("leader", 1.0, by_rank=0)
        ranked = [key for key in self._ranked(model) if key in scored]
        ranked = [key for key in ranked if self._is_sound(key)] or ranked
        enough = min(budgeting.FINALIST_SEEDS, max((record.seeds[key] for key in ranked), default=0))
        finalists = [key for key in ranked if record.seeds[key] >= enough][: budgeting.finalists(self._setup)]
        # With early looks only the best runs are finished, and a few of those don't show what a typical score is.
        shows_margin = not self._setup.first_look or len(scored) >= FEWEST_AFTER_LOOKS
        headroom = self._headroom(model, finalists[0]) if model and finalists and shows_margin else None
        return Decision(fits=self._fits, favourites=tuple(finalists) if self._setup.race else (), headroom=headroom)

    def _headroom(self, model: Model, leader: str) -> float:
        """How far the best of the promising configurations is expected to beat the leader.

        It is a share of the leader's margin over the median of the configurations that the search opened with.
        """
        means, deviations = model.marginal(self._tried)
        hopeful = np.argsort(-(means + 2 * deviations), kind="stable")[:SHORTLIST]
        rows = list(dict.fromkeys([self._row[leader], *(row for row in hopeful if self._may_go_on(self._keys[row]))]))
        joint = model.joint(self._sites(rows, self._shortlist(model, self._points[rows[:6]])))
        draws = np.random.default_rng(0).multivariate_normal(*joint, 400, check_valid="ignore")
        margin = means[rows[0]] - np.median(means[: budgeting.opening(self._setup)])
        return round(float(np.mean(draws.max(axis=1) - draws[:, 0]) / max(margin, 1e-3)), 3)

    def _sites(self, rows: Sequence[int], new: Mapping[str, Params]) -> Sites:
        """Some configurations that have been tried, and then some that have not."""
        features = np.vstack([self._tried.features[rows], self._kernel.embed(self._candidates.points(new))])
        return Sites(features, np.r_[rows, -1 - np.arange(len(new))])

    def _look(self, fraction: float) -> Decision | None:
        """Asks for an early look. The first takes a new configuration; a later one the best of the look before."""
        *_, before = (None, *(each for each in budgeting.fractions(self._setup) if each < fraction))
        if before is None:
            return self._by_knowledge(fraction, repeats=False) or self._spread(fraction)
        waiting = (key for key in self._ranked(self._model(before)) if self._stopped_at(key) == before)
        return self._ask(next(waiting, None), fraction)

    def _whole_run(self) -> Decision | None:
        record, race = self._record, self._setup.race
        if not race:
            return self._by_knowledge(1.0, repeats=False) or self._spread(1.0)
        if decision := self._for_a_finalist() or self._by_knowledge(1.0, repeats=True):
            return decision
        *_, last_look, _ = (None, *budgeting.fractions(self._setup))
        looked_at = [key for key in self._ranked(self._model(last_look)) if self._stopped_at(key)] if last_look else []
        if looked_at:
            return self._ask(looked_at[0], 1.0)
        if any(request.fraction < 1 and request not in record.scores for request in record.requests):
            return None
        fewest = min(filter(self._may_go_on, self._keys), key=record.seeds.__getitem__, default=None)
        return self._spread(1.0) or self._ask(fewest, 1.0)

    def _for_a_finalist(self) -> Decision | None:
        """Asks for another seed of one of the best few configurations, until each has enough seeds to be the leader."""
        record, setup = self._record, self._setup
        if record.left > min(0.4 * budgeting.units(setup), budgeting.FINALIST_SEEDS * budgeting.finalists(setup)) + 1:
            return None
        model = self._model(1.0)  # it also has a view of the configurations whose first run is still in flight
        known = [key for key in self._ranked(model) if record.seeds[key] and (model or self._scored[key])]
        best = list(filter(self._is_sound, known))
        enough = min(budgeting.FINALIST_SEEDS, len(setup.seeds))
        owed = [key for key in best[: budgeting.finalists(setup)] for _ in range(enough - record.seeds[key])]
        return self._ask(owed[0], 1.0) if len(owed) >= int(record.left) > 0 else None

    def _by_knowledge(self, fraction: float, repeats: bool) -> Decision | None:
        """The run with the highest knowledge gradient, or None while the model has too little to go by."""
        record = self._record
        model = self._model(fraction) if self._is_past_opening() else None
        if model is None:
            return None
        means, deviations = model.marginal(self._tried)
        asked = {request.config for request in record.requests if request.fraction == fraction}
        leaders = [row for row in np.argsort(-means, kind="stable") if self._keys[row] in asked][:SHORTLIST]
        may_enter = record.left > budgeting.reserve(self._setup)
        hopeful = np.argsort(-(means + 2 * deviations), kind="stable")
        ready = (row for row in hopeful if self._may_go_on(key := self._keys[row]) and (may_enter or key in asked))
        flying = [self._row[r.config] for r in record.requests if r.fraction == fraction and r not in record.scores]
        rows = list(dict.fromkeys([*leaders, *islice(ready, SHORTLIST * repeats), *flying]))
        open_ = [repeats and self._may_go_on(self._keys[row]) for row in rows]
        is_entry = fraction == budgeting.fractions(self._setup)[0]
        new = self._shortlist(model, self._points[leaders[:6]]) if is_entry and (may_enter or not any(open_)) else {}
        if fraction == 1 and self._setup.race:
            self._favourites = tuple(self._keys[row] for row in leaders if self._scored[self._keys[row]])[:1]
        if not any(open_) and not new:
            return None
        means, covariance = model.joint(self._sites(rows, new))
        covariance = after_runs_in_flight(covariance, np.array([rows.index(row) for row in flying], int), model.noise)
        gains = knowledge_gradient(means, covariance, model.noise, len(leaders))
        best = int(np.argmax(np.where([*open_, *[True] * len(new)], gains, -1)))
        key = [*(self._keys[row] for row in rows), *new][best]
        return self._ask(key, fraction, new.get(key))

    def _is_past_opening(self) -> bool:
        listing = self._candidates.listing
        opening = budgeting.opening(self._setup) // (2 if self._setup.borrowed else 1)
        if len(self._keys) >= min(opening, len(listing) if listing else opening):
            return True
        return self._setup.race and self._record.left <= 0.55 * budgeting.units(self._setup)

    def _shortlist(self, model: Model, best: Floats) -> dict[str, Params]:
        """The untried configurations that could well be the best."""
        pool = self._candidates.pool(np.random.default_rng([self._setup.seed, len(self._record.requests)]), best)
        means, deviations = model.marginal(Sites(self._kernel.embed(pool.points), np.full(len(pool.points), -1)))
        orders = [np.argsort(-(means + boldness * deviations), kind="stable") for boldness in (2, 1)]
        order = dict.fromkeys(np.column_stack(orders).ravel().tolist())
        if self._candidates.listing is not None:
            return dict(islice(self._new(map(pool.values, order)), SHORTLIST))
        return dict(islice(self._new(map(pool.values, islice(order, MOST_CHECKED))), SHORTLIST_OF_A_SPACE))

    def _spread(self, fraction: float) -> Decision | None:
        key, values = next(self._new(self._candidates.spread(self._setup.seed, len(self._keys))), (None, None))
        return self._ask(key, fraction, values)

    def _new(self, configs: Iterable[Params]) -> Iterator[tuple[str, Params]]:
        keyed = ((self._setup.key_of(values), values) for values in configs)
        return ((key, values) for key, values in keyed if key is not None and key not in self._row)

    def _ask(self, key: str | None, fraction: float, values: Params | None = None) -> Decision | None:
        """A new configuration's first run if it has `values`, and otherwise its next one."""
        if key is None:
            return None
        favourites = self._favourites if self._favourites != self._record.favourites else ()
        if values is None:
            seed = self._record.next_seed(key)
            assert seed is not None
            return Decision((Request(key, seed, fraction),), fits=self._fits, favourites=favourites)
        requests = self._record.first_requests(key, fraction)
        return Decision(requests, entrants={key: values}, proposals=(values,), fits=self._fits, favourites=favourites)

    def _is_sound(self, key: str) -> bool:
        """Whether it may lead. As in the report, it may not if half of its runs diverged or failed."""
        return self._lost[key] < max(1, self._scored[key]) and key not in self._setup.barred

    def _may_go_on(self, key: str) -> bool:
        record = self._record
        if (self._lost[key] and not self._scored[key]) or key in self._setup.barred or record.next_seed(key) is None:
            return False
        return record.seeds[key] > 0 or self._stopped_at(key) is not None

    def _stopped_at(self, key: str) -> float | None:
        """Returns the early look at which the configuration's first run is paused with a score, if it is."""
        seed = self._setup.seeds[0]
        fraction = self._record.furthest.get((key, seed), 1)
        score = self._record.scores.get(Request(key, seed, fraction)) if fraction < 1 else None
        return fraction if score and math.isfinite(score.value) and key not in self._setup.barred else None

    def _ranked(self, model: Model | None) -> list[str]:
        """The configurations tried, best first. Without a model they go by the mean of their furthest scores."""
        if model is not None:
            return [self._keys[row] for row in np.argsort(-model.mean(self._tried), kind="stable")]
        scores: dict[str, dict[float, list[float]]] = {key: {0: [-math.inf]} for key in self._keys}
        for request, score in self._record.scores.items():
            scores[request.config].setdefault(request.fraction, []).append(score.value)
        furthest = {key: max(found.items()) for key, found in scores.items()}
        merit = {key: (at, sum(value / len(values) for value in values)) for key, (at, values) in furthest.items()}
        return sorted(self._keys, key=merit.__getitem__, reverse=True)

    def _model(self, fraction: float) -> Model | None:
        if fraction not in self._models:
            self._models[fraction] = self._fitted(str(fraction), fraction, BY_RANK)
        return self._models[fraction]

    def _fitted(self, name: str, fraction: float, by_rank: float) -> Model | None:
        """The model of the scores at a fraction of the steps. None if they are too few, or all the same."""
        seen = [(self._row[r.config], score) for r, score in self._record.scores.items() if r.fraction == fraction]
        if len(seen) < FEWEST_RESULTS:
            return None
        rows = np.array([row for row, _ in seen])
        values = merits([score for _, score in seen], rows, by_rank)
        return self._model_of(name, self._tried, rows, values, self._hint(fraction)) if values.any() else None

    def _hint(self, fraction: float) -> Hint | None:
        """The model of the nearest earlier look, or else of the sweep that this one starts from."""
        earlier = (self._model(look) for look in reversed(budgeting.fractions(self._setup)) if look < fraction)
        if model := next(filter(None, earlier), None):
            return Hint(model, *AFTER_A_LOOK)
        model = self._borrowed(self._setup.borrowed)
        return Hint(model, *AFTER_A_SWEEP) if model else None

    def _borrowed(self, results: Sequence[tuple[Params, Sequence[float]]]) -> Model | None:
        rows = np.array([row for row, (_, scores) in enumerate(results) for _ in scores])
        scores = [SeedScore(score, score) for score in chain.from_iterable(scores for _, scores in results)]
        if len(scores) < FEWEST_RESULTS or not (values := merits(scores, rows, BY_RANK)).any():
            return None
        points = self._candidates.points({f"borrowed {row}": values for row, (values, _) in enumerate(results)})
        sites = Sites(self._kernel.embed(points), -(2**32) - np.arange(len(results)))
        return self._model_of("start", sites, rows, values, None)

    def _model_of(self, name: str, sites: Sites, rows: Ints, values: Floats, hint: Hint | None) -> Model:
        """Returns a model. Each fit is logged with its number of results, and the next fit starts from it."""
        seen = Observations.of(sites, rows, values)
        count, *settings = (self._record.fits | self._fits).get(name, (-math.inf,))
        if len(values) >= count + REFIT_EVERY:
            start = settings or self._record.fits.get("1.0", ())[1:] or None
            settings = list(fit(self._kernel, seen.thinned(MOST_FITTED), FIT_STEPS, start, hint).settings)
            self._fits[name] = (len(values), *settings)
        return Model(self._kernel, seen.thinned(MOST_MODELLED), settings, hint)
