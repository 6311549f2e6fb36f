import pytest

from benchmarks.crashes import crash_test


@pytest.mark.slow
def test_random_kills_lose_nothing_and_repeat_nothing(tmp_path):
    assert crash_test(tmp_path, most=8, seed=1).total() >= 8
