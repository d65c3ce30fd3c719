import pytest

from tests.rig import gauntlet, needs
from tests.rig.stage import find_codex

pytestmark = pytest.mark.real_codex
VERSIONS = {"pypi": find_codex, "oldest": needs.old_codex, "latest": needs.latest_codex}
# These ask nothing of Codex that the other cases do not, so one version is enough for them.
NOT_REPEATED = {
    gauntlet.clean,
    gauntlet.stdin_left_open,
    gauntlet.error_words_in_output,
    gauntlet.long_run_many_faults,
    gauntlet.endless_outage,
}


@pytest.mark.parametrize(
    ("case", "version"),
    [
        pytest.param(case, version, id=f"{case.__name__}-{version}")
        for case in gauntlet.CASES
        for version in (["pypi"] if case in NOT_REPEATED else VERSIONS)
    ],
)
def test_the_gauntlet(case, version, monkeypatch):
    monkeypatch.setenv("RIG_CODEX", VERSIONS[version]())
    case(gauntlet.Job(["hi-codex", gauntlet.GOAL], "Both lines are written."))
