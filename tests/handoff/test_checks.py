"""Section 6: which commands are checks, and the latest result of each."""

from pathlib import Path

from hi_codex.codex.events import CommandFinished
from hi_codex.handoff import page
from hi_codex.handoff.archive import read_manifest
from hi_codex.handoff.checks import CheckLog, is_check
from hi_codex.handoff.document import render
from hi_codex.handoff.page import HandoffPage
from tests.handoff.support import SECRET, new_session, write
from tests.recap.records import command, patched, user

CHECKS = [
    *("pytest -q", "uv run pytest tests/a.py", "CI=1 .venv/bin/python -m unittest", "make"),
    *("cd web && npm run test:unit", "npx tsc --noEmit", "cargo clippy", "go test ./...", "mypy ."),
    *("./gradlew build", "./run_tests.sh", "bash scripts/lint.sh", "node --test", "just check"),
    "./manage.py test",
    *("python manage.py test", "cd api\nruff check .", "cat > a.py <<EOF\nx\nEOF\npytest"),
]
OTHERS = [
    *("ls tests", "cat pytest.ini", "rg -n test src", "test -e a.txt", "git checkout build"),
    *("pip install pytest", "npm install jest", "make clean", "mkdir build", "rm -r tests"),
    *("git commit -m 'fix tests'", "python migrate.py", "which pytest", "python -c 'test = 1'"),
    *("cat > notes <<EOF\npytest\nEOF", "echo make", "cp latest.py contest.py"),
    *("python migrate.py && ls tests", "git check-ignore build"),
]


def test_tests_builds_and_linters_are_checks_and_nothing_else_is():
    assert [each for each in CHECKS if not is_check(each)] == []
    assert [each for each in OTHERS if is_check(each)] == []


def test_each_check_has_its_latest_result_through_a_chain(workspace):
    ran = [command("pytest", 1), command("mypy ."), command("cat a.py"), command("./migrate")]
    first = write(new_session(workspace, user("Go."), *ran), workspace)
    ran = [command("ruff check"), patched("a.py", "update"), command("pytest", 1)]
    ran += [command("pytest"), command("npm test | tail"), command("./ci", 2)]
    ran += [command(f"cat {number}.py") for number in range(200)]
    second = new_session(workspace, user(first.takeover_prompt), *ran)
    document = HandoffPage.parse(write(second, workspace, checks=["./ci", "make e2e"]).markdown)
    assert document.points(page.COMMANDS, "These must pass") == [
        "(session 2) `./ci`: exit 2",
        "`make e2e`: the agent has not run it",
    ]
    assert document.points(page.COMMANDS, "The latest") == [
        "(session 1) `mypy .`: exit 0; files were edited since",
        "(session 2) `ruff check`: exit 0; files were edited since",
        "(session 2) `pytest`: exit 0 (last of 2 runs, 1 failed)",
        "(session 2) `npm test | tail`: exit 0; the exit code is a later command's",
    ]
    assert document.points(page.STATE, "Commands") == ["(session 1) `./migrate`: exit 0"]


def test_an_exit_code_that_may_not_be_the_checks_own_is_marked():
    hidden = ["pytest | tail", "pytest; echo done", "pytest || true", "set -e; pytest | tail"]
    own = ["ls; pytest 2>&1", "pytest && ls", "set -o pipefail; pytest | tail", "pytest -k 'a|b'"]
    log = CheckLog(str)
    for line in (*hidden, *own):
        log.take(CommandFinished("call", line, 0, ""))
    assert [each.command for each in log.results() if each.hidden] == hidden


def test_a_check_is_masked_in_the_manifest(workspace):
    written = write(new_session(workspace, command(f"TOKEN={SECRET} pytest")), workspace)
    assert "pytest" in written.markdown and SECRET not in written.manifest.read_text()


def test_an_older_manifest_has_its_checks_among_its_commands():
    manifest = read_manifest(Path(__file__).parents[1] / "samples/format-1/handoff-manifest.json")
    assert "- `pytest`: exit 1" in HandoffPage.parse(render(manifest, 5)).section(page.COMMANDS)
