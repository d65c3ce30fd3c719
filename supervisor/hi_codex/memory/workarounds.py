"""Whether a command that worked is another way to run one that failed, and the rule that says so.

If the code was edited in between, the edit is the likely fix. That is the work, and no lesson.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from hi_codex.memory.invocations import Invocation, as_run_of, does_same_job
from hi_codex.memory.ledger import RULE_CHARACTERS, Error, Route, Success, Tag, Way, fingerprint
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code

_LONGEST_QUOTED = 120  # a rule quotes a command whole or not at all
_PACKAGE_MANAGERS = ("npm pnpm yarn bun",)  # which one will do depends on the project
_SAME_TARGET = ("test tests check spec", "start dev serve", "build compile all", "fmt format")
_NO_TARGET = re.compile(
    r"(?i)missing script|no rule to make|(?:command|task|recipe) \S+ not found|know how to build"
)
_REFUSED = re.compile(
    r"(?i)permission denied|not permitted|read-only file|access .*denied|\bE(?:PERM|ACCES)\b"
    r"|running scripts is disabled"
)
_NO_NETWORK = re.compile(
    r"(?i)not resolve host|name resolution|ENOTFOUND|EAI_AGAIN|network is unreachable|dns error"
    r"|no such host|nodename nor servname|sandbox\W?denied|sandbox\w* with execution error"
)
_TEMPORARY = re.compile(
    r"(?i)timed? ?out|EAI_AGAIN|ECONNRESET|not resolve|\b(?:429|50[234])\b"
    r"|already (?:in use|exists)|EADDRINUSE|\b(?:busy|locked)\b|no space left|try again"
)
_MORE_RIGHTS = re.compile(r"(?i)\b(?:g?sudo|su|doas|pkexec|runas)(?![\w./-])|--privileged")
# These run whatever they are given, so a rule that names one would cover any command.
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|py|node|ruby|perl|php|pwsh|powershell|cmd")
# What makes a command pass by checking less, by force or by luck.
_NO_REAL_FIX = re.compile(
    r"(?i)-[fkuvqhxn]+|.*\[masked\].*|(?:--|-D|\w*_)?(?:force|skip|ignore|exclude|deselect|allow"
    r"|insecure|disable|no.verify|no.check|break|pass|fix|write|update|dry|help|version|list|verbose"
    r"|quiet|silent|debug|backtrace|log|husky|reject|maven.test.skip).*"
)
_PREPARATIONS = (  # a complaint, and a step that will be needed again whenever it is heard
    (r"(?i)connection refused|ECONNREFUSED|(?:not|n't) connect", r"\b(?:up|start)\b|docker run"),
    (r"(?i)no such|not (?:find|found|exist)|no module", r"\b(?:generate|codegen|gen|migrate)\b"),
)
_SKILL = re.compile(r"[/\\]skills[/\\]([\w-]+)[/\\]")
_ABSENT = re.compile(r"(?<!\S)(?=[^\s/]*+/)(\S+): No such file|no such file or directory: (\S+)")
_CANNOT_EXECUTE = 126


@dataclass(eq=False)
class Failure:
    run: Invocation
    exit_code: int | None
    output: str
    error: Error
    sandboxed: bool
    edited: bool = False  # any file, since the failure
    steps: list[str] = field(default_factory=list)  # the commands since that may have mended it
    tried: set[str] = field(default_factory=set)  # the starts that were run before either

    @property
    def never_started(self) -> bool:
        """Tell whether the program itself is missing or refused, which no edit mends."""
        is_missing = self.error.id == fingerprint("ENV_MISS", self.run.program)
        return is_missing or bool(self.error.missing_program) or self.exit_code == _CANNOT_EXECUTE

    @property
    def is_of_environment(self) -> bool:
        """Tell whether it would have failed whatever its arguments were."""
        refused = _REFUSED.search(self.output)
        return self.never_started or self.error.kind == "ENV_MISS" or bool(refused)


class Workaround(NamedTuple):
    lesson: Success
    subject: str  # a session teaches one lesson about each
    instead_of: Invocation | None = None  # if this passes later, the lesson was not needed
    about_arguments: bool = False

    def is_disproved_by(self, passed: Invocation) -> bool:
        old = self.instead_of
        if old is None or old.start != passed.start:
            return False
        return old.words == passed.words or not self.about_arguments


def workaround(
    failure: Failure, new: Invocation, project: str, tr: Language, *, worked: bool
) -> Workaround | None:
    """Return the lesson, if `new` did the job of what failed. It ran, and perhaps it `worked`."""
    old = failure.run

    def lesson(way: Way, tag: Tag, text: str, *key: str, scope: Route = "project") -> Success:
        return Success(
            id=fingerprint(*key) if scope == "global" else fingerprint(project, *key),
            text=text,
            way=way,
            tag=tag,
            suggested=scope,
            skill=skill[1] if (skill := _SKILL.search(new.start)) else "",
            mends=failure.error.id,
        )

    missing = failure.error.missing_program
    if other := _substitute(missing, new, worked=worked):
        names = {"new": code(other), "old": code(missing)}
        said = "Use {new} instead of {old}, which is not installed on this machine."
        key = "Use {new} instead of {old}.".format(**names)  # as released ledgers have it
        scope: Route = "project" if does_same_job(missing, other, _PACKAGE_MANAGERS) else "global"
        text = tr(said, **names)
        found = lesson("comparison", "utility", text, failure.error.id, key, scope=scope)
        return Workaround(found, missing, old)
    if not worked:
        return None
    if old.words == new.words:
        if step := _preparation(failure):
            said = "Run {step} before {command}, which can fail without it."
            text = tr(said, command=code(new.start), step=code(step))
            return Workaround(lesson("recovery", "pitfall", text, new.start, step), step)
        if _was_the_sandbox(failure):
            said = "The sandbox blocks {command}. Ask for approval to run it outside."
            text = tr(said, command=code(old.plain_start))
            found = lesson("recovery", "pitfall", text, "sandbox", old.name)
            return Workaround(found, f"sandbox {old.program}")
        return None
    if old.program in ("git", "gh") and not missing:  # what they refuse depends on the moment
        return None
    said = "Run {new} instead of {old}, which fails in this project."
    same = as_run_of(old, new)
    if (same and _starts_differently(failure, same)) or _is_the_real_target(failure, new):
        new = same or new
        if len(new.start) <= _LONGEST_QUOTED:
            text = tr(said, new=code(new.start), old=code(old.start))
            subject = missing or min(_variables(new) - _variables(old), default=old.name)
            instead_of = None if old.has_inline_code and not missing else old
            return Workaround(lesson("best path", "path", text, new.start), subject, instead_of)
    elif _has_better_arguments(failure, new):
        before, after = " ".join(old.words), " ".join(new.words)
        if max(len(before), len(after)) <= _LONGEST_QUOTED:
            text = tr(said, new=code(after), old=code(before))
            options = sorted(word for word in {*old.arguments} ^ {*new.arguments} if word[0] == "-")
            found = lesson("recovery", "config", text, new.start, *options)
            return Workaround(found, f"options of {old.name}", old, about_arguments=True)
    return None


def shows_the_sandbox(output: str) -> bool:
    return bool(_REFUSED.search(output) or _NO_NETWORK.search(output))


def _substitute(missing: str, new: Invocation, *, worked: bool) -> str:
    """Return the program of this machine that did the job of a missing one."""
    if not missing or missing in new.arguments:  # as when it is being installed
        return ""
    if "-" in missing and new.command[:2] == missing.split("-"):  # docker-compose
        return " ".join(new.command[:2]) if worked else ""
    other = new.command[0]
    if does_same_job(missing, other, _PACKAGE_MANAGERS):
        return other if worked and not new.only_reads else ""
    return other if does_same_job(missing, other) else ""


def _preparation(failure: Failure) -> str:
    if failure.edited or len(failure.steps) != 1:
        return ""
    [step] = failure.steps
    fixes = any(re.search(a, failure.output) and re.search(b, step) for a, b in _PREPARATIONS)
    return step if fixes and len(step) < RULE_CHARACTERS // 2 else ""


def _was_the_sandbox(failure: Failure) -> bool:
    """Tell whether a refusal ended with nothing changed, so that the rerun was not confined."""
    run, output = failure.run, failure.output
    if not failure.sandboxed or failure.edited or failure.steps:
        return False
    if run.has_inline_code or _INTERPRETER.fullmatch(run.name) or _MORE_RIGHTS.search(run.start):
        return False
    # A sandbox that was never set up, or a server that refused a key, says nothing of this command.
    return shows_the_sandbox(output) and "bwrap: " not in output and "(publickey" not in output


def _starts_differently(failure: Failure, new: Invocation) -> bool:
    """Tell whether the same job ran from another folder, or with a variable, runner or path."""
    old, added = failure.run, _added(failure.run, new)
    guessed_a_path = any(old.command[0] in paths for paths in _ABSENT.findall(failure.output))
    if not added or guessed_a_path or any(map(_is_no_real_fix, added)):
        return False
    if _variables(old) - _variables(new):  # the failure was one of the agent's experiments
        return False
    if failure.never_started:
        return True
    only_adds_a_shell = new.program in ("sh", "bash", "zsh") and f"'{old.start}" in new.start
    if only_adds_a_shell or {"--version", "--help"}.intersection(new.arguments):
        return False
    tried_first = new.start in failure.tried
    if failure.is_of_environment:  # which installing elsewhere does not change
        return tried_first or not failure.edited
    return (
        ((tried_first and failure.error.kind != "LOGIC") or not (failure.edited or failure.steps))
        and old.operands == new.operands
        and not old.has_inline_code
        and _is_a_real_fix(failure, new)
    )


def _is_the_real_target(failure: Failure, new: Invocation) -> bool:
    wanted, target = failure.run.name.split()[-1], new.name.split()[-1]
    if failure.edited or failure.run.program != new.program:
        return False
    if not (_NO_TARGET.search(failure.output) and _is_a_real_fix(failure, new)):
        return False
    wanted_words, words = (re.split(r"[:_-]", each) for each in (wanted, target))
    return wanted != target and (
        "".join(wanted_words) == "".join(words)
        or wanted_words[0] in words
        or does_same_job(wanted, words[0], _SAME_TARGET)
    )


def _has_better_arguments(failure: Failure, new: Invocation) -> bool:
    old = failure.run
    if failure.edited or failure.steps or old.start != new.start or old.has_inline_code:
        return False
    if not _is_a_real_fix(failure, new):
        return False
    removed = [word for word in old.arguments if word not in new.arguments]
    added = [word for word in new.arguments if word not in old.arguments]
    if not added:  # the agent made an option up, which the next session is unlikely to do
        return False
    if removed:
        refused = any(word[0] == "-" and word.strip("-") in failure.output for word in removed)
        return refused and failure.error.kind == "TOOL_ERR"
    if failure.error.kind == "LOGIC":  # fewer tests may have run
        return False
    return added[0][0] == "-" or "usage:" in failure.output.lower()


def _is_a_real_fix(failure: Failure, new: Invocation) -> bool:
    added = set(new.words) - set(failure.run.words)
    return not (_TEMPORARY.search(failure.output) or any(map(_is_no_real_fix, added)))


def _is_no_real_fix(word: str) -> bool:
    """The word may open a quoted script, as in `sh -c 'SKIP=1 make'`."""
    return bool(_NO_REAL_FIX.fullmatch(word.strip("'\"")) or _MORE_RIGHTS.search(word))


def _variables(run: Invocation) -> set[str]:
    return {word.partition("=")[0] for word in run.setting if "=" in word}


def _added(old: Invocation, new: Invocation) -> list[str]:
    return [word for word in new.start.split() if word not in old.start.split()]
