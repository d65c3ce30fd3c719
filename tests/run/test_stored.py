"""A run that format 1 stored, which every later version must open whole."""

import json
from pathlib import Path

import msgspec
import pytest

from hi_codex.files import read_json
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_run import SavedRun

SAMPLE = Path(__file__).parents[1] / "samples/format-1/run"


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


@pytest.mark.parametrize(("name", "kind"), [("run.json", RunRecord), ("plan.json", SavedRun)])
def test_no_stored_value_is_lost(name, kind):
    opened = json.loads(msgspec.json.encode(read_json(SAMPLE / name, kind, remedy="")))
    assert holds(opened, json.loads((SAMPLE / name).read_text()))
