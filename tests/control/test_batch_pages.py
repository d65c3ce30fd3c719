"""A batch with every kind of held task, taken to its end from its pages in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.batch.backlog import DONE, files_on, name_of, shown, write_own_file, write_plan
from tests.control.readability import assert_readable
from tests.control.support import PHONE, checked
from tests.rig.stage import said, tool_outputs
from tests.workspace.support import sh

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.no_webhook]

PLAN = """\
- [ ] Write parser, which reads <i>dates</i> in any time zone and keeps the offset of each row
- [ ] Write backups for the importer's `staging` tables, and prune them every night
- [ ] Write chart of the skipped rows for the weekly report
- [ ] Write docs for the importer, with an example for each of the three file formats
- [ ] Write deploy script, and install the importer's service on this machine
- [ ] Write index on `imports.created_at`
- [ ] Write alerts for an import that has not run for a day (depends on 5)
"""
QUESTION = "NEEDS INPUT: How many days of backups should be kept?\n- 7 days\n- 30 days"
REFUSAL = {"http": 400, "body": {"error": {"message": "The upload is an invalid image."}}}
ESCALATION = {"cmd": "touch ~/importer.service", "sandbox_permissions": "require_escalated"}
MET = {"verdict": "met", "done": "Added the module, with tests of the main cases."}
LEFT = {"verdict": "partial", "done": "Covered CSV.", "remaining": ["XLSX has no example."]}


def play(stage):
    refusals = [REFUSAL]

    def script(request):
        stage.verdicts[:] = [MET]
        if said(request)[0].startswith("Merge master"):
            return DONE if tool_outputs(request) else {"run": "echo both > parser.txt"}
        step = write_own_file(request)
        match name_of(request):
            case "backups" if step == DONE and len(said(request)) == 1:
                return {"say": QUESTION}
            case "chart" if refusals:
                return refusals.pop()
            case "docs":
                stage.verdicts[:] = [LEFT]
            case "deploy" if step != DONE:
                return {"call": "exec_command", "args": ESCALATION}
            case "deploy":
                return {"say": "NEEDS INPUT: May I install the service?"}
            case "index" if step == DONE:
                return step | {"tokens": 100_000}
        return step

    stage.script = script


def looks_right(page):
    """No command for a shell is shown, apart from the line that every job's page has."""
    assert_readable(page)
    text = page.locator("main").inner_text()
    assert len(re.findall(r"hi-codex [a-z-]", text)) == page.locator("#next").count(), text


def confirm(page, label):
    looks_right(page)
    page.get_by_role("button", name=label).click()
    looks_right(page)


@pytest.mark.timeout(600)
def test_no_page_of_a_batch_is_a_dead_end(staged, serve, page):
    stage = staged([])
    play(stage)
    write_plan(stage, PLAN)
    stage.hi("batch", "plan.md", "--max-tokens", "90k", "--max-turns", "2", seconds=240)
    server, batch = serve(stage), shown(stage)
    path = f"/batches/{batch['id']}"
    detail = checked(server, "/api/batches/{id}", server.api.get(f"/api{path}"))
    assert (detail["job"]["outcome"], detail["waitsFor"]) == ("spent", {"7": ["5"]})

    page.set_viewport_size(PHONE)
    server.open(page, path)
    task, progress = (lambda id: page.locator(f"#task-{id}")), page.locator("#progress")
    expect(task(1)).to_contain_text(re.compile(r"<i>.*goal is met\. Added the module.*\$0\.", re.S))
    expect(task(3).locator(".reason")).to_contain_text(re.compile(r"^The upload is an invalid"))
    expect(task(4)).to_contain_text(re.compile(r"partly met.*XLSX has no example", re.S))
    expect(task(5)).to_contain_text("touch ~/importer.service")
    expect(task(7).locator(".note")).to_have_text("Waits for 5.")
    expect(page.get_by_label("Turns for each task")).to_have_value("4")
    looks_right(page)

    # The batch has no supervisor, so only the task's run knows of the answer.
    task(2).get_by_role("button", name="30 days").click()
    expect(task(2)).to_contain_text("It has finished, and is merged on a resume.")
    assert "backups should" not in stage.hi("show", batch["id"]).stdout
    for number, label in ((4, "Accept"), (3, "Restart")):
        task(number).get_by_role("link", name=label).click()
        confirm(page, label)
        expect(page.locator("#result")).to_contain_text("goes on when you resume it")
        page.get_by_role("link", name="Open the batch").click()

    for typed, answer in (("lots", "must be a count"), ("20,000", "above what it has used")):
        page.get_by_label("Tokens for the batch").fill(typed)
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#outcome")).to_contain_text(answer)
    page.get_by_label("Tokens for the batch").fill("900,000")
    page.get_by_role("button", name="Resume").click()
    assert server.api.post(f"/api{path}/resume", json={"budget": {"maxTime": 1}}).status_code == 400
    expect(progress).to_have_text("5 of 7 tasks done")
    expect(page.locator("h1 .badge")).to_have_text("Needs input")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)  # it would do nothing
    assert "needs a message" in server.api.post(f"/api{path}/resume").json()["error"]
    looks_right(page)

    # A held batch goes on by itself, and what the dropped run has used still counts.
    asking = batch["tasks"][4]
    assert stage.hi("restart-task", asking["run"], "--yes").code == 0
    assert stage.hi("wait", batch["id"]).code == 5
    again = shown(stage)["tasks"][4]
    assert again["run"] != asking["run"] and again["earlierTokens"] == asking["tokens"] > 0

    page.goto(f"{server.url}/runs/{batch['tasks'][0]['run']}/undo")
    expect(page.locator("#plan").get_by_role("link", name="Changes")).to_be_visible()
    looks_right(page)

    sh(
        stage.workspace,
        f"export HOME={stage.home}; echo 1 > parser.txt; git add -A; git commit -m 1",
    )
    page.goto(f"{server.url}{path}/land")
    looks_right(page)
    page.get_by_role("link", name="Hand back").click()
    confirm(page, "Hand back")
    page.get_by_role("link", name="Open the batch").click()
    expect(progress).to_have_text("6 of 8 tasks done")
    page.get_by_role("link", name="Land").click()
    expect(page.locator("#cautions")).to_contain_text("Task 4 was accepted with work left: XLSX")
    confirm(page, "Land")
    names = {"parser", "backups", "chart", "docs", "index"}
    assert files_on(stage, "HEAD") == {f"{name}.txt" for name in names}
    assert (stage.workspace / "parser.txt").read_text() == "both\n"

    page.get_by_role("link", name="Discard").click()
    expect(page.locator("#plan")).to_contain_text("2 unfinished tasks end for good")
    confirm(page, "Discard")
    page.goto(server.url + path)
    expect(task(5)).to_contain_text("not finished when the batch was discarded")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    looks_right(page)
    assert {server.api.post(f"/api{path}/{verb}").status_code for verb in ("stop", "resume")} == {
        409
    }
    assert "hi-codex/" not in stage.run("git", "branch").stdout
