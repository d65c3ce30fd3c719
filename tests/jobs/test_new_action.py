"""One row and one method give an action to the terminal, the API, the page and the Slack card."""

from hi_codex.clock import now
from hi_codex.records.run_record import State
from tests.control.slack_stand_in import APP_TOKEN, BOT_TOKEN, CHANNEL, OWNER, SlackStandIn, buttons
from tests.control.support import checked, eventually, made_up_runs, rewrite

# Python imports this as it starts, so every command of the stage has the action.
SITE_CUSTOMIZE = """
from hi_codex.jobs.job import Job
from hi_codex.jobs.proposals import ActionResult, Hint, Proposal
from hi_codex.status.actions import ACTIONS, Action


def plan_archive(job):
    def apply():
        with open("archive.txt", "a") as archive:
            print(job.id, file=archive)
        return ActionResult(["It is archived.", Hint("To go back", "hi-codex undo it", "undo")])

    return Proposal(question="Archive it?", explanation="This archives it.", parts=[], apply=apply)


Job.plan_archive = plan_archive
ACTIONS["archive"] = Action("Archive", "put the run away", "plan_archive", lambda record: True)
"""


def test_a_new_action_shows_in_every_front_end(staged, serve, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    with SlackStandIn() as slack:
        app = {"apiUrl": f"http://{slack.address}/api", "channel": CHANNEL, "allowedUsers": [OWNER]}
        stage = staged([], {"slack": app})
        stage.env["PYTHONPATH"] = str(tmp_path)
        stage.env["HI_CODEX_SLACK_BOT_TOKEN"] = BOT_TOKEN
        stage.env["HI_CODEX_SLACK_APP_TOKEN"] = APP_TOKEN
        server, [run_id] = serve(stage), made_up_runs(stage, 1)
        rewrite(stage, run_id, state=State.COMPLETE, updated_at=now())
        [card] = eventually(slack.cards)
    path = f"/runs/{run_id}/archive"
    links = {button["text"]["text"]: button.get("url") for button in buttons(card)}
    assert links["Archive…"] == server.url + path

    assert "archive" in stage.hi("--help").stdout
    assert "To go back: hi-codex undo it" in stage.hi("archive", run_id, "--yes").stderr

    detail = checked(server, "/api/runs/{id}", server.api.get(f"/api/runs/{run_id}"))
    assert "archive" in detail["job"]["actions"]
    plan = checked(server, "/api/runs/{id}/archive", server.api.get(f"/api{path}"))
    assert plan["lines"] == ["This archives it."]
    server.api.post(f"/api{path}", json={"plan": plan["id"]}).raise_for_status()

    assert f'href="{path}"' in server.api.get(f"/runs/{run_id}").text
    result = server.api.post(path, data={"plan": plan["id"]}).raise_for_status().text
    assert f'href="/runs/{run_id}/undo"' in result and "hi-codex undo it" not in result
    assert (stage.workspace / "archive.txt").read_text().split() == [run_id] * 3
