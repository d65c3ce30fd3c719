"""The list in real Chromium, with made-up records of the kinds that a long night leaves."""

import re
from datetime import timedelta

import msgspec
from playwright.sync_api import expect

from hi_codex.clock import now
from hi_codex.codex.events import FileChange, Question, Usage, UsageWindow
from hi_codex.control.documents import folder_of
from hi_codex.records.approvals import Approval
from hi_codex.records.batch_record import BatchState, TaskState
from hi_codex.records.pull_request import PullRequest, Repository
from hi_codex.records.run_record import Audit, Doubt, State
from hi_codex.records.spending import Spending
from hi_codex.records.store import batch_store, run_store
from hi_codex_notifiers import Notification
from tests.batch.night import ASKS, FAILS, batch, on_branch
from tests.control.readability import assert_readable
from tests.control.support import PHONE, at_home, made_up_runs, save_with

LONG_QUESTION = (
    "## What I found\n\n" + "- It reads every row first.\n\n" * 40 + "Stream __main__.py?"
)
REMEDY = "Add credit to the account."
TABLE = """\
| file | change | reason |
|---|---|---|
| `src/billing/invoices/rendering.py` | Reimplemented | Internationalization |

| test | result |
|---|---|
| unit | passed |
"""
USED = [(100, -60), (40, 3600)]  # percent, and seconds until the window resets
USAGE = Usage(1_000_000, 0)
PULL = PullRequest(
    repository=Repository("example.com", "acme/api"), number=7, url="", ci="failed", failed=["lint"]
)
RUNS = {
    "blocked": ASKS
    | {
        "question": Question("I fixed the typo."),
        "reason": "The sandbox stopped Codex.",
        "approvals": [Approval(id=1, command="uv lock", folder="/src")],
    },
    "wordy": ASKS | {"question": Question(LONG_QUESTION, ("Yes", "No"))},
    "refused": FAILS | {"reason": f"{'The provider said no. ' * 60}\n{REMEDY}"},
    "partial": {
        "state": State.ERROR,
        "exit_code": 3,
        "reason": "The goal is only partly met.",
        "audit": Audit("partial", "Wrote the client.", ["The server."]),
        "pull_request": PULL,
        "usage": USAGE,
        "spending": [Spending(model="own", usage=USAGE)],
        "prices": {"own": {"input": 2, "cachedInput": 1, "output": 9}},
    },
    "landed": on_branch("landed") | {"goal": "Round totals\n\nCustomers in Switzerland noticed."},
    "discarded": on_branch("discarded"),
    "undone": {"undone": True, "file_count": 0},
    "large": {
        "last_reply": TABLE,
        "files": [FileChange(f"file_{number}.py", "added") for number in range(30)],
        "file_count": 30,
        "doubts": [Doubt("tests_skipped", "A test is skipped.", "file_29.py")],
    },
    "waiting": {"state": State.USAGE_LIMITED, "active_seconds": 5},
}


def write_night(stage):
    ids = dict(zip(RUNS, made_up_runs(stage, len(RUNS)), strict=True))
    with at_home(stage):
        for name, fields in RUNS.items():
            save_with(ids[name], **{"state": State.COMPLETE, "reason": "", **fields})
        save_with(ids["waiting"], updated_at=now() - timedelta(hours=3))
        between = run_store.record(ids["landed"]).updated_at - timedelta(seconds=1)
        done = {"state": BatchState.DONE, "status": "landed", "updated_at": between}
        record = batch((TaskState.DONE, None), plan="/src/shop/refunds.md", **done)
        batch_store.folder(record.id).mkdir(parents=True)
        batch_store.save_record(record)
        batch_store.save_task(record.id, record.tasks[0])
    return ids | {"batch": record.id}


def log(run_id, *events):
    made = [
        Notification("1", kind, now().isoformat(), "", text, {}, data=data)
        for kind, text, data in events
    ]
    folder_of(run_id).append("events.jsonl", msgspec.json.Encoder().encode_lines(made))


def test_the_list_and_a_runs_page_hide_nothing_on_a_phone(staged, serve, page):
    ids = write_night(stage := staged([]))
    with at_home(stage), run_store.claim(ids["waiting"]):
        (server := serve(stage)).open(page)
        row = {name: page.locator(f"#run-{id}, #batch-{id}") for name, id in ids.items()}
        expect(row["waiting"].locator(".facts")).to_contain_text("· 3h")
        assert_readable(page)
    expect(row["blocked"].locator(".note")).to_have_text(
        "The sandbox stopped Codex. I fixed the typo. uv lock"
    )
    expect(row["wordy"].locator(".question")).to_have_text("Stream __main__.py?")
    assert row["wordy"].bounding_box()["height"] < PHONE["height"] / 2
    note = row["refused"].locator(".note > span")
    assert note.inner_text().endswith(REMEDY)
    assert note.evaluate("one => one.scrollHeight <= one.clientHeight")
    expect(row["partial"]).to_contain_text(re.compile(r"Left: The server\..*lint.*\$2\.00", re.S))
    expect(page.locator(".disposal")).to_have_text(["Landed", "Landed", "Discarded", "Undone"])

    def listed(query):
        page.goto(f"{server.url}/?{query}")
        links = page.locator("a.row").evaluate_all("all => all.map(one => one.href)")
        return [name for link in links for name, id in ids.items() if link.endswith(id)]

    searches = {"switzerland": ["landed"], "partial": ["partial"], "REFUNDS": ["batch"]}
    for words, names in (searches | {"done+landed": ["landed", "batch"]}).items():
        assert listed(f"q={words}") == names
    pages = [listed(f"show=COMPLETE&perPage=1&page={number}") for number in (1, 2)]
    assert pages == [["landed"], ["batch", "discarded"]]

    page.goto(f"{server.url}/runs/{ids['discarded']}/timeline")
    expect(page.locator("h1 .disposal")).to_have_text("Discarded")
    page.goto(f"{server.url}/runs/{ids['partial']}")
    expect(page.locator("#audit")).to_contain_text(re.compile("partly met.*client.*server", re.S))
    with at_home(stage):
        windows = [UsageWindow(used, 300, now().timestamp() + left) for used, left in USED]
        save_with(ids["large"], usage_windows=windows)
        summaries = [("summary.ready", f"Part {number}", {}) for number in range(11)]
        log(ids["large"], ("context.measured", "", {"tokens": 9}), *summaries)
    page.goto(f"{server.url}/runs/{ids['large']}")
    expect(page.locator("#files li").first).to_have_text(re.compile(r"file_29\.py\s*Doubt"))
    expect(page.locator("#windows li")).to_contain_text(["40% used"])
    expect(page.locator("#windows li")).to_have_count(1)
    expect(page.locator("#summary")).to_contain_text("1 earlier summary is in the Markdown")
    assert_readable(page)
