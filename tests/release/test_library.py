import json
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("program.py")
STATES = "COMPLETE ERROR HANDING_OFF RETRYABLE_NETWORK RUNNING STOPPED USAGE_LIMITED VERIFYING"


@pytest.mark.real_codex
@pytest.mark.parametrize("installed", ["released", "staged"])
def test_a_program_written_against_the_released_library_runs(request, installed):
    stage = request.getfixturevalue(installed)([{"run": "touch a.txt"}, {"say": "All done."}])
    result = stage.run("python", "-P", str(PROGRAM), seconds=120)
    assert (result.code, result.stderr) == (0, "")
    report = json.loads(result.stdout)
    assert set(report.pop("states")) >= {*STATES.split(), "WAITING"}
    assert report == {
        "refused": True,
        "commands": [["touch a.txt", 0]],
        "stopped": True,
        "told": ["run.completed", "summary.ready"],
        "ending": ["COMPLETE", True, 0, "All done."],
    }
