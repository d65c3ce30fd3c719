"""A subagent's work is in a rollout of its own, and counts in its session's recaps."""

import json

import anyio
import pytest

from hi_codex.codex.events import FileChange
from hi_codex.masking.masker import Masker
from hi_codex.paths import codex_home
from hi_codex.recap.facts import read_stretch
from hi_codex.recap.summary import summarize_new
from tests.recap.records import SESSION, append, command, event, meta, patched, tokens, user
from tests.rig import needs
from tests.rig.stage import find_codex, is_subagent

CHILD, GRANDCHILD, SIBLING = (f"{SESSION[:-1]}{digit}" for digit in "123")
STARTED = event("task_started", turn_id="01a2ffff-ffff")


@pytest.mark.parametrize(("codex", "fork"), [(find_codex, "all"), (needs.latest_codex, "none")])
def test_every_recap_counts_a_subagents_work_once(staged, codex, fork):
    task = {"task_name": "notes", "message": "Write the notes.", "fork_turns": fork}
    parent = [
        {"run": "echo parent"},
        {"call": "spawn_agent", "args": task},
        {"call": "wait_agent", "args": {"timeout_ms": 60_000}},
        {"say": "The notes are written."},
    ]
    child = [
        {"run": "frobnicate --all", "tokens": 5000},
        {"patch": "*** Begin Patch\n*** Add File: notes.txt\n+hi\n*** End Patch"},
        {"say": "Over to you."},
    ]
    stage = staged(lambda asked: (child if is_subagent(asked) else parent).pop(0), codex=codex())
    assert stage.hi("Have the notes written").code == 0

    facts = json.loads(stage.hi("summary", "--json", "--no-model").stdout)["facts"]
    ran = [(one["command"], one["exitCode"], one["runs"]) for one in facts["commands"]]
    assert ran == [("echo parent", 0, 1), ("frobnicate --all", 127, 1)]
    assert facts["files"] == [{"path": "notes.txt", "kind": "added"}]
    assert facts["usage"] == {"inputTokens": 11_000, "outputTokens": 140}
    assert (facts["turns"], facts["lastReply"]) == (1, "The notes are written.")
    saved = (stage.workspace / "miruns" / stage.record()["id"] / "summary.md").read_text()
    assert "2 commands (1 failed), 1 file changed, 11,140 tokens" in saved
    assert "×1 `frobnicate` is missing" in stage.hi("summarize", "--no-model").stdout
    assert stage.hi("handoff", "write").code == 0
    assert "frobnicate --all" in (stage.workspace / "docs/CODEX_HANDOFF.md").read_text()


def test_a_run_does_not_take_its_own_session_for_a_subagent_that_writes_to_it(staged):
    task = {"task_name": "notes", "message": "Report back.", "fork_turns": "none"}
    parent = [
        {"run": "echo parent"},
        {"call": "spawn_agent", "args": task},
        {"call": "wait_agent", "args": {"timeout_ms": 60_000}},
    ]
    child = [{"call": "send_message", "args": {"target": "/root", "message": "Hello."}}]

    def script(request):
        steps = child if is_subagent(request) else parent
        return steps.pop(0) if steps else {"say": "Done.", "delay": 0 if steps is child else 1}

    stage = staged(script, {"summary": {"mode": "off"}})
    assert stage.hi("Ask for a report").code == 0
    assert len(stage.events("command.finished")) == 1
    assert stage.record()["usage"]["inputTokens"] <= 1000 * len(stage.turns)


def rollout_of(session):
    return codex_home() / f"sessions/2026/12/25/rollout-2026-12-25T16-38-41-{session}.jsonl"


def spawned(session, parent, *lines, **fields):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
    return append(rollout_of(session), meta(session, source=source, **fields), *lines)


def mention(session):
    return event("item_completed", item={"type": "SubAgentActivity", "agent_thread_id": session})


def told(rollout):
    options = {"mask": Masker(), "side_call": None, "deliver": lambda summary: None}
    facts = anyio.run(lambda: summarize_new(rollout, **options)).facts
    return [result.command for result in facts.commands], facts.usage.total


def test_successive_summaries_neither_repeat_nor_miss_a_subagents_work():
    inherited = [command("the parent's"), tokens(100)]
    child = spawned(CHILD, SESSION, *inherited, forked_from_id=SESSION)
    root = append(rollout_of(SESSION), meta(), user("go"), tokens(100), mention(CHILD))
    assert told(root) == ([], 100)  # the child has not yet copied all of its parent's records

    append(child, *inherited, STARTED, command("first"), tokens(130))
    append(root, command("own"), tokens(105))
    assert told(root) == (["first", "own"], 35)

    append(child, command("second"), tokens(137))
    append(root, mention(CHILD), mention(CHILD))
    assert told(root) == (["second"], 7)


def test_only_descendants_count_whoever_is_mentioned():
    added = {"type": "FileChange", "id": "1", "changes": {"/project/a": {"type": "add"}}}
    others = [mention(session) for session in (SESSION, CHILD, SIBLING, "no id", SESSION[::-1])]
    spawned(GRANDCHILD, CHILD, STARTED, event("item_completed", item=added), tokens(5), *others)
    spawned(SIBLING, SESSION, STARTED, command("the sibling's"), tokens(70))
    child = spawned(CHILD, SESSION, STARTED, *others, mention(GRANDCHILD))
    root = append(rollout_of(SESSION), meta(), user("go"), mention(CHILD), mention(SIBLING))

    below, whole = (read_stretch(rollout, Masker()).facts for rollout in (child, root))
    assert below.files == whole.files == [FileChange("a", "added")]
    assert (below.commands_run, below.usage.total) == (0, 5)
    assert (whole.commands_run, whole.usage.total) == (1, 75)


def test_a_subagent_of_a_turn_that_was_taken_back_leaves_only_its_files_and_tokens():
    spawned(CHILD, SESSION, STARTED, command("make"), patched("/project/a", "add"), tokens(70))
    started = event("sub_agent_activity", agent_thread_id=CHILD, kind="started")
    back = event("thread_rolled_back", num_turns=1)
    root = append(rollout_of(SESSION), meta(), user("go"), started, back)
    facts = read_stretch(root, Masker()).facts
    assert (facts.commands_run, len(facts.files), facts.usage.total) == (0, 1, 70)
