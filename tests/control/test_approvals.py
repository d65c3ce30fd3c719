"""Deciding on a request from the dashboard, the API and Slack, and never by a signed link."""

import json

import pytest
from playwright.sync_api import expect

from tests.control.slack_stand_in import STRANGER, click
from tests.control.support import PHONE, checked, eventually, links_of, reaches
from tests.control.test_slack import labels
from tests.projects.published import PROJECTS, set_up
from tests.run.test_approvals import COUNT, DONE, WAITS, escalate, runs
from tests.run.test_outages import DOWN

SECRET = "ghp_" + "aB3dE6gH9jK2" * 3


def test_the_api_and_slack_decide_and_a_signed_link_cannot(with_app, slack, serve):
    hidden = escalate(f"TOKEN={SECRET} true; {COUNT}")
    stage = with_app([escalate(COUNT), WAITS, hidden, WAITS, DONE])
    server = serve(stage)
    assert stage.hi("go").code == 5
    run = f"/api/runs/{stage.record()['id']}"
    link = links_of(stage, "run.stopped")["continue"]
    form = {"id": "1", "decision": "once"}
    assert server.stranger.post(link.replace("/continue/", "/decide/"), data=form).is_error
    assert server.stranger.post(f"{run.removeprefix('/api')}/decide", data=form).status_code == 401

    first = slack.card("Needs input")
    assert labels(first)[:3] == ["Run it once", "Allow network for this run", "Deny"]
    assert "Nothing was done" in slack.ask(click(first, "Run it once", user=STRANGER))["text"]
    assert runs(stage) == 0
    assert "has the decision" in slack.ask(click(first, "Run it once"))["text"]
    reaches(stage, "STOPPED", turns=2)
    assert "no longer open" in slack.ask(click(first, "Run it once"))["text"]
    eventually(lambda: "Part of the command is hidden" in json.dumps(slack.cards()))
    assert "Run it once" not in labels(slack.card("Needs input"))
    assert (runs(stage), SECRET in json.dumps([slack.cards(), stage.notices()])) == (1, False)

    asked = checked(server, "/api/runs/{id}/approval", server.api.get(f"{run}/approval"))
    assert SECRET in asked["command"]
    decided = server.api.post(f"{run}/decide", json={"id": asked["id"], "decision": "once"})
    checked(server, "/api/runs/{id}/decide", decided)
    by = [one["by"] for one in reaches(stage, "COMPLETE")["approvals"]]
    assert (runs(stage), "in Slack" in by[0], "API" in by[1]) == (2, True, True)
    assert 'hi_codex_cost_dollars_total{billing="api"} 0.0' in server.api.get("/metrics").text


@pytest.mark.timeout(900)
def test_one_command_is_a_good_night_on_a_published_project(staged, serve, page):
    project, outage = PROJECTS["uv"], [DOWN] * 8  # more than the retries of any other fault
    stage = staged(
        [*outage, escalate(f"{COUNT} '<b>\u202e'"), WAITS, {"run": project.correct}, DONE]
    )
    set_up(stage, project)
    assert stage.run("git", "clean", "-qfdx").code == 0  # as in a fresh clone
    stage.unset_sandbox()
    timers = stage.home / ".config/hi-codex/codex-agent.json"
    timers.parent.mkdir(parents=True)
    timers.write_text(json.dumps({"retry": {"minTimeoutMs": 1, "maxTimeoutMs": 1}}))
    assert stage.hi("init", "--yes", seconds=400).code == 0
    assert stage.hi("--detach", "Add a feature").code == 0
    assert stage.hi("wait", seconds=600).code == 5

    page.set_viewport_size(PHONE)
    serve(stage).open(page)
    page.get_by_role("link", name="Review the request for approval").click()
    expect(page.locator(".approval pre")).to_have_text(rf"{COUNT} '<b>\u202e'")
    page.get_by_role("button", name="Run it once").click()
    expect(page.locator("h1 .badge")).to_have_text("Done and verified")
    expect(page.locator("#cost dd")).to_contain_text("$0.0")
    assert runs(stage) == 1
