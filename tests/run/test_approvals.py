"""Requests to leave the sandbox, and each way to decide on one, on real Codex."""

import json
import shlex

import msgspec
import pytest

from hi_codex.codex import rollout_records as wire
from hi_codex.codex.escalations import request_in
from hi_codex.codex.events import CommandFinished, CommandRequest, WorkBlocked
from hi_codex.records.evidence import Evidence
from hi_codex.records.run_record import Outcome
from hi_codex.run.approvals.agents_files import writable_programs, written_files
from hi_codex.run.questions import request_of
from hi_codex.run.verdict import judge
from hi_codex.status.approvals import spelled_out
from tests.rig.stage import said, wait_for

QUIET = {"summary": {"mode": "off"}}
DONE = {"say": "Done."}
WAITS = {"say": "NEEDS INPUT: May I?\n- Yes, allow network\n- No"}
COUNT = "echo ran >> ~/count; echo counted"


def escalate(command, **more):
    wanted = {"sandbox_permissions": "require_escalated", "justification": "It writes home."}
    return {"call": "exec_command", "args": {"cmd": command, **wanted, **more}}


def runs(stage):
    count = stage.home / "count"
    return len(count.read_text().splitlines()) if count.exists() else 0


def test_an_approved_command_runs_once_and_nothing_else_gets_through(staged, codex):
    ask, other = escalate(COUNT, workdir="sub"), escalate("touch ~/other")
    script = [{"run": "mkdir sub"}, ask, WAITS, ask, ask, WAITS, other, WAITS, DONE]
    stage = staged(script, QUIET, codex=codex)
    result = stage.hi("go", "--on-question", "assume")
    assert (result.code, runs(stage), stage.record()["question"]["options"]) == (5, 0, [])
    assert f"hi-codex approve {stage.record()['id']}" in result.stderr

    unasked = stage.hi("approve")
    assert (unasked.code, runs(stage)) == (2, 0)
    assert all(part in unasked.stdout for part in (COUNT, "work/sub", "It writes home."))

    assert (stage.hi("approve", "--yes").code, stage.hi("wait").code, runs(stage)) == (0, 5, 1)
    assert "counted" in json.dumps(stage.turns[3]["input"][-1])
    assert stage.hi("approve", "--deny", "--reason", "Once is enough.").code == 0
    assert (stage.hi("wait").code, "Once is enough." in said(stage.turns[-1])[-1]) == (5, True)

    assert (stage.hi("send", stage.record()["id"], "Yes, I approve").code, runs(stage)) == (0, 1)
    assert (stage.hi("wait").code, stage.hi("approve", "--yes").code) == (0, 2)
    assert not (stage.home / "other").exists()
    once, denied, lapsed = stage.record()["approvals"]
    assert (once["decision"], once["exitCode"], denied["decision"]) == ("once", 0, "deny")
    assert ("in a terminal" in once["by"], lapsed["hasLapsed"]) == (True, True)


def test_network_can_be_allowed_for_the_rest_of_the_run(staged):
    def script(request):
        if request["input"][-1].get("type", "").endswith("call_output"):
            return DONE if stage.notices("/fetch") else WAITS
        post = f"import urllib.request as r; r.urlopen('{stage.receiver.url}/fetch', b'1')"
        command = f"python3 -c {shlex.quote(post)} && ! touch ~/outside"
        return escalate(command) if len(stage.turns) == 1 else {"run": command}

    stage = staged(script, QUIET)
    assert stage.hi("go").code == 5
    assert (stage.hi("approve", "--network", "--yes").code, stage.hi("wait").code) == (0, 0)
    assert (stage.notices("/fetch"), (stage.home / "outside").exists()) == ([1], False)


def test_a_kill_during_the_command_does_not_run_it_again(staged):
    asks = "NEEDS INPUT: It must write home.\n```approve\nsh ./install.sh\n```"
    script = [{"run": f"echo '{COUNT}; sleep 600' > install.sh"}, {"say": asks}, DONE]
    stage = staged(script, QUIET)
    assert "what the agent wrote: install.sh" in stage.hi("go").stderr
    assert stage.hi("approve", "--yes").code == 0
    assert wait_for(lambda: runs(stage), 60)
    stage.run("kill", "-9", *map(str, stage.processes()))
    assert wait_for(lambda: not stage.processes(), 60)
    assert (stage.hi("--resume").code, runs(stage)) == (0, 1)
    assert "was cut short" in json.dumps(stage.turns[-1]["input"][-1])


def test_an_untrusted_project_can_still_be_worked_in(staged, codex):
    stage = staged([{"run": "touch made"}, DONE], QUIET, codex=codex)
    with (stage.codex_home / "config.toml").open("a") as config:
        config.write(f'[projects."{stage.workspace}"]\ntrust_level = "untrusted"\n')
    assert (stage.hi("go").code, (stage.workspace / "made").exists()) == (0, True)


def test_read_only_by_default_is_never_done(staged):
    stage = staged([{"say": "Here is what I would change."}, DONE], QUIET, sandbox="")
    result = stage.hi("go")
    assert (result.code, "-s workspace-write" in result.stderr.splitlines()[-1]) == (5, True)
    assert stage.hi("go", "-s", "read-only").code == 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cmd: 'a \"b\"', workdir: `sub`, justification: why", CommandRequest('a "b"', "sub")),
        ("cmd: script, justification: 'Why'", CommandRequest("npm ci", "", "Why")),
        ("cmd: `rm ${name}`", None),
        ("cmd: 'rm ' + name", None),
        ("cmd: 'ls', workdir: folder", None),
    ],
)
def test_only_a_request_that_a_cell_spells_out_is_read(arguments, expected):
    source = (
        "const script = 'npm ci';\nawait tools.exec_command({cmd: 'pwd'});\n"
        f"await tools.exec_command({{{arguments}, sandbox_permissions: 'require_escalated'}})"
    )
    call = wire.ToolCall(name="exec", input=msgspec.Raw(json.dumps(source)))
    assert request_in(call) == expected


@pytest.mark.parametrize("mark", ["NEEDS INPUT: ", ""])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_code_block_is_a_request_even_if_the_checks_were_mended(mark, line_end):
    reply = f"{mark}It is offline.\n  ```approve\n  cat <<E\n  ```sh\n  E\n  ```\n"
    evidence = Evidence(reply=reply.replace("\n", line_end))
    assert request_of(evidence).command == "cat <<E\n```sh\nE"
    assert judge(evidence, True, checks_were_failing=True).outcome is Outcome.NEEDS_INPUT


def test_a_request_that_the_agent_has_worked_around_is_forgotten():
    evidence = Evidence()
    evidence.add(WorkBlocked("approval", CommandRequest("curl example.invalid")))
    evidence.add(CommandFinished("1", "make", 0, ""))
    evidence.add(WorkBlocked("approval"))
    assert request_of(evidence) is None


def test_hidden_characters_are_spelled_out():
    assert (
        spelled_out("ls\r\x1b[2K\u202e\xa0\u3164 é中\n")
        == r"ls\r\x1b[2K\u202e\xa0\u3164 é中" + "\n"
    )


def test_the_agents_files_are_found_however_they_are_named(tmp_path):
    (tmp_path / "bin").mkdir()
    files = [tmp_path / name for name in ("bin/run.sh", "bin/tool", "my file", "setup.py")]
    for file in files:
        file.touch(0o755)
    command = "cd bin && sh -c './run.sh; tool' < ../\"my file\"; python -m setup"
    found = written_files(command, tmp_path, [tmp_path], 0)
    assert {file.resolve() for file in found} == set(files)
    assert written_files(command, tmp_path, [tmp_path], 2**40) == []
    assert written_files(command, tmp_path, [tmp_path / "elsewhere"], 0) == []
    assert writable_programs("tool | cat", f"{tmp_path}/bin:/bin", [tmp_path]) == [files[1]]
