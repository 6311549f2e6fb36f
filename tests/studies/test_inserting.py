import math
import time

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState, create_trial

from sweep.studies import inserting
from sweep.studies.inserting import TrialInserter

SPACE = {
    "lr": FloatDistribution(1e-5, 1, log=True),
    "n": IntDistribution(1, 9),
    "é": CategoricalDistribution(["a", None]),
}


@pytest.fixture
def far_from_greenwich(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-9")
        time.tzset()
        yield
    time.tzset()


def trials():
    common = {"params": {"lr": 0.1, "n": 3, "é": None}, "distributions": SPACE, "system_attrs": {"d": ["a", 1]}}
    return [
        create_trial(value=0.1 + 0.2, intermediate_values={1: 0.5, 2: math.nan, 3: -math.inf}, **common),
        create_trial(state=TrialState.WAITING, user_attrs={"scores": {"0": 1.5}, "label": "\udce9"}, **common),
        create_trial(state=TrialState.RUNNING),
        create_trial(state=TrialState.PRUNED, value=math.inf, **common),
        create_trial(state=TrialState.FAIL, **common),
    ]


@pytest.mark.parametrize("known", [True, False])
def test_the_trials_read_back_as_if_optuna_had_written_them(shelf, monkeypatch, far_from_greenwich, known):
    storage, written = shelf.storage, trials()
    ours, theirs = (storage.create_new_study([StudyDirection.MAXIMIZE], name) for name in ("ours", "theirs"))
    for trial in written:
        storage.create_new_trial(theirs, trial)
    if known:
        monkeypatch.setattr(storage, "create_new_trial", None)
    else:
        monkeypatch.setattr(inserting, "KNOWN_SCHEMA", "v1")
    for batch in (written[:2], [], written[2:]):
        TrialInserter(storage).add(ours, batch)

    def read(study):
        return [repr({**vars(trial), "_trial_id": None}) for trial in storage.get_all_trials(study)]

    assert read(ours) == read(theirs)
    storage.delete_study(ours)
    with pytest.raises(KeyError):
        TrialInserter(storage).add(ours, written)
