"""Commands that only a cell of JavaScript and its output tell of."""

import json

import pytest

from hi_codex.codex import events
from hi_codex.codex.cell_reading import COMPUTED_COMMAND, ONE_OF
from hi_codex.codex.rollout import RolloutReader
from hi_codex.masking.masker import Masker
from hi_codex.recap.facts import Gap, read_stretch
from tests.recap.records import append, call, command, event, meta, response

DENIED = "touch: cannot touch 'x': Read-only file system\n"
MAKE = 'await tools.exec_command({cmd: "make"})'


def result(code=None, output="", **fields):
    ended = {} if code is None else {"exit_code": code}
    return json.dumps({"chunk_id": "a1", **ended, **fields, "output": output})


def started(source, id="cell"):
    return response("custom_tool_call", name="exec", call_id=id, input=source)


def answered(*printed, status="completed", error="", id="cell"):
    parts = [f"Script {'failed' if error else status}\nWall time 0.1 seconds\nOutput:\n", *printed]
    parts += [f"Script error:\n{error}"] if error else []
    return response("custom_tool_call_output", call_id=id, output=[{"text": t} for t in parts])


def cell(source, *printed, **how):
    return started(source) + answered(*printed, **how)


@pytest.fixture
def legacy(tmp_path):
    return append(tmp_path / "rollout.jsonl", meta(history_mode="legacy"))


@pytest.fixture
def itemized(tmp_path):
    return append(tmp_path / "rollout.jsonl", meta(history_mode="paginated"))


def ran(path):
    found = (each for each in RolloutReader(path).read() if type(each) is events.CommandFinished)
    return [(done.command, done.exit_code, done.output) for done in found]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            r"""tools.exec_command({"workdir": "cmd: 'x'", "cmd": "echo \"a)\"\nls"})""",
            'echo "a)"\nls',
        ),
        (r"tools.exec_command({ cmd: 'echo \u505a \ud83d\ude00', tty: true })", "echo 做 😀"),
        ("const cmd = `make`; tools.exec_command({cmd, tty: true})", "make"),
        ('const script = "make"\ntools.shell_command({command: script})', "make"),
        ("tools.exec_command({cmd: `cat ${name}`})", "cat ${name}"),
        ('tools.exec_command({cmd: "cat " + name})', "cat …"),
        ("tools.exec_command(options)", COMPUTED_COMMAND),
        (f"// tools.exec_command({{}})\ntext('tools.exec_command({{}})'); {MAKE}", "make"),
    ],
)
def test_a_commands_text_is_read_however_the_cell_spells_it(legacy, source, text):
    assert ran(append(legacy, cell(source, result(2, "no rule")))) == [(text, 2, "no rule")]


def test_results_are_paired_with_calls_in_order_and_with_the_rounds_of_a_loop(legacy):
    both = f'text(await Promise.all([{MAKE}, tools.exec_command({{cmd: "ls"}})]))'
    append(legacy, cell(both, f"[{result(2)},{result(0, result(9))}]"))
    append(legacy, cell(f"for (const _ of [1, 2]) text({MAKE})", result(0), result(1)))
    append(legacy, cell(f"text(`exit=${{({MAKE}).exit_code}}`)", "exit=3"))
    assert [each[:2] for each in ran(legacy)] == [
        *[("make", 2), ("ls", 0)],
        *[("make", 0), ("make", 1)],
        ("make", 3),
    ]
    assert read_stretch(legacy, Masker()).facts.gaps == []


def test_what_a_cell_does_not_tell_is_unknown(legacy):
    append(legacy, cell(f"text(({MAKE}).output)", "exit 1 is only a line of the output"))
    append(legacy, cell(f"{MAKE}; text({MAKE})", result(1)))
    append(legacy, cell(f"for (const _ of all) {MAKE}"))
    append(legacy, cell(f"{MAKE} +", error="SyntaxError: Unexpected end of input"))
    append(legacy, started(MAKE), event("turn_aborted"))
    facts = read_stretch(legacy, Masker()).facts
    assert (facts.commands_run, facts.commands_failed, facts.commands_unknown) == (5, 1, 4)
    assert facts.gaps == [Gap("cell", "", 1)]


def text_result(code, output=""):
    return f"Exit code: {code}\nWall time: 0.1 seconds\nOutput:\n{output}"


def test_a_text_result_counts_whether_it_is_thrown_caught_quoted_or_cut(legacy):
    make = 'text(await tools.shell_command({command: "make"}))'
    append(legacy, cell(make, error=text_result(2, "no rule")))
    append(legacy, cell(f"try {{ {make} }} catch (e) {{ text(e) }}", f"Error: {text_result(3)}"))
    append(legacy, cell(make, json.dumps({"got": text_result(4, text_result(9))})))
    append(legacy, cell(make, result(5, "long")[:-3]))
    append(legacy, cell(make, error="`pwsh -Command make` rejected: blocked by policy"))
    assert [code for _, code, _ in ran(legacy)] == [2, 3, 4, 5, 1]
    assert ran(legacy)[0] == ("make", 2, "no rule")
    assert read_stretch(legacy, Masker()).facts.gaps == []


@pytest.mark.parametrize(
    ("shown", "form"),
    [
        ("`${cmd}: ${r.exit_code}`", "{0}: {1}"),
        (r"`[${r.exit_code}] ${cmd}\n${r.output}`", "[{1}] {0}\nexit 7"),
        ("JSON.stringify({cmd, code: r.exit_code})", '{{"cmd":"{0}","code":{1}}}'),
        (r'cmd + " exit " + r.exit_code + "\n" + r.output', "{0} exit {1}\nwords"),
        ("r.exit_code", "{1}"),
        ("r.output", ""),
    ],
)
def test_a_loop_counts_each_command_with_the_code_that_it_printed(legacy, shown, form):
    codes = {"true": 0, "exit 2": 2, "make": 1}
    body = f"const r = await tools.exec_command({{cmd}}); text({shown})"
    source = f"for (const cmd of {json.dumps(list(codes))}) {{ {body} }}"
    append(legacy, cell(source, *(form.format(*each) for each in codes.items())))
    assert [each[:2] for each in ran(legacy)] == [(c, codes[c] if form else None) for c in codes]
    assert read_stretch(legacy, Masker()).facts.gaps == []


def test_a_failure_among_commands_that_ran_together_counts_but_is_blamed_on_none(legacy):
    source = 'const all = [{command: "make"}, {command: "ls"}]\n'
    source += "text(await Promise.all(all.map(one => tools.shell_command(one))))"
    append(legacy, cell(source, error=text_result(2)))
    assert ran(legacy) == [(f"{ONE_OF}make &&\nls", code, "") for code in (2, None)]
    quiet = f'{MAKE}; await tools.shell_command({{command: "ls"}})'
    assert ran(append(legacy, cell(quiet, error=text_result(3))))[2:] == [
        (f"{ONE_OF}make &&\nls", 3, "")
    ]


def test_a_command_is_followed_through_polls_and_a_cell_through_waits(legacy):
    append(legacy, cell(f"text({MAKE})", result(output="a", session_id=7)))
    poll = "text(await tools.write_stdin({session_id: 7}))"
    append(legacy, cell(poll, result(output="b", session_id=7)))
    append(legacy, cell(poll, status="running with cell ID 3"))
    append(legacy, call("w", "wait", cell_id="3"), answered(result(4, "c"), id="w"))
    assert ran(legacy) == [("make", 4, "abc")]


def test_a_plan_in_a_cell_is_the_plan(legacy):
    steps = '{step: "a", status: "completed"}, {"status": "pending", "step": "b"}'
    append(legacy, cell(f"await tools.update_plan({{plan: [{steps}]}})"))
    plan = read_stretch(legacy, Masker()).facts.plan
    assert plan == [events.PlanStep("a", True), events.PlanStep("b", False)]


@pytest.mark.parametrize("record_first", [True, False])
@pytest.mark.parametrize("printed", [result(1, DENIED), DENIED])
def test_a_command_with_a_record_of_its_own_comes_once(itemized, record_first, printed):
    ending = [command("make", 1, DENIED), answered(printed)]
    append(itemized, started(MAKE), *(ending if record_first else reversed(ending)))
    assert ran(itemized) == [("make", 1, DENIED)]


def test_a_command_that_still_runs_is_left_to_its_record(itemized):
    append(itemized, cell(f"text(({MAKE}).output)", "exit 1"), cell("text(1)"), command("make"))
    assert ran(itemized) == [("make", 0, "")]


def test_real_codex_tells_of_what_its_sandbox_stopped_only_in_the_cell(staged, codex):
    escalated = {"cmd": "id", "sandbox_permissions": "require_escalated", "justification": "x"}
    script = [{"run": "touch a"}, {"call": "exec_command", "args": escalated}, {"run": "true"}]
    stage = staged([*script, {"say": "done"}], codex=codex, sandbox="read-only")
    assert stage.run("codex", "exec", "go", seconds=90).code == 0
    stopped, refused, worked = ran(stage.rollouts()[0])
    assert stopped[:2] == ("touch a", 1) and "Read-only file system" in stopped[2]
    assert refused[:2] == ("id", 1) and "approval" in refused[2]
    assert worked == ("true", 0, "")
