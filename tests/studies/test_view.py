import itertools
import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext

import optuna
import plotly.graph_objects as go
import pytest
from optuna.trial import TrialState
from optuna_dashboard import get_note, save_note
from optuna_dashboard._note import version_is_incremented
from sqlalchemy import Engine, create_engine, event, make_url

from sweep.model import Scoring
from sweep.search_spaces.problems import Refused
from sweep.studies.dashboard import serve
from sweep.studies.stamps import in_line
from sweep.studies.view import Studies
from tests.studies.making import group, key, sweep


def grid(*values, **fields):
    return group([(x, [len(str(x))]) for x in values], **fields)


@pytest.mark.parametrize(
    ("before", "after", "rebuilt"),
    [
        ([1, 2], [1, 3, 2, 4], False),
        (["a", "bb"], ["bb", "a"], False),
        ([1, 2, 3], [1, 3], True),
        ([1, 2], [1, 2, 100], True),
        ([1, 2], [1, 2, 2.5], True),
        ([1, 2], [1, 2, None], True),
        (["a", "b"], ["a", "b", "c"], True),
        ([1], [1, 2], True),
    ],
)
def test_the_study_shows_the_grid_as_it_now_is_and_is_rebuilt_only_when_optuna_cannot_amend(
    shelf, before, after, rebuilt
):
    shelf.show(grid(*before))
    study = shelf.id()
    assert not shelf.in_line(sweep(grid(*after)))
    shelf.show(grid(*after))
    assert sorted(shelf.rows(), key=lambda row: after.index(row[0])) == [(x, "COMPLETE", len(str(x))) for x in after]
    assert shelf.names() == ["demo/main"]
    assert shelf.id() > study if rebuilt else shelf.id() == study


def test_importances_survive_an_axis_that_has_grown(shelf):
    def square(xs):
        return group([({"x": x, "y": y}, [10 * x + y]) for x in xs for y in (1, 2, 3)])

    shelf.show(square([1, 2]))
    shelf.show(square([1, 2, 3, 4]))
    assert optuna.importance.get_param_importances(shelf.study()).keys() == {"x", "y"}


def test_results_that_keep_changing_cost_one_rebuild_of_which_the_user_is_told(shelf):
    shelf.show(group([(x, [0]) for x in range(5)]))
    said, ids = [], {shelf.id()}
    studies = shelf.studies(say=said.append)
    for redone in range(1, 6):
        studies.sync(sweep(group([(x, [int(x < redone)]) for x in range(5)])), final=redone == 5)
        ids.add(shelf.id())
        assert shelf.rows() == [(x, "COMPLETE", x < redone) for x in range(5)]
    assert (len(ids), len(said)) == (2, 1)
    assert "go back to the list of studies" in said[0]


def test_no_study_gets_the_id_of_one_that_was_deleted(shelf):
    ids = []
    for delete in (lambda: shelf.studies().remove("demo"), shelf.clear, lambda: None):
        shelf.show(grid(1))
        ids.append(shelf.id())
        delete()
    assert len(set(ids)) == 3


def test_a_note_stays_with_its_configuration_while_the_trials_change_places(shelf, monkeypatch):
    monkeypatch.setattr("sweep.studies.writing.WRITTEN_AT_ONCE", 2)
    generator, studies, notes = random.Random(0), shelf.studies(), {}
    for turn in range(12):
        present = generator.sample(range(6), generator.randint(3, 6))
        results = sweep(group([(x, [generator.choice([x, "running", "pending", "failed"])]) for x in present]))
        calls = itertools.count()
        studies.sync(results, stop=lambda calls=calls: next(calls) == 2)
        studies.sync(results)
        assert {x: get_note(shelf.trial(x)) for x in present} == {x: notes.get(x, "") for x in present}
        quoted = re.findall(r"left the sweep:\n\n(.*)", get_note(shelf.study()))
        assert sorted(quoted) == sorted(note for x, note in notes.items() if x not in present)
        notes[present[0]] = f"Note {turn:02}"
        save_note(shelf.trial(present[0]), notes[present[0]])


def test_a_note_begun_on_a_running_trial_is_not_saved_on_another_that_has_taken_its_place(shelf):
    studies = shelf.studies()
    studies.sync(sweep(group([(1, ["running"]), (2, ["running"])])))
    place = shelf.trial(1)._trial_id
    assert version_is_incremented(shelf.storage.get_study_system_attrs(shelf.id()), place, 1)
    studies.sync(sweep(group([(1, ["running"]), (2, [2])])))
    assert not version_is_incremented(shelf.storage.get_study_system_attrs(shelf.id()), place, 1)


def test_notes_follow_their_configurations_and_none_is_lost(shelf):
    shelf.show(grid(1, 2, 3))
    long = "é" * 5000
    save_note(shelf.study(), "About it all")
    save_note(shelf.trial(1), "Too small")
    save_note(shelf.trial(3), long)
    shelf.show(group([(2, [1]), (3, ["pending"])]))
    assert (get_note(shelf.trial(2)), get_note(shelf.trial(3))) == ("", long)
    orphan = f"On configuration {key(1)[:8]}, which has left the sweep:\n\nToo small"
    assert get_note(shelf.study()) == f"About it all\n\n{orphan}"
    assert shelf.names() == ["demo/main"]
    shelf.show(grid(1, 2, 3, "other"))
    assert (get_note(shelf.study()), get_note(shelf.trial(1))) == ("About it all", "Too small")


class Killed(BaseException):
    pass


@contextmanager
def killed_before_write(number):
    """Ends the code within as it is about to commit for the `number`th time after writing something."""
    writes, written = itertools.count(), set()

    def executing(connection, _cursor, statement, *_):
        if not statement.startswith(("SELECT", "PRAGMA")):
            written.add(connection)

    def committing(connection):
        if connection in written and next(writes) >= number:
            raise Killed

    event.listen(Engine, "before_cursor_execute", executing)
    event.listen(Engine, "commit", committing)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", executing)
        event.remove(Engine, "commit", committing)


@pytest.mark.slow
def test_a_rebuild_that_is_interrupted_at_any_write_is_recovered_with_its_notes(shelf):
    turned = grid(2, 3, scoring=Scoring(direction="minimize"))  # a study can't change its direction in place
    for number in itertools.count():
        name = f"demo{number}"
        studies = shelf.studies()
        studies.sync(sweep(grid(1, 2, 3), name=name), final=True)
        save_note(shelf.study(f"{name}/main"), "study")
        save_note(shelf.trial(1, f"{name}/main"), "one")
        save_note(shelf.trial(3, f"{name}/main"), "three")
        edited = sweep(turned, name=name)
        try:
            with killed_before_write(number):
                studies.sync(edited, final=True)
            break
        except Killed:
            studies.close()
        assert not shelf.in_line(edited)
        shelf.show(turned, name=name)
        assert shelf.rows(f"{name}/main") == [(2, "COMPLETE", 1), (3, "COMPLETE", 1)]
        assert get_note(shelf.trial(3, f"{name}/main")) == "three"
        assert get_note(shelf.study(f"{name}/main")).split("\n\n")[::2] == ["study", "one"]
        assert len(shelf.names()) == number + 1
    assert number > 8


def test_a_stop_is_heeded_between_trials_and_the_rest_follows_later(shelf, monkeypatch):
    monkeypatch.setattr("sweep.studies.writing.WRITTEN_AT_ONCE", 2)
    results = sweep(grid(1, 2, 3, 4))
    shelf.studies().sync(results, final=True, stop=lambda: len(shelf.rows()) == 2)
    assert len(shelf.rows()) == 2
    assert not shelf.in_line(results)
    shelf.show(grid(1, 2, 3, 4))
    assert [x for x, *_ in shelf.rows()] == [1, 2, 3, 4]


def test_a_study_in_line_is_not_written_to(shelf):
    shelf.show(grid(1, 2))
    with killed_before_write(0):
        shelf.show(grid(1, 2))
    assert not shelf.in_line(sweep(grid(1, 2, scoring=Scoring(direction="minimize"))))
    assert not shelf.in_line(sweep(group([(1, [1]), (2, [1.5])])))


def test_studies_of_groups_and_environments_that_are_gone_are_removed_and_no_others(shelf):
    shelf.show(grid(1, envs=["ALE/Breakout-v5", "ALE/Pong-v5"]), grid(1, name="old"), grid(1, name="unchosen"))
    shelf.show(grid(1, name="ALE"), name="demo/main")
    optuna.create_study(study_name="demo/mine", storage=shelf.storage)
    optuna.copy_study(
        from_study_name="demo/old", to_study_name="demo/copy", from_storage=shelf.storage, to_storage=shelf.storage
    )
    edited = grid(1, envs=["ALE/Pong-v5"])
    assert not shelf.in_line(sweep(edited), leave=["unchosen"])
    shelf.show(edited, leave=["unchosen"])
    assert shelf.names() == ["demo/copy", "demo/main/ALE", "demo/main/ALE/Pong-v5", "demo/mine", "demo/unchosen"]
    shelf.studies().remove("demo")
    assert shelf.names() == ["demo/copy", "demo/main/ALE", "demo/mine"]


def test_the_notes_of_a_removed_study_wait_for_its_return(shelf):
    shelf.show(grid(1, 2))
    save_note(shelf.trial(2), "two")
    shelf.show(grid(1, 2, name="other"))
    assert shelf.names() == ["demo/main (notes)", "demo/other"]
    shelf.show(grid(1, 2))
    assert (shelf.names(), get_note(shelf.trial(2))) == (["demo/main"], "two")
    shelf.show(grid(1, 2, name="other"))
    shelf.studies().remove("demo")
    assert shelf.names() == []


def test_a_study_of_someone_elses_with_our_name_is_left_alone(shelf):
    optuna.create_study(study_name="demo/main", storage=shelf.storage).optimize(lambda _: 7, n_trials=1)
    results = sweep(grid(1), grid(1, name="second"))
    (warning,) = shelf.studies().sync(results, final=True)
    assert "'demo/main' is not this sweep's" in warning
    assert (shelf.rows(), len(shelf.rows("demo/second"))) == ([(None, "COMPLETE", 7)], 1)
    assert not shelf.in_line(results)


def test_a_study_that_is_deleted_at_any_time_comes_back(shelf):
    results, studies, calls = sweep(grid(1, 2, 3)), shelf.studies(), itertools.count()
    studies.sync(results, final=True, stop=lambda: next(calls) == 1 and shelf.storage.delete_study(shelf.id()))
    assert len(shelf.rows()) == 3
    shelf.storage.delete_study(shelf.id())
    assert not shelf.in_line(results)
    studies.sync(results, final=True)
    assert len(shelf.rows()) == 3


def test_a_trial_that_is_failed_in_the_dashboard_still_gets_its_result(shelf):
    studies = shelf.studies()
    for _ in range(2):
        studies.sync(sweep(group([(1, ["running"]), (2, [2])])))
        assert shelf.rows() == [(2, "COMPLETE", 2), (1, "RUNNING", None)]
        shelf.study().tell(1, state=TrialState.FAIL)
    studies.sync(sweep(group([(1, [1]), (2, [2])])))
    assert shelf.rows() == [(2, "COMPLETE", 2), (1, "COMPLETE", 1)]


def test_the_figure_is_drawn_at_the_first_score_after_a_pause_and_at_the_end(shelf, monkeypatch):
    monkeypatch.setattr("sweep.studies.view.SECONDS_BETWEEN_FIGURES", 1e6)
    drawn = []

    def figures(made, env, final):
        if made.runs[0].score is None:
            return {"stability": None}
        drawn.append((env, [result.score for result in made.runs]))
        figure = go.Figure(go.Scatter(y=drawn[-1][1]), layout={"template": "none"})
        return {"stability": figure, "passing": None if final else figure}

    studies = shelf.studies(figures=figures)

    def sync(done, **options):
        rows = [(x, [x if x < done else "pending"]) for x in range(3)]
        studies.sync(sweep(group(rows, envs=["Pendulum-v1"])), **options)
        return len(drawn), studies.owes_figure

    assert [sync(done) for done in (0, 1, 1, 2)] == [(0, False), (1, False), (1, False), (1, True)]
    monkeypatch.setattr("sweep.studies.view.SECONDS_BETWEEN_FIGURES", 0)
    assert [sync(2), sync(2), sync(3, final=True)] == [(2, False), (2, False), (3, False)]
    assert drawn == [("Pendulum-v1", scores) for scores in ([0, None, None], [0, 1, None], [0, 1, 2])]
    stored = shelf.storage.get_study_system_attrs(shelf.id("demo/main/Pendulum-v1"))
    assert json.loads(stored["dashboard:plot_data:stability:0"])["data"][0]["y"] == [0, 1, 2]
    assert not any("passing" in key for key in stored)


def test_tables_are_created_under_the_lock_in_a_folder_of_any_name(tmp_path, capfd):
    path = tmp_path / "{a} 100%" / "sweep.db"
    path.parent.mkdir()
    tables, url = [], f"sqlite:///{path}"

    def count():
        with closing(sqlite3.connect(path)) as connection:
            tables.append(connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])

    @contextmanager
    def lock():
        count()
        yield
        count()

    assert not in_line(create_engine(url), sweep(grid(1)))
    with closing(Studies(url, lock())) as studies:
        assert studies.sync(sweep(grid(1)), final=True) == []
    count()
    assert 0 == tables[0] < tables[1] == tables[2]
    assert in_line(create_engine(url), sweep(grid(1)))
    assert capfd.readouterr() == ("", "")


def test_a_database_that_cannot_be_opened_gives_a_warning_and_is_tried_again(tmp_path):
    with closing(Studies(f"sqlite:///{tmp_path}/later/sweep.db", nullcontext())) as studies:
        assert studies.sync(sweep(grid(1))) == [
            "Optuna's studies could not be updated: unable to open database file. The next run updates them."
        ]
        (tmp_path / "later").mkdir()
        assert studies.sync(sweep(grid(1))) == []


def test_telling_whether_studies_are_in_line_does_not_import_optuna():
    code = "import sys, sweep.studies.stamps; sys.exit('optuna' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_a_wrong_password_is_reported_but_not_shown(postgres_shelf):
    url = make_url(postgres_shelf.url).set(password="hunter2").render_as_string(hide_password=False)
    (warning,) = Studies(url, nullcontext()).sync(sweep(grid(1)))
    with pytest.raises(Refused) as refusal:
        serve(url, nullcontext(), 0, print)
    for message in (warning, str(refusal.value)):
        assert "password authentication failed" in message
        assert "hunter2" not in message


@pytest.mark.slow
def test_connections_that_the_server_has_dropped_are_made_again(postgres_shelf):
    with closing(Studies(postgres_shelf.url, nullcontext())) as studies:
        assert studies.sync(sweep(grid(1, 2))) == []
        with postgres_shelf.engine.connect() as connection:
            others = "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
            connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {others}")
        assert studies.sync(sweep(grid(1, 2, 3)), final=True) == []
        assert len(postgres_shelf.rows()) == 3
        studies.remove("demo")
