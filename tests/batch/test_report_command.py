"""The commands that the report prints are typed as they stand, on real Codex."""

import json
import shlex
import signal

from tests.rig.stage import said, tool_outputs, wait_for

ASK = {"say": "NEEDS INPUT: Which database should I use, Postgres or SQLite?"}


def report(stage, *words):
    return json.loads(stage.hi("report", "--json", *words).stdout)


def obey(stage, entry, *more):
    result = stage.run(*shlex.split(entry["command"]), *more, seconds=90)
    assert result.code == 0, result.stderr


def test_each_command_deals_with_the_run_that_it_is_printed_for(staged):
    night = True

    def model(request):
        at_night = {
            "ask me": ASK,
            "fail now": {"fail": "insufficient_quota"},
            "spend it": {"run": "true", "tokens": 5000},
            "get killed": {"run": "touch killed; sleep 600"},
            "get ended": {"run": "touch ended; sleep 600"},
        }
        return at_night[said(request)[0]] if night else {"say": "Done."}

    stage = staged(model)
    assert stage.hi("ask me").code == 5
    assert stage.hi("fail now").code == 1
    assert stage.hi("spend it", "--max-tokens", "4k").code == 3
    for name, number in {"killed": signal.SIGKILL, "ended": signal.SIGTERM}.items():
        process = stage.start("hi-codex", f"get {name}")
        stage.await_file(name)
        process.send_signal(number)
        stage.finish(process)
    assert wait_for(lambda: not stage.processes("sleep"), 30)

    needs = report(stage)["needsYou"]
    assert {need["title"]: need["cause"] for need in needs} == {
        "ask me": "question",
        "fail now": "failed",
        "get ended": "interrupted",
        "get killed": "interrupted",
        "spend it": "spent",
    }
    sent = stage.hi("report", "--send", "--since", "1s")
    [notice] = [one for one in stage.notices() if one["type"] == "report.ready"]
    assert sent.code == 0 and "Postgres or SQLite" in sent.stdout
    assert f"`{needs[0]['command']}`" in notice["message"]
    assert notice["data"]["report"]["needsYou"][0] == needs[0]

    night = False
    for need in needs:
        obey(stage, need)
        assert stage.hi("wait", need["run"]).code == 0
    after = report(stage)
    assert (after["needsYou"], len(after["finished"])) == ([], 5)
    obey(stage, next(one for one in after["finished"] if one["title"] == "get killed"))


def test_the_commands_take_a_batch_past_a_question_and_its_budget_to_its_landing(staged):
    def model(request):
        if "[ ] ask" in said(request)[0] and len(said(request)) == 1:
            return ASK
        name = "asked" if "[ ] ask" in said(request)[0] else "other"
        work = {"run": f"touch {name}", "tokens": 50_000 if name == "asked" else 100}
        return {"say": "Done."} if tool_outputs(request) else work

    stage = staged(model)
    (plan := stage.root / "plan.md").write_text("- [ ] ask\n- [ ] other (depends on 1)\n")
    stage.hi("batch", str(plan), "--max-tokens", "45k")
    [question] = report(stage)["needsYou"]
    assert (question["cause"], question["task"], question["holdsUp"]) == ("question", "1", 1)
    obey(stage, question)
    assert stage.hi("wait", question["batch"]).code == 3
    [spent] = report(stage)["needsYou"]
    assert spent["cause"] == "spent"
    obey(stage, spent)
    found = report(stage)
    [ready] = found["readyToLand"]
    assert (found["needsYou"], ready["files"], ready["complete"]) == ([], 2, True)
    obey(stage, ready, "--yes")  # a terminal would ask
    assert (stage.workspace / "asked").exists() and (stage.workspace / "other").exists()
    assert report(stage)["readyToLand"] == []


def test_a_report_that_reaches_nobody_or_has_a_bad_period_fails(staged):
    stage = staged([])
    stage.receiver.answer = lambda path: 403
    refused = stage.hi("report", "--send")
    assert refused.code == 1 and "not sent to webhook" in refused.stderr
    assert refused.stdout == "Nothing needs you.\nNo run was active in the last 12h.\n"
    del stage.env["CODEX_WEBHOOK_URL"]
    unsent = stage.hi("report", "--send")
    assert unsent.code == 1 and "No channel reaches you" in unsent.stderr
    assert stage.hi("report", "--since", "yesterday").code == 2
