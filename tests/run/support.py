from hi_codex.config.handoff import Handoff
from hi_codex.config.schema import Config
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.state import RunState


def new_state(config=None, handoff=None, **saved):
    """A run in memory, which has no goal yet."""
    places = dict.fromkeys(("origin", "directory", "workspace", "folder", "codex_home"), "/work")
    run = SavedRun(record=RunRecord(id="RUN", cwd="/work"), **places, **saved)
    return RunState(run, config or Config(), handoff or Handoff(), mask=str)
