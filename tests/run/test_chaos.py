import pytest

from benchmarks.chaos import HABITS, Trial


@pytest.mark.real_codex
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", [1, 2])
def test_a_run_survives_faults_at_random_moments(seed):
    trial = Trial(seed).run()
    assert trial.violations == []
    assert trial.faults.total() >= 10
    assert set(trial.habits) == set(HABITS)
