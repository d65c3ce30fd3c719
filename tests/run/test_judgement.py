import pytest

from tests.rig import gauntlet, judgement, needs

pytestmark = pytest.mark.real_codex


@pytest.mark.parametrize("case", judgement.CASES, ids=lambda case: case.__name__)
def test_a_turn_is_judged_rightly(case, monkeypatch):
    if case is judgement.spend_limit_is_final:  # before 0.177, Codex hides the cause
        monkeypatch.setenv("RIG_CODEX", needs.latest_codex())
    case(gauntlet.Job(["hi-codex", gauntlet.GOAL], "Both lines are written."))
