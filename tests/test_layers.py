"""What each folder of `run/` and `batch/` may do. `lint-imports` checks the order of imports."""

import ast
import re
from pathlib import Path

import pytest

import hi_codex
from hi_codex.records.batch_record import BatchRecord, TaskRecord
from hi_codex.records.evidence import Evidence
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun, Session, Turn
from hi_codex.run.state import AttemptState, RunState, Work

PACKAGE = Path(hi_codex.__file__).parent

# The folders that decide, and the modules that they lean on.
PURE = """
    run.data run.decisions run.events run.notices run.policy
    batch.data batch.decisions batch.notices batch.plans
    codex.events codex.faults codex.flags codex.sizes
    config.bounds config.handoff config.keys config.remote config.schema config.units
    recap.chinese recap.digest recap.language recap.markdown
    errors file_format shell_commands text times
""".split()  # noqa: SIM905
PURE_LIBRARIES = """
    collections contextlib dataclasses datetime enum functools graphlib itertools math msgspec
    pathlib re shlex textwrap transitions typing unicodedata urllib.parse hi_codex_notifiers.backoff
""".split()  # noqa: SIM905
TYPES_FROM_ELSEWHERE = {
    "hi_codex.process.keeper.Exit",
    "hi_codex.workspace.snapshot.FileChange",
    "hi_codex.workspace.worktrees.Worktree",
    "hi_codex_notifiers.Audience",
}
IO_CALLS = {
    *("now", "today", "time", "monotonic", "open", "print", "input", "cwd", "home", "resolve"),
    *("exists", "is_file", "is_dir", "stat", "glob", "iterdir", "mkdir", "unlink", "git"),
    *("read_text", "read_bytes", "write_text", "write_bytes", "touch", "rename", "rmdir", "chmod"),
    *("utcnow", "lstat", "rglob", "absolute", "readlink", "symlink_to", "sleep"),
}


def modules():
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        yield name, path.read_text(encoding="utf-8")


def is_under(name, parents):
    return any(f"{name}.".startswith(f"{parent}.") for parent in parents)


def impurities(source):
    allowed = [*(f"hi_codex.{name}" for name in PURE), *PURE_LIBRARIES, *TYPES_FROM_ELSEWHERE]
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import() | ast.ImportFrom():
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (prefix + alias.name for alias in node.names)
                yield from (name for name in names if not is_under(name, allowed))
            case ast.Call(ast.Attribute(attr=name) | ast.Name(id=name)) if name in IO_CALLS:
                yield f"{name}()"
            case ast.Attribute(attr="elapsed"):
                yield "elapsed"


def test_what_decides_does_no_io_reads_no_clock_and_draws_no_lots():
    pure = ((name, source) for name, source in modules() if is_under(name, PURE))
    assert {(name, found) for name, source in pure for found in impurities(source)} == {
        # A new record is stamped with the time, and `elapsed` is in the public API.
        ("run.data.record", "hi_codex.clock.now"),
        ("run.data.record", "now()"),
        ("batch.data.record", "hi_codex.clock.now"),
        ("times", "time"),  # to format a time that it is given
        ("text", "os"),  # to encode a path
    }


@pytest.mark.parametrize(
    "source",
    ["import socket", "from hi_codex import files", "datetime.now()", "Path(name).read_text()"],
)
def test_each_kind_of_io_is_seen(source):
    assert list(impurities(source))


def changed_by(node):
    """The expression that this node assigns to or mutates, if any."""
    mutators = ("append", "extend", "insert", "add", "update", "pop", "remove", "clear")
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return node if isinstance(node, ast.Attribute) else node.value
    return node.value if isinstance(node, ast.Attribute) and node.attr in mutators else None


def test_only_a_runs_events_and_a_batchs_state_assign_to_their_data():
    kinds = (RunRecord, SavedRun, RunState, Work, AttemptState, Turn, Session, Evidence)
    kinds += (BatchRecord, TaskRecord, SavedBatch)
    fields = {field for kind in kinds for field in kind.__struct_fields__}
    holders = {"record", "saved", "state", "work", "attempt", "turn", "session", "evidence", "task"}
    assigning = {
        ".".join(name.split(".")[:2])
        for name, source in modules()
        if is_under(name, ("run", "batch")) or re.search(r"hi_codex\.(run|batch)", source)
        for node in map(changed_by, ast.walk(ast.parse(source)))
        if isinstance(node, ast.Attribute) and node.attr in fields
        if ast.unparse(node.value).rpartition(".")[2].lstrip("_") in holders
    }
    assert assigning == {"run.events", "run.data", "batch.state"}  # `data` builds a copy to read


def test_no_step_applies_an_event_itself():
    applying = {
        ".".join(name.split(".")[:2])
        for name, source in modules()
        if "hi_codex.run" in source and re.search(r"\.apply\((self\._|\w+\.)?state\)", source)
    }
    assert applying == {"run.events", "run.launch", "run.recorder"}
