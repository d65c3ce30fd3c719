import pytest

from benchmarks.chaos.batches import BatchTrial
from benchmarks.chaos.runs import HABITS, RunTrial

pytestmark = [pytest.mark.real_codex, pytest.mark.timeout(600)]


def test_a_run_survives_faults_at_random_moments():
    trial = RunTrial(seed=1, steps=3).run()
    assert trial.violations == []
    assert trial.faults.total() >= 10
    assert set(trial.habits) == {*HABITS, "sent back by an audit", "audit met"}


def test_a_batch_and_its_landing_survive_faults_at_random_moments():
    trial = BatchTrial(seed=2, tasks=2).run()
    assert trial.violations == []
    assert trial.faults.total() >= 10
    assert any("`land`" in fault for fault in trial.faults)
