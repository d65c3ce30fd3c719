"""What people's own rollouts hold, beyond what a plain `codex exec` writes."""

import functools
import json

import anyio
import pytest

from benchmarks.agreement import differences
from benchmarks.plain_count import count
from benchmarks.rollouts import write_rollout
from hi_codex import lines
from hi_codex.codex import events
from hi_codex.codex.sessions import find_rollout, recent_rollouts
from hi_codex.handoff.evidence import read_evidence
from hi_codex.masking.masker import Masker
from hi_codex.recap.facts import Gap, UserChoice, read_stretch
from hi_codex.recap.narrative import Narrative
from hi_codex.recap.sessions import events_of
from hi_codex.recap.summary import summarize, summarize_new
from hi_codex.recap.summary_page import render
from tests.handoff.support import new_session
from tests.recap.app_server import app_server
from tests.recap.records import (
    SESSION,
    agent,
    append,
    call,
    command,
    event,
    meta,
    output,
    patched,
    record,
    response,
    tokens,
    user,
)

IDE = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## Open tabs:\n- a.py: a.py\n\n"


@pytest.fixture
def rollout(tmp_path):
    return append(tmp_path / "rollout.jsonl", meta())


def told(rollout):
    stretch = read_stretch(rollout, Masker())
    return anyio.run(functools.partial(summarize, stretch, mask=Masker(), side_call=None))


def turn(request, *work):
    return b"".join([event("task_started"), user(request), *work, event("task_complete")])


@pytest.mark.parametrize(
    "context",
    [
        f"{IDE}## My request for Codex:\n",
        f"{IDE}## My request for Codex:\n".replace("\n", "\r\n"),
        f"{IDE}## Active selection:\n## My request for Codex:\nx\n## My request for Codex:\n",
        "\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\n",
        '<in-app-browser-context source="ui">\n</in-app-browser-context>\n## My request:\n',
    ],
)
def test_an_editors_context_is_not_the_request_the_title_or_the_language(rollout, context):
    summary = told(append(rollout, user(f"{context}修复登录测试\n"), user(context)))
    assert (summary.facts.requests, summary.title) == (["修复登录测试"], "修复登录测试")
    assert "## 请求" in summary.markdown


def test_a_user_who_writes_that_heading_keeps_all_their_words(rollout):
    words = "Parse this:\n## My request for Codex:\nhello"
    assert told(append(rollout, user(words))).facts.requests == [words]


@pytest.mark.parametrize("marks_turns", [True, False])
def test_turns_that_were_rolled_back_leave_only_their_files_and_tokens(rollout, marks_turns):
    ask = turn if marks_turns else lambda request, *work: user(request) + b"".join(work)
    back = functools.partial(event, "thread_rolled_back")
    steering = [user("wrong too")] if marks_turns else []
    append(rollout, ask("keep", agent("kept")), ask("wrong a", patched("/project/a", "add")))
    append(rollout, ask("wrong b"), back(num_turns=1), back(num_turns=0))
    append(rollout, ask("wrong c", *steering, command("wrong", 1), tokens(9), agent("wrong")))
    stretch = read_stretch(append(rollout, back(num_turns=2)), Masker())

    facts = stretch.facts
    assert (facts.requests, facts.last_reply, facts.turns) == (["keep"], "kept", 1)
    assert (facts.commands_run, len(facts.files), facts.usage.total) == (0, 1, 9)
    assert "wrong" not in stretch.transcript + repr(list(events_of(rollout)))
    assert read_evidence(rollout, Masker()).requests == ["keep"]
    assert told(append(rollout, back(num_turns=5), ask("anew"))).facts.requests == ["anew"]


@pytest.mark.parametrize("opening", [event("task_started"), b""])
def test_the_tokens_of_a_first_turn_that_was_taken_back_still_count(rollout, opening):
    append(rollout, opening, user("wrong"), tokens(600), event("thread_rolled_back", num_turns=1))
    facts = told(append(rollout, opening, user("right"), tokens(900))).facts
    assert (facts.turns, facts.usage.total) == (1, 900)


@pytest.mark.parametrize("repeated", [tokens(900, 400), b""])
def test_a_review_adds_its_own_tokens_and_not_the_sessions_again(rollout, repeated):
    review = [tokens(30, 30), tokens(70, 40)]
    append(
        rollout,
        user("go"),
        tokens(500, 500),
        tokens(900, 400),
        *review,
        repeated,
        tokens(1350, 450),
    )
    assert told(rollout).facts.usage.total == count(rollout).tokens == 1420


def test_two_reviews_in_a_row_do_not_count_the_session_again(rollout):
    reviews = [tokens(30, 30), tokens(70, 40), tokens(35, 35), tokens(80, 45)]
    append(rollout, user("go"), tokens(900, 900), *reviews, tokens(1350, 450))
    assert told(rollout).facts.usage.total == 1350 + 70 + 80


def test_a_total_that_starts_again_on_a_resume_counts_whole_even_if_it_is_larger(rollout):
    append(rollout, user("go"), tokens(500, 500), user("go on"), tokens(520, 520))
    assert told(rollout).facts.usage.total == 1020


def test_a_windows_file_is_listed_once_however_its_path_is_spelled(tmp_path):
    paths = (r"C:\App\src\a.py", r"c:\app\SRC\a.py", r"\\?\C:\App\src\a.py", "src/a.py", r"D:\b")
    rollout = append(tmp_path / "r.jsonl", meta(cwd=r"c:\App"), *(patched(p, "add") for p in paths))
    assert [each.path for each in told(rollout).facts.files] == ["D:/b", "src/a.py"]


def test_a_patch_that_came_as_a_command_is_read_from_its_list_of_files(rollout):
    def patch(script, listed, warning="", **arguments):
        text = f"{warning}Success. Updated the following files:\n{listed}\n"
        asked = call("p", "exec_command", cmd=f"{script} <<E\n*** Begin Patch", **arguments)
        append(rollout, asked, output("p", "Exit code: 0", text))

    patch("apply_patch", "A a\nM A", "bash: line 2: warning: here-document ends early\n")
    patch("cd 'my src' && apply_patch", "A b\nD b", workdir="/project/web")
    patch("mkdir new; apply_patch", "A new/c")
    facts = told(rollout).facts
    files = {"A": "changed", "a": "added", "new/c": "added", "web/my src/b": "changed"}
    assert {each.path: each.kind for each in facts.files} == files
    assert (facts.commands_run, facts.commands_failed) == (1, 0)


def test_a_command_that_outlasts_its_turn_counts_once(rollout):
    running = output("1", "Process running with session ID 7")
    append(rollout, turn("serve", call("1", "exec_command", cmd="serve"), running))
    facts = told(append(rollout, turn("stop", command("serve", 2, "", "1", process_id="7")))).facts
    assert (facts.commands_run, facts.commands_failed, facts.commands_unknown) == (1, 1, 0)
    assert facts.commands[0].runs == 1


def test_a_call_whose_id_is_used_again_is_another_command(rollout):
    append(rollout, turn("serve", call("1", "exec_command", cmd="serve")))
    again = call("1", "exec_command", cmd="make"), output("1", "Process exited with code 0")
    assert told(append(rollout, turn("build", *again))).facts.commands_run == 2


def test_a_search_that_quotes_a_patchs_list_changes_no_file(rollout):
    quoted = "Success. Updated the following files:\nM a.py\n"
    search = call("1", "exec_command", cmd="rg -I -A1 Success apply_patch.log")
    append(rollout, turn("look", search, output("1", "Process exited with code 0", quoted)))
    assert not told(rollout).facts.files


def test_real_codex_takes_back_turns_and_the_rest_is_told_once(inside, codex):
    stage = inside(codex=codex)
    stage.run("codex", "exec", "first", seconds=90)
    [original] = stage.rollouts()
    session = original.stem[-36:]

    def new():
        options = {"mask": Masker(), "side_call": None, "deliver": lambda summary: None}
        return anyio.run(functools.partial(summarize_new, find_rollout(session), **options))

    def resume(message):
        assert stage.run("codex", "exec", "resume", session, message, seconds=90).code == 0

    def take_back():
        records = [json.loads(line)["payload"] for line in find_rollout(session).open()]
        with app_server(stage) as ask:
            ask("thread/resume", threadId=session)
            if records[0].get("history_mode") == "paginated":
                last = [each for each in records if each.get("type") == "task_started"][-1]
                ask("thread/revert", threadId=session, beforeTurnId=last["turn_id"])
            else:
                ask("thread/rollback", threadId=session, numTurns=1)

    resume("wrong")
    assert new().facts.requests == ["first", "wrong"]
    take_back()
    resume("second")
    resume("wrong again")
    take_back()
    resume("third")

    latest = find_rollout(session)
    facts = told(latest).facts
    assert (facts.requests, facts.gaps) == (["first", "second", "third"], [])
    assert new().facts.requests == ["second", "third"]
    assert list(recent_rollouts(stage.workspace)) == [latest]
    if latest != original:
        original.unlink()
        assert told(latest).facts.gaps == [Gap("missing", "", 1)]


def test_in_plan_mode_the_plan_is_the_reply_and_the_choices_are_decisions(rollout):
    questions = [{"id": "db", "question": "Which store?"}, {"id": "ui", "question": "Which UI?"}]
    answers = json.dumps({"answers": {"ui": {"answers": []}, "db": {"answers": ["SQLite"]}}})
    work = [
        call("q", "request_user_input", questions=questions),
        response("function_call_output", call_id="q", output=answers),
        event("item_completed", item={"type": "Plan", "text": "1. Add a table."}),
        agent("Here is the plan."),
    ]
    summary = told(append(rollout, turn("plan a cache", *work)))
    assert summary.facts.last_reply == "1. Add a table."
    assert summary.facts.choices == [UserChoice("Which store?", "SQLite")]
    assert "## Key decisions\n\n- Which store? → SQLite\n" in summary.markdown
    assert told(append(rollout, turn("do it", agent("Done.")))).facts.last_reply == "Done."


@pytest.mark.parametrize(
    ("script", "code", "text", "failed"),
    [
        ("rg -n 'a|b; c' src", 1, "", False),
        ("cd src && git grep -c x", 1, "", False),
        ("ls | /usr/bin/grep -c x", 1, "0\n", False),
        ("cat a.py && LC_ALL=C grep x b.py", 1, "import os\n", False),
        ("make; which gcc", 1, "built\n", False),
        ("rg x a.py && sed -n 1,9p a.py", 1, "", False),
        ("rg x", 1, "/home/a/.profile: line 6: compdef: command not found\n", False),
        ("cat a.yml; rg x", 1, "hash: abc\nfind: all\n", False),
        ("for f in a b; do rg x $f | head; done", 1, "", False),
        ("rg x src | Select-Object -First 9", 1, "", False),
        ("Get-Command lua -ErrorAction SilentlyContinue | Format-Table", 1, "", False),
        ("rg x gone src", 1, "rg: gone: introuvable (os error 2)\n" + "src/a:1:x\n" * 999, True),
        ("git ls-remote | rg x", 1, "fatal: no origin\n\nPlease\nlook\nagain.\n", True),
        ("rg x [id]", 1, "zsh:1: no matches found: [id]\n", True),
        ('rg "x', 1, "Chaîne ouverte\r\n    + FullyQualifiedErrorId : Terminator\r\n \r\n", True),
        ("make | Select-Object -First 9", 1, "", True),
        ("rg '(' src", 2, "regex parse error", True),
        ("cd gone && rg x", 1, "bash: line 1: cd: gone: No such file or directory\n", True),
        ("rg x", 1, "bwrap: Failed to make / slave: Permission denied\n", True),
        ("pytest && grep ok log", 1, "1 failed\n", True),
        ("grep x a | python check.py", 1, "", True),
        ("python - <<'E'\nraise SystemExit(1)\ngrep\nE", 1, "", True),
    ],
)
def test_a_search_that_found_nothing_has_not_failed(rollout, script, code, text, failed):
    summary = told(append(rollout, command(script, code, text)))
    assert summary.facts.commands_failed == summary.facts.commands[0].failures == failed
    assert ("found nothing" in summary.markdown) != failed


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("Command: cat <<E\n" + "Output:\n" * 9 + "E\nChunk ID: 1\nExit code: 3\nOutput:\n", 3),
        ("exec_command failed: SandboxDenied { output: { exit_code: 7 } }", 7),
        ("failed in sandbox MacosSeatbelt with execution error: exit code: 2, stdout: ", 2),
        ("Total output lines: 346\n\nfailed in sandbox: 2 tests failed", 1),
        ("execution error: Io(Os { code: 20 })", 1),
        ("Wall time: 6.4 seconds\naborted by user", None),
    ],
)
def test_each_way_in_which_codex_answers_a_command_gives_its_exit_code(rollout, answer, code):
    append(rollout, call("1", "exec_command", cmd="make"))
    append(rollout, response("function_call_output", call_id="1", output=answer))
    assert told(rollout).facts.commands[0].exit_code == code


def test_our_trigger_words_are_no_requests_and_their_answers_are_no_reply(rollout):
    append(rollout, turn("continue from handoff", agent("Fixed.")), turn("总结", agent("报告")))
    append(rollout, turn("summarize stats", agent("2 runs")), turn("Hand off.", agent("Saved.")))
    facts = told(rollout).facts
    assert (facts.requests, facts.last_reply, facts.turns) == ([], "Fixed.", 1)
    assert told(append(rollout, user("summarize the log"))).title == "summarize the log"


def test_a_recap_that_may_be_missing_work_says_so(rollout):
    append(rollout, user("go"), response("reasoning"), record("world_state", type="any"), b"\r\n")
    assert "may be missing" not in told(rollout).markdown
    append(rollout, event("item_completed", item={"type": "Teleport"}) * 2, record("novel"))
    append(rollout, command("make")[:-9] + b"\n", b"x" * (lines.MAX_LINE_BYTES + 1) + b"\n")
    summary = told(rollout)
    assert summary.facts.gaps == [
        Gap("unknown", "Teleport", 2),
        Gap("unknown", "novel", 1),
        Gap("damaged", "", 2),
    ]
    assert "may be missing" in summary.markdown and "(2): `Teleport`" in summary.markdown


def test_a_session_that_an_early_codex_resumed_by_copying_it_is_read_whole(rollout):
    injected = event("user_message", message="<environment_context>", kind="environment_context")
    append(rollout, meta("0" + SESSION[:-1]), injected, user("first"), user("second"))
    assert told(rollout).facts.requests == ["first", "second"]


def test_a_subagent_is_seen_in_a_rollout_without_items(rollout):
    append(rollout, event("sub_agent_activity", agent_thread_id="child", kind="started"))
    assert list(events_of(rollout))[1:] == [events.SubagentSeen("child", "started")]


@pytest.mark.parametrize(
    ("title", "named", "heading"),
    [
        ("Fix the 登录 page", "", "Commands"),
        ("修复登录页", "", "命令"),
        ("ログイン画面を直した", "not a code", "コマンド"),
        ("로그인 수정", "", "명령"),
        ("Se arregló el acceso", "es", "Comandos"),
        ("Anmeldung repariert", "de-DE", "Befehle"),
        ("Kirjautuminen korjattu", "fi", "Commands"),
    ],
)
def test_the_headings_are_in_the_language_of_the_text(rollout, title, named, heading):
    facts = told(append(rollout, command("make"))).facts
    page = render(title, facts, Narrative(title, language=named), [], "", partial=False)
    assert f"\n## {heading}\n" in page


def test_the_independent_count_agrees_on_a_long_rollout_and_can_disagree(rollout):
    write_rollout(rollout, 2**19, old_dialect=True)
    append(rollout, event("turn_aborted"))
    facts = read_stretch(rollout, Masker()).facts
    counted = count(rollout)
    assert counted.failures and differences(facts, counted) == []
    assert differences(facts, counted._replace(commands=0)) == ["commands"]


def test_a_handoff_and_a_report_also_give_the_choices_and_say_what_may_be_missing(staged):
    stage = staged([{"say": "done"}], {"summary": {"mode": "facts"}})
    asked = call("q", "request_user_input", questions=[{"id": "db", "question": "Which store?"}])
    answers = json.dumps({"answers": {"db": {"answers": ["SQLite"]}}})
    chosen = response("function_call_output", call_id="q", output=answers)
    work = turn("plan a cache", asked, chosen, record("novel"))
    new_session(stage.workspace, work, home=stage.home)
    assert stage.hi("handoff", "write").code == 0
    handoff = (stage.workspace / "docs/CODEX_HANDOFF.md").read_text()
    for page in (handoff, stage.hi("summarize", "--no-model").stdout):
        assert "Which store? → SQLite" in page and "may be missing" in page
