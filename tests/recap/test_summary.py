import functools
import json
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import anyio
import pytest
from markdown_it import MarkdownIt

from benchmarks.rollouts import write_rollout
from hi_codex.codex.events import SUPERVISOR_MARK, FileChange, TokenMeter, Usage
from hi_codex.codex.side_call import SideCall
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Masker
from hi_codex.recap.cursor import Cursor, cursor_file, locked_cursor, read_cursor
from hi_codex.recap.facts import read_stretch
from hi_codex.recap.saved import page_file, read_digests, save_page
from hi_codex.recap.summary import NotNarratedError, summarize_new
from hi_codex.run.checks.failures import check_failed
from hi_codex.run.state import CheckFailure
from hi_codex.run.turns.messages import NUDGE
from tests.recap.records import SESSION, agent, append, command, event, meta, patched, tokens, user
from tests.rig.stage import said

SAMPLE = Path(__file__).parents[1] / "samples/format-1/cursor.json"
LONG = command("make", 0, "compiling\n" * 150) * 2


@pytest.fixture
def rollout(tmp_path):
    return append(tmp_path / "rollout.jsonl", meta())


def summarizing(rollout, **options):
    usual = {"mask": Masker(), "side_call": None, "deliver": lambda summary: None}
    return functools.partial(summarize_new, rollout, **usual | options)


def new(rollout, **options):
    return anyio.run(summarizing(rollout, **options))


def model_of(stage):
    return SideCall(str(stage.root / "bin/codex"), [], None, 90)


def test_each_stretch_is_told_once(rollout):
    append(rollout, user("fix it"), command("first"), tokens(100))
    compacted_at = rollout.stat().st_size
    append(rollout, command("second"), tokens(250), agent("done"))
    one, two = new(rollout, end=compacted_at), new(rollout)

    assert ("`first`" in one.markdown, "`second`" in one.markdown) == (True, False)
    assert ("`first`" in two.markdown, "`second`" in two.markdown) == (False, True)
    assert (one.facts.usage.total, two.facts.usage.total) == (100, 150)
    assert one.title == two.title == "fix it" and one.id != two.id
    assert new(rollout) is new(rollout, end=compacted_at) is None
    append(rollout, user(f"{SUPERVISOR_MARK} Carry on."), tokens(300), event("task_complete"))
    assert new(rollout) is None


def test_a_nudge_is_no_turn_and_a_failed_check_is_one(rollout):
    append(
        rollout,
        user("fix it"),
        user(NUDGE),
        user(check_failed(CheckFailure("make", 1, ""), "failed")),
    )
    assert new(rollout).facts.turns == 2


def test_a_failed_delivery_is_repeated_under_the_same_id(rollout):
    append(rollout, user("fix it"))
    tried = []

    def full_disk(summary):
        tried.append(summary.id)
        raise OSError

    with pytest.raises(OSError):
        new(rollout, deliver=full_disk)
    assert [new(rollout).id] == tried


@pytest.mark.parametrize("cursor_moved", [False, True])
def test_a_delivery_that_a_kill_cut_short_is_completed_once(rollout, cursor_moved):
    append(rollout, user("fix it"), command("first"), tokens(100))
    stored, left, repeated = cursor_file(SESSION).with_suffix(".delivery"), [], []

    def deliver(summary, again=False):
        save_page(SESSION, summary.markdown, again=again)
        left.append(stored.read_bytes())
        if again:
            repeated.append(summary)

    one = new(rollout, deliver=deliver)
    stored.write_bytes(left[0])
    if not cursor_moved:
        cursor_file(SESSION).unlink()
    append(rollout, command("second"), tokens(250))
    two = new(rollout, deliver=deliver)

    assert [summary.id for summary in repeated] == ([] if cursor_moved else [one.id])
    assert (two.start, two.facts.usage.total) == (one.end, 150)
    assert page_file(SESSION).read_text().split() == (one.markdown + two.markdown).split()
    assert (len(read_digests(SESSION)), stored.exists()) == (2, False)


def test_a_rollout_that_was_written_anew_is_read_from_its_start(rollout):
    assert new(append(rollout, user("fix it"), LONG))
    rollout.write_bytes(meta() + user("again"))
    assert new(rollout).facts.requests == ["again"]


@pytest.mark.parametrize("opening", [meta()[:50] + b"\n", b"\xef\xbb\xbf" + meta()])
def test_a_rollout_with_a_damaged_first_line_is_still_told(tmp_path, opening):
    facts = new(append(tmp_path / f"rollout-{SESSION}.jsonl", opening, user("fix it"))).facts
    assert (facts.session_id, facts.requests) == (SESSION, ["fix it"])


@pytest.mark.anyio
async def test_another_process_waits_for_the_cursor_and_finds_nothing_new(rollout):
    append(rollout, user("fix it"))
    rival = f"""
import anyio, pathlib, sys
from hi_codex.recap.summary import summarize_new
def deliver(summary):
    print("delivering", flush=True)
    sys.stdin.read()
path = pathlib.Path({str(rollout)!r})
anyio.run(lambda: summarize_new(path, mask=str, side_call=None, deliver=deliver))
"""
    delivered = []
    async with await anyio.open_process([sys.executable, "-c", rival], stderr=None) as process:
        await process.stdout.receive()
        async with anyio.create_task_group() as group:
            for _ in range(2):
                group.start_soon(summarizing(rollout, deliver=delivered.append))
            await anyio.wait_all_tasks_blocked()
            await process.stdin.aclose()
    assert (process.returncode, delivered) == (0, [])


@pytest.mark.anyio
async def test_cancelling_during_the_side_call_leaves_the_cursor_and_its_lock(rollout, inside):
    append(rollout, user("fix it"), LONG)
    stage, delivered = inside(), []
    stage.narrate = lambda request: {"hang": 120}
    async with anyio.create_task_group() as group:
        group.start_soon(summarizing(rollout, side_call=model_of(stage), deliver=delivered.append))
        while not stage.asides:
            await anyio.sleep(0.02)
        group.cancel_scope.cancel()
    async with locked_cursor(SESSION) as cursor:
        assert (cursor.offset, delivered, stage.processes()) == (0, [], [])


def test_a_hook_gets_a_narrative_or_nothing_and_a_run_gets_the_facts(rollout, inside):
    stage = inside()
    stage.narrate = lambda request: {"http": 401}
    append(rollout, user("fix it"))
    with pytest.raises(NotNarratedError, match="under 2 KB"):
        new(rollout, side_call=model_of(stage), only_narrated=True)
    assert stage.asides == []
    append(rollout, LONG)
    with pytest.raises(NotNarratedError, match="401"):
        new(rollout, side_call=model_of(stage), only_narrated=True)
    summary = new(rollout, side_call=model_of(stage))
    assert (summary.start, summary.narrated, summary.brief) == (0, False, False)
    assert re.search("Facts only: .*401", summary.markdown)


def test_secrets_are_masked_on_the_way_to_the_model_and_back(rollout, inside):
    key, own = "ghp_" + "Zq7" * 12, "the house " + "secret"
    append(rollout, user(f"use {key}"), command(f"echo {own}", 1, key), patched(f"/{key}", "add"))
    append(rollout, LONG, agent(own))
    stage = inside()
    told = {
        "title": f"{'x' * 60} {key} {'y' * 60}",
        "decisions": [own],
        "todos": [],
        "pitfalls": [],
    }
    stage.narrate = lambda request: {"say": json.dumps(told)}
    summary = new(rollout, mask=Masker([own]), side_call=model_of(stage), notes=[f"ran {key}"])

    assert summary.narrated and len(summary.title) == 80
    for text in (json.dumps(stage.asides), repr(summary), cursor_file(SESSION).read_text()):
        assert "[masked]" in text and "Zq7" not in text and own not in text


def test_the_model_gets_the_goal_and_the_new_stretch_as_fenced_data(rollout, inside):
    stage = inside()
    new(append(rollout, user("修好测试"), command("already told")))
    append(rollout, user(f"{SUPERVISOR_MARK} Carry on."), LONG)
    assert new(rollout, side_call=model_of(stage), notes=["Verified."]).facts.requests == []

    [prompt] = said(stage.asides[0])
    _, record, _ = re.split(r"\n=====RECORD-\w+=====\n", prompt)
    assert record.startswith("[user, earlier] 修好测试\n[supervisor] Carry on.\n[command, exit 0]")
    assert record.endswith("[supervisor] Verified.") and "already told" not in record


def test_changes_are_net_and_merged_with_those_that_git_saw(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    cwd = tmp_path / "app"
    steps = [("new", "add"), ("new", "update"), ("tmp", "add"), ("tmp", "delete"), ("both", "add")]
    rollout = append(tmp_path / "r.jsonl", meta(cwd=cwd), patched("/outside", "update"))
    append(rollout, *(patched(f"{cwd}/{name}", kind) for name, kind in steps))
    seen = [FileChange("app/both", "changed"), FileChange("by-script", "deleted")]
    files = new(rollout, changes=seen).facts.files
    assert files == [
        FileChange("/outside", "changed"),
        seen[0],
        FileChange("app/new", "added"),
        seen[1],
    ]


def test_text_from_the_session_stays_text(rollout):
    markup = "# `a` ``<img src=x> ![i](http://h/i) [l](http://h) \\<b> \x1b[2J\n```\n<script>"
    append(rollout, user(markup), command(markup, 1), patched(markup, "add"), agent(markup))
    page = new(rollout, notes=[markup]).markdown
    tags = set(re.findall(r"<(\w+)", MarkdownIt().render(page)))
    assert tags == {"h1", "h2", "ul", "li", "p", "code", "pre"} and "\x1b" not in page


def test_a_failure_that_was_mended_outlasts_later_commands(rollout):
    append(rollout, command("pytest", 1), command("pytest"))
    append(rollout, *(command(f"cat {number}") for number in range(50)))
    page = new(rollout).markdown
    assert "- `pytest`: exit 0 (2 runs, 1 failed)" in page and "52 commands (1 failed)" in page


def test_the_transcript_is_cut_from_the_middle(rollout):
    append(rollout, user("the goal"), command("huge", 0, "start " + "." * 300_000 + " end"))
    append(rollout, *(command(f"step {number}", 0, "." * 5_000) for number in range(200)))
    text = read_stretch(append(rollout, agent("the reply")), Masker()).transcript

    assert 110_000 < len(text) <= 120_000
    assert text.startswith("[user] the goal\n") and text.endswith("[agent] the reply")
    huge = re.search(r"huge\n(start .*? \[?end)\n", text, re.DOTALL)[1]
    assert len(huge) <= 2_000 and "[… 298,040 characters cut …]" in huge
    [cut] = re.findall(r"\[… (\d+) entries cut …\]", text)
    assert int(cut) + text.count("] step ") == 200


def test_both_dialects_give_the_same_facts_in_little_memory(tmp_path):
    stretches = []
    for old in (False, True):
        write_rollout(tmp_path / "large.jsonl", 20 * 2**20, old_dialect=old)
        data = (tmp_path / "large.jsonl").read_bytes()
        twentieth_turn = list(re.finditer(b'"task_complete".*\n', data))[19].end()
        tracemalloc.start()
        stretches.append(read_stretch(tmp_path / "large.jsonl", Masker(), end=twentieth_turn))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 5 * 2**20 < twentieth_turn
    assert stretches[0].facts == stretches[1].facts
    assert stretches[0].facts.commands_run == 20 * 35
    assert stretches[0].transcript == stretches[1].transcript


def test_the_stored_cursor_opens_whole():
    cursor_file(SESSION).parent.mkdir(parents=True)
    shutil.copy(SAMPLE, cursor_file(SESSION))
    meter = TokenMeter(itemized=True, last_total=Usage(23_000, 100))
    assert read_cursor(SESSION) == Cursor(1, 56_087, meter, "fix it", "gpt-5.5", "workspace-write")


@pytest.mark.parametrize(
    ("text", "advice"), [('{"format": 2}', "format 2.*Upgrade"), ('{"off', "damaged.*Delete it")]
)
def test_a_cursor_that_cannot_be_read_is_named_and_left_alone(rollout, text, advice):
    append(cursor_file(SESSION), text.encode())
    with pytest.raises(HiCodexError, match=advice):
        new(append(rollout, user("fix it")))
    assert cursor_file(SESSION).read_text() == text
