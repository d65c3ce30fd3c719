"""The list of runs, and a run's timeline."""

from datetime import timedelta
from unittest import mock

import msgspec
import pytest

from benchmarks.dashboard import write_runs
from hi_codex.clock import now
from hi_codex.control import catalog as catalog_module
from hi_codex.control.catalog import Catalog
from hi_codex.control.documents import folder_of, read_handoff
from hi_codex.control.pages.charts import context_chart, state_band
from hi_codex.control.pages.timeline import Timeline
from hi_codex.records.run_record import RunBranch, RunRecord, State
from hi_codex.records.store import run_store
from hi_codex.status.projects import ProjectNames
from hi_codex_notifiers import Notification
from tests.control.support import save_with


def order(catalog, **search):
    return [row.id for row in catalog.find(**search).rows]


@pytest.fixture
def five(tmp_path):
    ids = write_runs(5, tmp_path)
    for run_id in ids:
        save_with(run_id, state=State.COMPLETE)
    return ids


def test_runs_that_need_a_person_come_first_and_old_failures_do_not(five):
    done, working, failed, waiting, failed_long_ago = five
    save_with(working, state=State.RUNNING)
    save_with(failed, state=State.ERROR)
    save_with(waiting, state=State.WAITING)
    save_with(failed_long_ago, state=State.ERROR, updated_at=now() - timedelta(days=4))
    with run_store.claim(working), run_store.claim(waiting):
        catalog = Catalog()
    assert order(catalog) == [waiting, failed, working, done, failed_long_ago]
    assert order(catalog, show="attention") == [waiting, failed]
    assert order(catalog, show="ERROR") == [failed, failed_long_ago]

    catalog.sweep()  # both supervisors have died
    assert order(catalog, show="attention") == [working, failed, waiting]
    with mock.patch.object(catalog_module, "now", lambda: now() + timedelta(days=3)):
        catalog.refresh()
    assert (order(catalog), catalog.tally()["attention"]) == (five, 0)


def test_a_run_is_listed_by_the_first_line_of_its_goal(five):
    save_with(five[0], goal="# Add refunds\n\nThey may be partial.")
    assert [row.goal for row in Catalog().find().rows if row.id == five[0]] == ["Add refunds"]


def test_a_request_looks_at_few_runs_and_the_sweep_at_the_rest(tmp_path):
    ids = write_runs(300, tmp_path)
    catalog = Catalog()
    save_with(ids[-1], state=State.ERROR, updated_at=now())
    with mock.patch("os.stat", wraps=catalog_module.os.stat) as stat:
        catalog.refresh()
    assert 100 <= stat.call_count < 110
    catalog.sweep()
    assert order(catalog)[0] == ids[-1]


def test_pruned_and_damaged_runs_leave_the_list_but_not_the_totals(five, caplog):
    catalog = Catalog()
    totals = catalog.totals()
    run_store.remove(run_store.load(five[0]))
    (run_store.folder(five[1]) / "plan.json").write_text("{")
    catalog.refresh()
    catalog.sweep()
    assert (order(catalog), catalog.totals()) == (five[2:], totals)
    assert caplog.text.count(f"Run {five[1]} is left out") == 1


def test_a_run_that_the_system_ended_needs_a_person_and_one_that_a_person_ended_does_not(five):
    for run_id, signal_number in zip(five, (2, 3, 15, 1), strict=False):
        save_with(run_id, state=State.STOPPED, exit_code=128 + signal_number)
    assert order(Catalog(), show="attention") == five[2:4]


def test_a_failure_needs_a_person_until_its_branch_is_landed_or_discarded(five):
    for run_id, status in zip(five, ("open", "landed", "discarded"), strict=False):
        branch = RunBranch("/tree", "hi-codex/1", "main", status)
        save_with(run_id, state=State.ERROR, worktree=branch, updated_at=now() - timedelta(days=9))
    assert order(Catalog(), show="attention") == five[:1]


def test_a_project_is_named_by_the_shortest_end_that_tells_it_apart():
    names, folders = ProjectNames(), ["/a/x/app", "/b/x/app", "/c/app", "/app", "/c/lib"]
    for folder in folders:
        names.count(folder, 1)
    assert list(map(names.of, folders)) == ["a/x/app", "b/x/app", "c/app", "/app", "lib"]
    names.count("/b/x/app", -1)
    assert names.of("/a/x/app") == "x/app"


def test_commands_are_paired_with_their_ends_and_a_new_log_starts_afresh(five):
    def log(*events):
        made = [
            Notification("1", kind, now().isoformat(), title, "", {}, data={"exitCode": code})
            for kind, title, code in events
        ]
        folder.append("events.jsonl", msgspec.json.Encoder().encode_lines(made))
        timeline.catch_up()
        return [(one.text, one.finished, one.exit_code) for _, one in timeline.commands(9).items]

    timeline = Timeline(folder := folder_of(five[0]))
    started, finished = "command.started", "command.finished"
    log((started, "serve", None), (started, "make", None), (finished, "refused", None))
    assert log((finished, "make", 2), ("check.finished", "serve", 0)) == [
        ("serve", True, 0),
        ("refused", True, None),
        ("make", True, 2),
        ("serve", False, None),
    ]
    log((finished, "grep absent file", 1))  # as an older release logged it
    assert [number for number, _ in timeline.commands(9, failed=True).items] == [1]
    assert (timeline.ran, timeline.failed) == ({"command": 4, "check": 1}, {"command": 1})
    folder.file("events.jsonl").write_text("")
    timeline.catch_up()
    assert timeline.commands(9) == ([], False)


@pytest.mark.parametrize(("other", "status"), [("a", "closed"), ("b", "ready")])
def test_a_runs_handoff_is_closed_once_a_person_closes_that_handoff(five, tmp_path, other, status):
    (saved := run_store.load(five[0])).handoff_path = "HANDOFF.md"
    run_store.save(saved)
    folder_of(five[0]).write("handoff.md", b"- Status: ready\n- Handoff: a\n")
    (tmp_path / "HANDOFF.md").write_text(f"- Status: closed\n- Handoff: {other}\n")
    assert read_handoff(five[0]) == f"- Status: {status}\n- Handoff: a\n"


def test_a_long_timeline_keeps_its_peak_and_its_relay(five):
    def event(kind, **data):
        return Notification("1", kind, now().isoformat(), "title", "", {}, data=data)

    events = [event("session.started")]
    events += [event("context.measured", tokens=tokens) for tokens in range(1, 3002)]
    events += [event("session.started")]
    events += [event("context.measured", tokens=tokens) for tokens in range(1, 1001)]
    folder = folder_of(five[0])
    folder.append("events.jsonl", msgspec.json.Encoder().encode_lines(events))
    timeline = Timeline(folder)
    timeline.catch_up()
    record = RunRecord(id=five[0], cwd="", context_window=4000, handoff_threshold=3000)
    chart = context_chart(timeline.readings, record)
    assert len(timeline.readings) <= 600
    assert (chart.peak, chart.threshold, chart.cuts) == (3001, 25, [(75, "fresh session")])


def test_an_ending_has_its_label_in_a_new_log_and_in_an_old_one(five):
    asked = {"question": {"text": "Which one?\nThere are two.", "options": []}}
    endings = [
        ("run.failed", "No turn is left.\nMore.", {"label": "Spent", "outcome": "spent"}),
        ("run.failed", "No credit.\nMore.", {}),
        ("run.stopped", "Whatever the notice says.", asked),
        ("run.completed", "The last reply.", {}),
    ]
    events = [
        Notification("1", kind, now().isoformat(), "A title: a goal", message, {}, data=data)
        for kind, message, data in endings
    ]
    timeline = Timeline(folder := folder_of(five[0]))
    folder.append("events.jsonl", msgspec.json.Encoder().encode_lines(events))
    timeline.catch_up()
    assert [(one.label, one.detail) for _, one in reversed(timeline.entries(4).items)] == [
        ("Spent", "No turn is left."),
        ("Failed", "No credit."),
        ("Needs input", "Which one? There are two."),
        ("Done", ""),
    ]


def test_the_band_leaves_out_the_time_between_an_end_and_a_resume():
    start = now()
    states = {0: State.RUNNING, 10: State.USAGE_LIMITED, 40: State.STOPPED, 900: State.RUNNING}
    changes = [(start + timedelta(seconds=at), state) for at, state in states.items()]
    record = RunRecord(id="", cwd="", updated_at=start + timedelta(seconds=910))
    band = state_band(changes, record)
    assert band.seconds == {State.RUNNING: 20, State.USAGE_LIMITED: 30}
    assert [(left, width) for _, left, width in band.spans] == [(0, 20), (20, 60), (80, 20)]
