import csv
import gzip
import json
import random
from statistics import fmean

import pytest

from benchmarks import regret
from benchmarks.replay.tables import Table, read_table
from sweep.model import Curve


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


def measured(capsys, table, *flags):
    regret.main(["--json", "--details", "--workers", "1", *map(str, flags), str(table)])
    return json.loads(capsys.readouterr().out)["toy"]


def test_a_table_gives_its_space_and_last_scores(table):
    found = read_table(table)
    assert found.space["lr"].log and found.space["on"].choices == (False, True)
    assert found.space["alpha"].when == {"on": (True,)}
    assert found.scores[:, 0].tolist() == [*range(11), 0]
    assert found.nearest({"lr": 0.02, "on": False}) == 4


def test_regret_is_a_share_of_the_distance_from_the_best_to_the_median(table):
    assert read_table(table).regrets[[10, 8, 11]] == pytest.approx([0, 2 / 5.5, 10 / 5.5])


def test_random_search_draws_seeds_with_replacement():
    """The worse candidate wins if any of its three seeds is the lucky one: 1 - 0.75³, where otherwise it is 0.75."""
    curves = [[Curve((1,), (score,)) for score in row] for row in ([2, 2, 2, 2], [0, 0, 0, 7])]
    regrets = regret.random_regrets(Table("lucky", [{"x": 0}, {"x": 1}], curves), budget=6, seeds=3)
    assert fmean(value > 0 for value in regrets) == pytest.approx(1 - 0.75**3, abs=0.03)


def test_our_searches_find_the_best_candidate_of_a_table_without_noise(table, capsys):
    found = measured(capsys, table, "--budget", 30, "--repeats", 1, "--method", "default", "--method", "race")
    assert found["default"]["regret"] == 0 and found["race"]["regret"] < 0.5


def test_the_json_has_four_regrets_for_each_table(table, capsys):
    regret.main(["--json", "--budget", "15", "--repeats", "1", "--workers", "1", str(table)])
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["toy"] and list(found["toy"]) == ["one_seed", "three_seeds", "tpe_one_seed", "default"]


def test_a_record_is_extended_and_one_search_of_optuna_answers_for_smaller_budgets(table, tmp_path, capsys):
    record = tmp_path / "record.jsonl"
    flags = "--method", "tpe_three_seeds", "--record", record
    measured(capsys, table, *flags, "--budget", 12, "--repeats", 2)
    continued = measured(capsys, table, *flags, "--budget", 4, "--repeats", 3)
    assert [json.loads(line)["repeat"] for line in record.read_text().splitlines()] == [0, 1, 2]
    assert continued == measured(capsys, table, *flags[:2], "--budget", 4, "--repeats", 3)


def test_the_error_of_a_mean_over_tables():
    twice = [regret.Estimate.of([0, 6]), regret.Estimate.of([1, 9])]
    assert regret.Estimate.over_tables(twice) == pytest.approx((4, 2.5, 2))
    assert regret.Estimate.over_tables([regret.Estimate.of([1]), twice[1]]) == pytest.approx((3, 2, 1))


def test_a_file_in_another_format_is_refused(tmp_path, capsys):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit):
        regret.main([str(tmp_path / "other.csv")])
    assert "other.csv has no column 'run_id'" in capsys.readouterr().err
