import json

from sweep import imported
from sweep.cli import reading
from sweep.report import best
from sweep.search_spaces.importers.runs import ImportedRun
from tests.analysis.sweeps import FAILED, NAN, group, race, sweep


def test_the_top_ones_come_in_rank_order_and_only_if_they_have_a_score():
    choice = best.choose(sweep(group({"low": [1, 2], "failed": [FAILED] * 2, "high": [5, 6], "lost": [NAN] * 2})))
    assert [each["label"] for each in best.best_json(choice, 3)["top"]] == ["high", "low"]
    assert best.top(choice, 1) == [choice.standing]
    assert "top" not in best.best_json(choice)
    assert best.describe(choice, n=3).endswith("Only 2 configurations can be ranked by a score.")


def test_the_top_ones_are_shown_with_exact_values():
    choice = best.choose(sweep(race()))
    text = best.describe(choice, n=4)
    rates = [float(line.split()[1]) for line in text.splitlines() if line.startswith("  lr_actor:")]
    assert rates == [standing.config.params["lr_actor"] for standing in choice.analysis.ranked[:4]]
    assert "out in round 2" in " ".join(text.partition("\n4. ")[2].split())


def test_the_command_gives_the_warnings_and_keeps_them_out_of_its_json(tmp_path, capsys):
    rows = [ImportedRun({"x": x}, None, seed, (), score) for x, seed, score in [(1, 0, 1.0), (1, 1, 2.0), (2, 0, NAN)]]
    imported.store("old", rows, tmp_path, None)
    reading.best("old", results=tmp_path)
    assert "Warning: Diverged runs (1)" in capsys.readouterr().out
    reading.best("old", top=2, results=tmp_path, json=True)
    printed = capsys.readouterr()
    assert [each["params"] for each in json.loads(printed.out)["top"]] == [{"x": 1}]
    assert "Warning: Diverged runs (1)" in printed.err
