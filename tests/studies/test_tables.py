import math
import time

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState, create_trial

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


def test_the_trials_read_back_as_if_optuna_had_written_them(shelf, far_from_greenwich):
    storage, written = shelf.storage, trials()
    ours = shelf.tables.create_study("ours", StudyDirection.MINIMIZE, {"a": [1]})
    theirs = storage.create_new_study([StudyDirection.MINIMIZE], "theirs")
    assert (shelf.study("ours").direction, shelf.study("ours").user_attrs) == (StudyDirection.MINIMIZE, {"a": [1]})
    for trial in written:
        storage.create_new_trial(theirs, trial)

    def read(study):
        return [repr({**vars(trial), "_trial_id": None}) for trial in storage.get_all_trials(study)]

    with shelf.tables.changing(ours) as study:
        ids = [id for batch in (written[:2], [], written[2:]) for id in study.append(batch)]
    assert read(ours) == read(theirs)
    for order in (written[::-1], written):
        with shelf.tables.changing(ours) as study:
            study.overwrite(dict(zip(ids, order, strict=True)))
    assert read(ours) == read(theirs)
    with shelf.tables.changing(ours) as study:
        study.truncate(2)
    assert read(ours) == read(theirs)[:2]
    shelf.tables.delete_study(ours)
    assert (shelf.names(), len(read(theirs))) == (["theirs"], 5)
    with pytest.raises(KeyError), shelf.tables.changing(ours):
        pass
