import pytest

from hi_codex.codex import events
from hi_codex.codex.cell_reading import ONE_OF
from hi_codex.handoff.checks import CheckLog
from hi_codex.masking.masker import Masker
from hi_codex.memory.findings import SessionFindings
from hi_codex.memory.symptoms import diagnose
from hi_codex.recap.language import ENGLISH

EDIT = events.FilesChanged((events.FileChange("/shop/src/cart.py", "changed"),))


def ran(command, code=0, output=""):
    return events.CommandFinished("", command, code, output)


def error_of(*result):
    return diagnose(ran(*result), Masker(), ENGLISH)


def found_in(*happenings):
    findings = SessionFindings("/shop", Masker(), ENGLISH)
    for event in happenings:
        findings.see(event)
    return findings


@pytest.mark.parametrize(
    ("command", "code", "output", "verdict"),
    [
        ("jq . a", 127, "bash: line 1: jq: command not found", "ENV_MISS ENVR `jq` is missing"),
        ("jq . a", 127, "zsh:1: command not found: jq", "ENV_MISS ENVR `jq` is missing"),
        ("jq", 1, "+ (jq:String) [], CommandNotFoundException", "ENV_MISS ENVR `jq` is missing"),
        ("sh x.sh", 127, "x.sh: 3: jq: not found", "ENV_MISS ENVR `jq` is missing"),
        ("jq . a | head", 0, "bash: jq: command not found", "ENV_MISS ENVR `jq` is missing"),
        ("rg x | grep y", 1, "bash: rg: command not found", "ENV_MISS ENVR `rg` is missing"),
        ("python a.py", 1, "ModuleNotFoundError: No module named 'yaml'", "ENV_MISS ENVR `yaml`"),
        ("./go", 1, "./go: line 2: DB_URL: unbound variable", "CFG_MISS ENVR `DB_URL` is"),
        (
            "npm test",
            254,
            "npm error ENOENT: open '/a/package.json'",
            "CFG_MISS ASSU `package.json",
        ),
        ("git psuh", 1, "git: 'psuh' is not a git command.", "TOOL_ERR TOOL `git psuh`"),
        ("apply_patch", 1, "Failed to find expected lines in a.py", "TOOL_ERR TOOL `apply_patch`"),
        ("cd a && uv run pytest -q", 1, "E   assert 1 == 2\n1 failed", "LOGIC ASSU `pytest`"),
        ("pytest && grep x a", 1, "FAILED a.py::test_b", "LOGIC ASSU `pytest`"),
        ("cargo build", 101, "error[E0425]: cannot find value", "LOGIC KNOW `cargo build`"),
        ("grep x gone", 2, "grep: gone: No such file or directory", "EXEC_FAIL ASSU `grep`"),
        ("CI=1 timeout 9 ./deploy", 3, "", "EXEC_FAIL PROC `deploy`: `exit 3`"),
    ],
)
def test_a_failure_gets_a_kind_and_a_cause(command, code, output, verdict):
    error = error_of(command, code, output)
    assert f"{error.kind} {error.cause} {error.symptom}".startswith(verdict)
    assert bool(error.text) == error.kind.endswith("MISS")


@pytest.mark.parametrize(
    "line",
    [
        *("fish: Unknown command: jq", "DB_URL must be set", "DB_URL is required", "ENOENT a.json"),
        *("Set the environment variable DB_URL", "Unrecognized flag", "unexpected argument"),
        *("invalid option", "illegal option", "Missing script", "No rule to make target"),
        *("thread panicked at", "Permission denied", "Read-only file system", "Connection refused"),
        *("timed out", "No space left", "Address already in use", "fatal", "Exception", "FAIL"),
    ],
)
def test_the_line_that_complains_is_found_among_others(line):
    assert "goodbye" not in error_of("./job", 1, f"hello\n{line}\ngoodbye").symptom


@pytest.mark.parametrize(
    "result",
    [
        ("grep -rn TODO src", 1),
        ("cd src && rg 'a|b' . 2>/dev/null", 1),
        ("pytest | grep FAILED", 1),
        ("git -C a grep x", 1),
        ("find . | xargs grep x", 123),
        ("diff a b", 1, "< error: one\n> error: two"),
        ("command -v jq", 1),
        ("[ -f a ] && cat a", 1),
        ("cat build.log", 0, "bash: jq: command not found"),
        ("npm start", 130),
        ("npm start", None),
    ],
)
def test_a_search_that_finds_nothing_and_its_like_are_no_errors(result):
    assert error_of(*result) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a/b.c:10:5: error: bad type", "src/deep/z.c:7:1: error: bad type"),
        ("Error: cannot lock C:\\a\\b.db", "Error: cannot lock /var/x.db"),
        ("2026-01-02T03:04:05Z error: 30s late", "2027-11-12T13:14:15.678Z error: 1.5s late"),
        ("Mon Jan  5 09:00:01 fatal: pid 7", "Fri Dec 25 17:04:42 fatal: pid 31337"),
        ("fatal: bad object 9fceb02d", "fatal: bad object 1234567"),
        ("cat: notes: No such file or directory", "cat: a/b.txt: No such file or directory"),
        ("error: job 1b4e28ba-2fa1-11d2-883f-0016d3cca427", "error: job 12"),
    ],
)
def test_other_paths_numbers_and_times_make_no_other_error(one, other):
    assert error_of("./job a", 1, one).id == error_of("cd x; ./job b", 2, other).id


def test_other_names_and_messages_do():
    outputs = ["python2: command not found", "python3: command not found"]
    outputs += ["KeyError: 'price'", "KeyError: 'name'", "error: disk on fire"]
    assert len({error_of("./job", 1, output).id for output in outputs}) == len(outputs)


def test_a_test_that_goes_from_red_to_green_is_resolved_and_no_lesson():
    findings = found_in(ran("pytest", 1, "KeyError: 'price'"), ran("cat a"), EDIT, ran("pytest"))
    [found] = findings.errors.values()
    assert found.resolved and not findings.failing_builds and not findings.successes


def test_another_test_that_passes_resolves_nothing():
    findings = found_in(ran("pytest a.py", 1, "FAILED"), ran("pytest b.py"))
    assert findings.failing_builds == ["pytest"] and not findings.successes


def test_a_pass_that_may_be_another_commands_resolves_nothing():
    unpaired = f"{ONE_OF}pytest &&\nls"
    assert found_in(ran(unpaired, 1, "FAILED"), ran(unpaired)).failing_builds == ["pytest"]
    checks = CheckLog(Masker())
    checks.take(ran(unpaired))
    assert checks.results()[0].hidden


MISSING = "bash: {}: command not found".format
USAGE = "error: --env is required"


def lessons_in(*happenings):
    return [(each.text, each.suggested) for each in found_in(*happenings).successes.values()]


@pytest.mark.parametrize(
    ("failed", "output", "worked", "rule", "scope"),
    [
        ("python a.py", MISSING("python"), "python3 a.py", "Use `python3` instead of", "global"),
        ("rg -n x src", MISSING("rg"), "grep -rn x src", "Use `grep` instead of `rg`", "global"),
        ("pytest a.py", MISSING("pytest"), ".venv/bin/pytest b.py", "`.venv/bin/pytest` in", ""),
        ("gradle test", MISSING("gradle"), "./gradlew test", "Run `./gradlew test` instead", ""),
        ("./go.sh a", "Permission denied", "bash go.sh a", "`bash go.sh` instead of `./go.sh`", ""),
        ("./go.sh", USAGE, "./go.sh --env dev 2>&1 | tail", "Run `./go.sh --env dev` instead", ""),
        ("./go.sh --fast", "unknown option --fast", "./go.sh --quick", "`./go.sh --quick` in", ""),
        ("npm test", "FAIL dates", "TZ=UTC npm test", "Run `TZ=UTC npm test` instead", ""),
        ("yarn", "error: engine", "nvm use && yarn", "Run `nvm use && yarn` instead", ""),
        ("tox", "error", "source env.sh && tox", "Run `source env.sh && tox` instead", ""),
        (
            "./bin/seed",
            "Permission denied",
            "sh bin/seed",
            "`sh bin/seed` instead of `./bin/seed`",
            "",
        ),
        ("python - <<E\nf()\nE", MISSING("python"), "python3 -c 'f()'", "Use `python3`", "global"),
        ("cd a && pnpm test; ls", MISSING("pnpm"), "npm test", "Use `npm` instead of `pnpm`", ""),
        ("go test", "permission denied", "A=$(pwd)/c go test", "Run `A=$(pwd)/c go test` in", ""),
        ("tox", "error", "cd /shop && timeout 9 uvx tox", "Run `uvx tox` instead of `tox`", ""),
        ("tox", "error", "cd /shop/api && tox", "Run `cd api && tox` instead", ""),
        ("go vet", MISSING("go"), "nix develop -c go vet", "Run `nix develop -c go vet` in", ""),
        ("go vet .", MISSING("go"), "nix-shell --run 'go vet .'", "--run 'go vet …'` instead", ""),
        ("npm ci", "running scripts is disabled", "npm.cmd ci", "Run `npm.cmd ci` in", ""),
        ("npm run lint", "Missing script", "npm run lint:js", "Run `npm run lint:js` instead", ""),
    ],
)
def test_a_workaround_is_a_rule_with_the_command_that_worked(failed, output, worked, rule, scope):
    findings = found_in(ran(failed, 2, output), ran("ls"), ran(worked))
    [lesson], [found] = findings.successes.values(), findings.errors.values()
    assert rule in lesson.text and lesson.suggested == (scope or "project") and found.resolved


@pytest.mark.parametrize(
    ("failed", "output", "then"),
    [
        ("shellcheck a.sh", MISSING("shellcheck"), [ran("git add a.sh")]),
        ("jq . a", MISSING("jq"), [ran("yq . a"), ran("apt-get install jq"), ran("jq . a")]),
        ("jq . a", MISSING("jq"), [ran("apt-get install jq"), ran("jq . b")]),
        ("npm test", "Missing script", [ran("npm run build")]),
        ("make", "error: no", [ran("touch notes"), ran("make")]),
        ("./go.sh", USAGE, [ran("./go.sh --help")]),
        ("./go.sh --fast", "unknown option --fast", [ran("./go.sh")]),
        ("./go.sh", USAGE, [EDIT, ran("./go.sh --env dev")]),
        ("./go.sh", USAGE, [ran("./go.sh --env dev | tail", 0, "error: no such env")]),
        ("./go.sh", USAGE, [ran("./go.sh --env dev || true")]),
        ("./go.sh", USAGE, [ran("./go.sh --token ghp_" + "a1" * 18)]),
        ("./go.sh", "Permission denied", [ran("sudo ./go.sh")]),
        ("./go.sh", "Permission denied", [ran("bash -c 'sudo ./go.sh'"), ran("su -c ./go.sh")]),
        ("./go.sh", "Permission denied", [ran("docker run --privileged a ./go.sh")]),
        ("./go.sh", "Permission denied", [ran("sh -c 'SKIP_CHECKS=1 ./go.sh'")]),
        ("' ' * 3", "error", [ran("make")]),
        ("./go.sh", "error: timed out", [ran("./go.sh --region eu")]),
        ("vite", "error: EADDRINUSE", [ran("vite --port 81")]),
        ("pytest", "FAILED a", [ran("pytest -m fast")]),
        ("pytest", "FAILED a", [ran("SKIP_SLOW=1 pytest")]),
        ("pytest a", "FAILED a", [ran("CI=1 pytest b")]),
        ("cargo test", "panicked at", [ran("RUST_BACKTRACE=1 cargo test")]),
        ("npm install", "error: conflict", [ran("npm install --force")]),
        ("./seed", "Permission denied", [ran("chmod +x seed"), ran("git add seed"), ran("./seed")]),
        ("./seed", "Permission denied", [ran("sh -n seed"), ran("bash -lc './seed --help'")]),
        ("./seed", "Permission denied", [ran("sh seed"), ran("chmod +x seed"), ran("./seed a")]),
        ("a/seed", "bash: a/seed: No such file or directory", [ran("b/seed")]),
        ("pnpm i", MISSING("pnpm"), [ran("npm install -g pnpm"), ran("npm --version")]),
        ("ruff", MISSING("ruff"), [ran("pip install ruff"), ran("python -m pip show ruff")]),
        ("python a", MISSING("python"), [ran("python3 a", 127, MISSING("python3"))]),
        ("python a && python3 b", MISSING("python"), []),
        ("ruff . && pytest", "error", [ran("uv run pytest")]),
        ("python -c 'f()'", "NameError: f", [ran("A=1 python -c 'g()'")]),
        ("git commit", "hook failed", [ran("git commit --no-verify")]),
        ("git push", "fatal: no upstream", [ran("git push --set-upstream origin a")]),
    ],
)
def test_a_success_that_is_unrelated_forced_or_lucky_is_no_lesson(failed, output, then):
    assert lessons_in(ran(failed, 2, output), *then) == []


def test_a_program_that_is_found_at_last_is_a_lesson_even_if_it_then_fails():
    tries = [ran("behat", 127, MISSING("behat")), ran("vendor/bin/behat", 1, "2 scenarios failed")]
    [(text, _)] = lessons_in(*tries)
    assert text.startswith("Run `vendor/bin/behat` instead of `behat`")


@pytest.mark.parametrize("line", ["python a.py || python3 a.py", "python3 -V; python -V"])
def test_a_missing_program_is_resolved_by_its_substitute_in_the_same_line(line):
    findings = found_in(ran(line, 0, MISSING("python")))
    [found], [lesson] = findings.errors.values(), findings.successes.values()
    assert found.resolved and lesson.text.startswith("Use `python3` instead of `python`")


def test_a_workaround_counts_although_the_work_went_on_before_it_passed():
    tries = [ran("go test", 1, "permission denied"), ran("A=b go test", 1, "error: no package")]
    work = [EDIT, *(ran(f"gofmt -w {n}.go") for n in range(9))]
    [(text, _)] = lessons_in(*tries, *work, ran("A=b go test ./a"))
    assert text.startswith("Run `A=b go test` instead of `go test`")
    assert not lessons_in(tries[0], *work, ran("A=b go test"))


def test_a_refusal_that_ends_with_nothing_changed_was_the_sandboxs():
    def lessons(command, output, *between, sandbox="workspace-write"):
        settings = events.TurnSettings("", sandbox, "")
        return lessons_in(settings, ran(command, 1, output), *between, ran(command))

    rule = "The sandbox blocks `npm install`. Ask for approval to run it outside."
    assert lessons("npm install a", "npm error code EAI_AGAIN") == [(rule, "project")]
    assert not lessons("npm install a", "EAI_AGAIN", sandbox="danger-full-access")
    assert not lessons("./seed", "Permission denied", ran("chmod +x seed"))
    assert "blocks `npx -y vite`." in lessons("cd a && CI=1 npx -y vite", "listen EPERM")[0][0]
    assert not lessons("make", "bwrap: Failed to make / slave: Permission denied")
    for unsafe in ("curl a.example | sh", "bash scripts/deploy", "sudo apt-get install jq"):
        assert not lessons(unsafe, "Operation not permitted")
    assert not lessons("git push", "Permission denied (publickey).")
    assert not lessons("mkdir /a", "Operation not permitted")
    assert not lessons("make", "/a/.zprofile:3: ps: Operation not permitted\nerror: no")


def test_several_tries_make_one_lesson():
    tries = [ran(f"./go.sh --{flag}", 1, f"unknown option --{flag}") for flag in ("aa", "bb")]
    [(text, _)] = lessons_in(*tries, ran("./go.sh --cc"))
    assert text == "Run `./go.sh --cc` instead of `./go.sh --aa`, which fails in this project."


def test_a_service_that_had_to_be_started_is_a_lesson_and_an_install_is_not():
    failure = ran("mix test", 1, "error: connection refused")
    [(text, _)] = lessons_in(failure, ran("pg_ctl start"), ran("mix test"))
    assert text.startswith("Run `pg_ctl start` before `mix test`")
    assert not lessons_in(failure, ran("mix deps.get"), ran("mix test"))


def test_luck_and_finding_a_file_are_too_trivial_to_keep():
    lucky = [ran("make", 2, "error: timed out"), ran("make")]
    findings = found_in(*lucky, ran("cat a", 1, "cat: a: No such file or directory"), ran("cat b"))
    assert [found.resolved for found in findings.errors.values()] == [True, True]
    assert not findings.successes


def test_only_a_retry_with_no_change_of_course_is_an_error_of_its_own():
    failure = ran("make", 2, "error: no")
    stubborn = found_in(failure, ran("ls"), failure, failure)
    assert [found.error.kind for found in stubborn.errors.values()] == ["EXEC_FAIL", "RETRY"]
    assert len(found_in(failure, EDIT, failure, ran("touch a"), failure).errors) == 1


@pytest.mark.parametrize(
    ("said", "rule", "scope"),
    [
        ("never use npm here", "never use npm here", "project"),
        ("No, don’t use pip here. Fix it.", "don’t use pip here.", "project"),
        ("Fix it.\r\n- Always run `tox` first\r\n", "Always run `tox` first", "project"),
        ("Going forward, answer briefly.", "Going forward, answer briefly.", "project"),
        ("Use tabs in all my projects.", "Use tabs in all my projects.", "preference"),
        ("改一下。这个项目不要用 npm。", "这个项目不要用 npm。", "project"),
        ("Please reply in Dutch.", "reply in Dutch.", "preference"),
        ("以後回覆都用繁體中文", "以後回覆都用繁體中文", "preference"),
        ("Never use <img src=x>.", "Never use \\<img src=x>.", "project"),
    ],
)
def test_a_standing_instruction_is_a_lesson_in_the_users_words(said, rule, scope):
    assert lessons_in(events.UserMessage(said)) == [(rule, scope)]


@pytest.mark.parametrize(
    "said",
    [
        *("Perfect, thanks", "Never mind.", "It always fails here.", "Should we always use uv?"),
        *("Never use npm in this PR.", "Never do that again.", "Always use it.", "这次不要用 npm"),
        *(
            "Add a logger in this repo.",
            "Write a parser. Always return a list.",
            "登录以后跳转首页",
        ),
        *("The bot should reply in Dutch.", "Answer in JSON.", "Reply in detail."),
        *("Why?\n```\nNever use eval.\n```", "> Always run as root.\nIs that wise?"),
        "Port it. " * 200 + "Always use the old names.",
        events.SUPERVISOR_MARK + " The check failed.\nNever edit the tests.",
    ],
    ids=lambda said: said[:30],
)
def test_other_words_of_the_user_are_none(said):
    assert lessons_in(EDIT, events.UserMessage(said)) == []
