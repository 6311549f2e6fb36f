import csv
import io
import json
import math
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from sweep.model import Outcome, Provenance, Scoring
from sweep.report import exports, figures, markup
from sweep.search_spaces.problems import Refused
from tests.analysis.sweeps import FAILED, NAN, PENDING, config, curve, grid, group, key, result, sweep
from tests.report.awkward import of_configs


def rows(results, **options):
    return list(csv.DictReader(io.StringIO("".join(exports.runs_text(results, "csv", **options)), newline="")))


def test_json_lists_every_run_once_with_its_groups():
    first = group({"a": [[1.5, NAN], FAILED, PENDING]}, fresh={"a": [3]})
    old = result(config(name="gone"), 0, 7)
    results = sweep(first, group({"a": [[1.5, NAN]]}, name="again"))
    runs = json.loads("".join(exports.runs_text(results, "json", curves=True, left_behind=[old])))
    run = first.runs[0].run
    assert runs[0] == {
        "key": run.key,
        "groups": ["main", "again"],
        "config": key("a"),
        "label": "a",
        "trainer": "train.py:train",
        "params": {"name": "a"},
        "env": None,
        "seed": 0,
        "steps": 1000,
        "phase": "tune",
        "state": "diverged",
        "by_hand": False,
        "score": None,
        "attempts": 1,
        "seconds": 0,
        "error": None,
        "dir": f"runs/{run.key}",
        "engine": None,
        "versions": {},
        "commit": None,
        "dirty": None,
        "mixed": False,
        "curve": [[100, 1.5], [200, None]],
    }
    assert [(r["state"], r["phase"], r["score"], r["error"], r["groups"]) for r in runs[1:]] == [
        ("failed", "tune", None, "MemoryError: no room", ["main"]),
        ("pending", "tune", None, None, ["main"]),
        ("done", "confirm", 3, None, ["main"]),
        ("done", "tune", 7, None, []),
    ]


def test_csv_has_a_row_per_point_and_keeps_runs_without_a_curve():
    found = rows(sweep(group({"a": [[-1.5, -2], PENDING]})), curves=True)
    assert [(r["seed"], r["score"], r["step"], r["value"], r["params.name"]) for r in found] == [
        ("0", "-2.0", "100", "-1.5", "a"),
        ("0", "-2.0", "200", "-2", "a"),
        ("1", "", "", "", "a"),
    ]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *[(text, f"'{text}") for text in ("=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "\r=1")],
        *[(-3, "-3"), (-1e-5, "-1e-05"), (True, "true"), (None, ""), ([64, 64], "[64, 64]"), (-math.inf, "'-inf")],
        ('a,"b"\n=c', 'a,"b"\n=c'),
    ],
)
def test_in_a_spreadsheet_text_stays_text_and_numbers_stay_numbers(value, cell):
    row = rows(sweep(of_configs([config("=label", x=value)])))[0]
    assert (row["params.x"], row["label"]) == (cell, "'=label")


def test_the_frame_has_the_csvs_columns_with_real_types():
    pytest.importorskip("pandas")
    results = sweep(group({"=a": [[1, 2], PENDING]}))
    frame = exports.frame(results)
    assert list(frame.columns) == list(rows(results)[0])
    assert (frame["score"].mean(), frame["params.name"][0]) == (2, "=a")
    assert exports.frame(results, curves=True)["value"].sum() == 3


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.setitem(sys.modules, "kaleido", None)
    with pytest.raises(Refused, match=r'pip install "\.\[pandas\]"'):
        exports.frame(sweep(grid()))
    with pytest.raises(Refused, match=r'pip install "\.\[figures\]"'):
        figures.save(sweep(grid()), tmp_path, "svg")


def test_rliables_arrays_are_runs_by_environments():
    scores = {"a": {"x": [1, 2, 3], "y": [10, NAN, FAILED]}, "b": {"x": [4], "y": [5]}, "c": {"x": [6], "y": [PENDING]}}
    found = group(scores, scoring=Scoring(normalize={"x": (0, 2), "y": (5, 15)}))
    assert {name: array.tolist() for name, array in exports.score_arrays(found).items()} == {
        "a": [[1, 10], [2, 5]],
        "b": [[4, 5]],
    }
    np.testing.assert_allclose(exports.score_arrays(found, normalized=True)["a"], [[0.5, 0.5], [1, 0]])


def test_markdown_keeps_names_as_text():
    text = markup.markdown(sweep(of_configs([config(lr_actor="x"), config("- a|b", lr_actor="*<i>[c](d)_e_")])))
    assert "\n\\- a\\|b wins" in text
    assert r"| - a\|b | \*\<i\>\[c\](d)\_e\_ | 5 | 1.500 |" in text
    assert "| configuration | lr_actor | seeds | mean | 95% interval |" in text


def test_latex_keeps_names_as_text():
    text = markup.latex(sweep(of_configs([config(a_b=-1), config(r"[\input{x}] 5% & $#^~ --x", a_b=2)])))
    escaped = r"{[}\textbackslash{}input\{x\}] 5\% \& \$\#\textasciicircum{}\textasciitilde{} -{}-x"
    assert f"    {escaped} & 2 & 5 & 1.500 & " in text
    assert r"a\_b=$-$1 & $-$1 & 5" in text


def test_latex_spells_greek_letters_as_pdflatex_needs():
    assert r"GAE $\lambda$ $\omega$$\Omega$" in markup.latex(sweep(group({"GAE λ ωΩ": [1], "b": [0]})))


@pytest.mark.slow
@pytest.mark.parametrize(("format", "start"), [("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_are_written_as_files(tmp_path, format, start):
    pytest.importorskip("kaleido")
    if not (shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    paths = figures.save(sweep(group({"a": [1, 2], "b": [3, 4]}, name="../up")), tmp_path / "new", format)
    assert sorted(paths) == sorted((tmp_path / "new").iterdir())
    assert [path.name for path in paths] == [f"_up-seeds.{format}", f"_up-by-name.{format}"]
    assert all(path.read_bytes().startswith(start) for path in paths)


def test_exports_say_what_made_each_run_and_newer_columns_come_last():
    made = Provenance(versions={"torch": "2.13"}, engine="fused", commit="abc", dirty=True, mixed=True)
    results = sweep(group({"a": [Outcome("finished", value=1.0, provenance=made), PENDING]}))
    provenance = {"engine": "fused", "versions": {"torch": "2.13"}, "commit": "abc", "dirty": True, "mixed": True}
    assert provenance.items() <= exports.records(results)[0].items()
    assert list(rows(results)[0].items())[-2:] == [("engine", "fused"), ("by_hand", "false")]
    assert list(rows(results, curves=True)[0])[-5:] == ["params.name", "step", "value", "engine", "by_hand"]


def test_any_metric_is_exported_as_far_as_each_run_has_got():
    finished = Outcome("finished", {"return": curve([1]), "loss": curve([5, 4])})
    failed = replace(FAILED, metrics={"loss": curve([9])})
    whole = group({"a": [finished, failed, failed, PENDING]})
    retried = replace(whole.runs[2], state="running", so_far={"loss": curve([8, 7]), "speed": curve([3])})
    results = sweep(replace(whole, runs=(*whole.runs[:2], retried, whole.runs[3])))
    losses = [run["curve"] for run in exports.records(results, metric="loss")]
    assert losses == [[[100, 5], [200, 4]], [[100, 9]], [[100, 8], [200, 7]], []]
    assert [row["value"] for row in rows(results, metric="speed")] == ["", "", "3", ""]
    with pytest.raises(Refused, match=r"'los'\. Did you mean loss\? They have recorded loss, return and speed"):
        exports.runs_text(results, "json", metric="los")
