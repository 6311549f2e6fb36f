import csv
import gzip
import json
import random

import pytest

from benchmarks import regret


@pytest.fixture
def table(tmp_path):
    """Twelve configurations whose score is their number, but for the last, which diverges."""
    rng, path = random.Random(0), tmp_path / "toy.csv.gz"
    with gzip.open(path, "wt", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["run_id", "budget", "performance", "hp_config.alpha", "hp_config.lr", "hp_config.on", "seed"])
        for config in range(12):
            values = [rng.random() if config % 4 else "", 10 ** (-config / 2), config % 4 > 0]
            for seed in range(10):
                writer.writerow([config, 200, config if config < 11 else "", *values, seed])
                writer.writerow([config, 100, 99, *values, seed])
    return path


def test_a_table_gives_its_space_and_last_scores(table):
    found = regret.read_table(table)
    assert found.space["lr"].log and found.space["on"].choices == (False, True)
    assert found.space["alpha"].when == {"on": (True,)}
    assert found.counted()[:, 0].tolist() == [*range(11), 0]
    assert found.nearest({"lr": 0.02, "on": False}) == 4


def test_regret_is_a_share_of_the_distance_from_the_best_to_the_median(table, monkeypatch):
    monkeypatch.setitem(regret.METHODS, "eighth", lambda *_: (8, 1))
    assert regret.regrets(regret.read_table(table), "eighth", 10, 0) == pytest.approx((2 / 5.5, 2 / 5.5))


def test_the_json_has_four_regrets_for_each_table(table, capsys):
    regret.main(["--json", "--budget", "15", "--repeats", "2", "--workers", "1", str(table)])
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["toy"] and list(found["toy"]) == ["one_seed", "three_seeds", "tpe_one_seed", "default"]
    assert found["toy"]["default"] < 0.5


def test_a_file_in_another_format_is_refused(tmp_path, capsys):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit):
        regret.main([str(tmp_path / "other.csv")])
    assert "other.csv has no column 'run_id'" in capsys.readouterr().err
