"""What fits a batch whose tasks are held, and what is said of them."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from hi_codex.batch import opening
from hi_codex.batch.journal import Journal
from hi_codex.batch.outcomes import new_options
from hi_codex.codex.events import Question
from hi_codex.codex.faults import FaultClass
from hi_codex.config.load import load_settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.batch_job import BatchJob
from hi_codex.jobs.commands import OverBudgetError
from hi_codex.jobs.job import Job
from hi_codex.jobs.proposals import Proposal
from hi_codex.jobs.resuming import require_progress, set_budgets
from hi_codex.records.batch_record import BatchRecord, BatchState, TaskRecord, TaskState
from hi_codex.records.run_record import Doubt
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.store import batch_store, run_store
from hi_codex.status.batch_budget import larger_task_budget
from hi_codex.status.cautions import cautions_of
from hi_codex.status.status import status_of
from hi_codex.status.tasks import can_resume
from hi_codex.workspace.worktrees import Worktree
from tests.batch import night

ASKS = {"state": TaskState.NEEDS_INPUT, "question": Question("Why?")}
REFUSED = {"state": TaskState.FAILED, "fault": FaultClass.SAFETY}
DONE = {"state": TaskState.DONE}


def spent(**larger):
    return {"state": TaskState.SPENT, "larger_budget": larger}


def batch_of(*tasks, state=BatchState.HELD):
    listed = [TaskRecord(id=str(n), title="Task", **task) for n, task in enumerate(tasks, 1)]
    return BatchRecord(id="b", plan="p", cwd="/", branch="b", target="m", state=state, tasks=listed)


@pytest.mark.parametrize(
    ("batch", "expected"),
    [
        (batch_of(ASKS, REFUSED, spent(maxTurns=2), {}), False),
        (batch_of(ASKS, {"state": TaskState.FAILED}), True),
        (batch_of(ASKS, {}, state=BatchState.STOPPED), True),
        (batch_of({}, state=BatchState.SPENT), False),
        (batch_of(DONE, state=BatchState.STOPPED), False),
    ],
)
def test_a_resume_fits_only_if_it_would_set_a_task_going(batch, expected):
    assert can_resume(batch) is expected


def test_the_budget_that_is_suggested_for_each_task_suits_the_one_that_has_used_most():
    tasks = spent(maxTime="2h", maxTokens="90k"), spent(maxTime="45m", maxTokens="100k")
    others = DONE | {"larger_budget": {"maxTurns": 2}}, spent(maxTurns=4) | ASKS
    assert larger_task_budget(batch_of(*tasks, *others)) == {"maxTime": "2h", "maxTokens": "100k"}


def test_a_resume_needs_more_of_the_bound_that_is_spent():
    saved = SimpleNamespace(max_seconds=None, max_tokens=10, max_cost=None, options={})
    batch = batch_of(spent(maxTime="2h") | {"tokens": 4, "earlier_tokens": 6})
    with pytest.raises(HiCodexError, match=r"The batch needs .* such as 1k tokens"):
        require_progress(saved, batch, {})
    set_budgets(saved, {"maxTokens": "2k", "maxTime": "8h"}, {"maxTime": "3h"})
    assert (saved.max_tokens, saved.max_seconds) == (2000, 8 * 3600)
    assert saved.options == {"budget.maxTime": "3h"}
    with pytest.raises(HiCodexError, match=r"A task needs .* such as 2h"):
        require_progress(saved, batch, {"maxTurns": 9})
    require_progress(saved, batch, {"maxTime": "3h"})


def test_a_landing_names_the_doubts_and_the_gaps_of_the_tasks_that_would_land():
    doubted = {"doubts": 2, "first_doubts": ["A test was deleted."]}
    assert cautions_of(batch_of(DONE | doubted, DONE | {"exit_code": 5}, ASKS | doubted)) == [
        "Doubt about task 1: A test was deleted.",
        "Task 1 has 1 more doubt.",
        "Task 2 was accepted although its run had not finished.",
        "Only finished tasks land: 2 of 3 tasks done, 1 needs input.",
        "No check has verified the work.",
    ]


def test_a_batch_with_a_task_that_was_accepted_unfinished_is_not_verified():
    for exit_code, outcome in ((0, "verified"), (5, "finished")):
        batch = batch_of(DONE, DONE | {"exit_code": exit_code}, state=BatchState.DONE)
        batch.tree, batch.passed_trees = "tree", ["tree"]
        assert status_of(batch).outcome == outcome


def test_a_resume_does_not_take_back_the_larger_budget_that_a_task_was_given():
    own = {"budget.maxTurns": 10, "budget.maxTime": "2h", "budget.maxTokens": "900k"}
    given = {"budget.maxTurns": 2, "budget.maxTime": "45m", "budget.maxTokens": "1M", "until": "x"}
    assert new_options(given, own, []) == {"budget.maxTokens": "1M", "until": "x"}
    lowered = new_options(given, own, [("budget.maxTime", "2h")])  # which came from the batch
    assert lowered == {"budget.maxTime": "45m", "budget.maxTokens": "1M", "until": "x"}


@pytest.fixture
def stored(tmp_path):
    """A stored batch that is done, and has used all of its budget."""
    record, folder = batch_of(DONE | {"tokens": 10}, state=BatchState.DONE), str(tmp_path)
    record.id = "20260312-221504-3a7f100"
    tree = Worktree(
        project=folder, root=folder, git_dir="", prefix="", branch="b", base="", target="m"
    )
    places = dict.fromkeys(("origin", "directory", "workspace", "codex_home"), folder)
    plan = {"preamble": "", "texts": {}, "titles": {"1": ""}, "done_before": [], "plan_checks": []}
    saved = SavedBatch(id=record.id, branch=tree, max_tokens=10, **plan, **places)
    batch_store.create(saved, record)
    return saved


def journal_of(saved, folder):
    record = batch_store.saved_record(saved.id)
    opened = opening.OpenedBatch(saved, record, load_settings(folder), ExitStack())
    return Journal(opened, lambda *_: None)


def test_a_hand_back_waits_for_more_budget_and_asks_for_none_once_it_has_that(stored, tmp_path):
    for _ in range(2):
        with pytest.raises(OverBudgetError, match=f"--resume {stored.id} --max-tokens 1k"):
            BatchJob(stored.id).hand_back()
    waiting = batch_store.record(stored.id)
    assert (waiting.state, [task.id for task in waiting.tasks]) == ("spent", ["1", "hand-back"])
    journal_of(batch_store.load(stored.id), tmp_path).begin()
    killed = batch_store.record(stored.id)
    assert status_of(killed).next.text == f"hi-codex batch --resume {stored.id}"


def test_a_task_that_starts_again_keeps_nothing_of_what_its_dropped_run_found(stored, tmp_path):
    found = {"doubts": 1, "first_doubts": ["A"], "verdict": "partial", "remaining": ["B"]}
    [task] = batch_of(spent(maxTurns=4) | found | {"result": "C", "exit_code": 3}).tasks
    journal_of(stored, tmp_path).start(task, "new")
    assert task == TaskRecord(id="1", title="Task", state=TaskState.RUNNING, run="new")


def test_a_landing_names_a_task_that_was_accepted_while_the_batch_was_stopped(stored, monkeypatch):
    found = {"batch": stored.id, "doubts": [Doubt("skip", "A test is skipped.")]}
    run = night.run(**night.ASKS, **night.on_branch("landed"), **found)
    batch_store.save_task(stored.id, TaskRecord(id="2", title="Task", run=run.id, **ASKS))
    monkeypatch.setattr(run_store, "load", lambda _: SimpleNamespace(record=run))
    monkeypatch.setattr(run_store, "exists", lambda _: True)
    ready = Proposal(question="Merge?", explanation="", parts=[], apply=list, cautions=["Usual."])
    monkeypatch.setattr(Job, "plan_land", lambda *_: ready)
    assert BatchJob(stored.id).plan_land().cautions == [
        "Usual.",
        "Task 2 was accepted, so its work lands too.",
        "Task 2: Doubt: A test is skipped.",
        "Task 2: The run did not finish its work (needs input).",
    ]


def test_a_held_batch_whose_task_is_at_work_again_is_not_called_stopped():
    answered = {"state": TaskState.RUNNING}
    status = status_of(batch_of(DONE, answered, {}))
    assert (status.outcome, status.need) == (None, None)
    assert status_of(batch_of(answered, ASKS)).need == "question"
