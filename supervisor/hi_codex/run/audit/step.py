"""Having a fresh Codex, which can change nothing, judge the work: the audit and the review."""

import random
import time
from collections.abc import Iterable
from typing import Literal, TypeVar

import msgspec
from anyio.to_thread import run_sync
from msgspec.structs import replace

from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.codex.side_call import SideCall, SideCallError
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import Audit, Doubt
from hi_codex.run import events, steps
from hi_codex.run.audit import prompts
from hi_codex.run.audit.prompts import (
    AuditAnswer,
    Checks,
    Exhibits,
    Finding,
    NamingAnswer,
    ReviewAnswer,
)
from hi_codex.run.changes.counting import read_branch
from hi_codex.run.changes.diffs import NoCheckpointsError, changes_of
from hi_codex.run.context import StepContext
from hi_codex.run.state import RunState
from hi_codex.text import one_line, printable
from hi_codex.workspace.checkpoints.diff import ChangedFile
from hi_codex.workspace.rewriting import reword, unnamed_commits
from hi_codex.workspace.subjects import recent_subjects, styled
from hi_codex.workspace.worktrees import Worktree

T = TypeVar("T", bound=msgspec.Struct)

_MOST_REMAINING = 20
_MOST_NAMED = 20
_BEFORE: dict[bool | None, Literal["passed", "failed", "not run"]] = {
    True: "passed",
    False: "failed",
    None: "not run",
}
_MOST_READ_BYTES = 20 * prompts.DIFF_CHARACTERS


async def audit(context: StepContext, _: steps.Audit) -> events.Fact:
    state, saved, summary = context.state, context.state.saved, context.state.config.summary
    context.emit(events.AuditStarted())
    side_call = SideCall(
        context.codex, saved.flags, summary.model or saved.model, summary.timeout_ms / 1000
    )
    with context.scope:
        try:
            exhibits = await run_sync(exhibits_for, state)
            if saved.worktree:
                return await _audit_and_name(context, side_call, exhibits, saved.worktree)
            prompt = prompts.audit_prompt(exhibits)
            return _audit_ended(await _ask(context, side_call, prompt, AuditAnswer), state)
        except (HiCodexError, OSError) as error:
            fault = error.fault if isinstance(error, SideCallError) else None
            unknown = Fault(FaultClass.UNKNOWN, str(error))
            return events.AuditFailed(fault or unknown, time.time(), random.random())
    return events.Ready()


async def _audit_and_name(
    context: StepContext, side_call: SideCall, exhibits: Exhibits, worktree: Worktree
) -> events.AuditEnded:
    """Have the auditor, who reads the diff anyway, also write the subjects of its commits."""
    state = context.state
    unnamed = (await run_sync(unnamed_commits, worktree))[-_MOST_NAMED:]
    log = await run_sync(recent_subjects, worktree.project_git(), worktree.base)
    exhibits.log = [state.mask(subject) for subject in log]
    exhibits.commits = [
        prompts.Commit(state.mask(one.subject), one_line(state.mask(one.body), 500))
        for one in unnamed
    ]
    answer = await _ask(context, side_call, prompts.audit_prompt(exhibits), NamingAnswer)

    def subject(text: str) -> str:
        return text.strip() and styled(worktree.without_paths(state.mask(text)), log)

    if len(answer.subjects) == len(unnamed):  # or else nobody knows which belongs to which
        named = zip(unnamed, map(subject, answer.subjects), strict=True)
        with context.recorder.warn_on_write_error("the subjects of the commits"):
            await run_sync(reword, worktree, {one.id: text for one, text in named if text})
    ended, description = _audit_ended(answer, state), one_line(state.mask(answer.description), 3000)
    ended.audit = replace(ended.audit, title=subject(answer.title), description=description)
    return ended


async def review(context: StepContext, _: steps.Review) -> events.Fact:
    state, saved = context.state, context.state.saved
    side_call = SideCall(
        context.codex, saved.flags, saved.model, state.config.until_timeout_ms / 1000
    )
    side_call.may_read = True
    with context.scope:
        try:
            exhibits = await run_sync(exhibits_for, state)
            if not exhibits.files:
                return events.ReviewEnded([], had_diff=False)
            context.emit(events.ReviewStarted())
            prompt = prompts.review_prompt(exhibits, saved.workspace)
            answer = await _ask(context, side_call, prompt, ReviewAnswer)
        except (HiCodexError, OSError) as error:
            return events.ReviewEnded([Doubt("not_reviewed", f"No review could be had: {error}")])
        doubts = [_as_doubt(finding, state) for finding in answer.findings]
        if exhibits.cut_files:
            doubts.append(Doubt("not_reviewed", "The diff is too large to be reviewed whole."))
        return events.ReviewEnded(doubts)
    return events.Ready()


def exhibits_for(state: RunState) -> Exhibits:
    saved, record, limits = state.saved, state.record, []
    files, patches = list[str](), dict[str, str]()
    try:
        changes = changes_of(saved)
        files, patches = [*map(_described, changes.files())], _patches(changes.patch(binary=False))
        if len(patches) < len(files):
            limits.append("Some of the listed files have no patch here.")
        if unknown := sorted(map(printable, changes.not_covered))[:50]:
            limits.append(
                f"No change to these paths can show in the diff: {state.mask(', '.join(unknown))}"
            )
    except NoCheckpointsError:
        limits.append("There is no diff, because the run keeps no checkpoints. Judge by the reply.")
    if saved.worktree and saved.worktree.exists:
        limits += _left_out(state)
    if saved.has_earlier_work:
        limits.append(
            "Some work on this goal was done or merged earlier, and the diff lacks that part."
        )
    if saved.followups_dropped:
        limits.append(f"The first {saved.followups_dropped:,} of the later messages are missing.")
    after: Literal["passed", "failed"] = "failed" if state.work.check_failure else "passed"
    checks = Checks(record.checks, _BEFORE[record.passed_before], after)
    return prompts.exhibits_of(
        goal=saved.goal,
        later_messages=saved.followups,
        reply=saved.reply,
        checks=checks if saved.checks else None,
        files=files,
        patches=patches,
        limits=limits,
        mask=state.mask,
    )


def _left_out(state: RunState) -> list[str]:
    branch = read_branch(state.saved)
    names = state.mask(", ".join(branch.left_out[:50])) if branch else ""
    return [f"The agent also made these files, which git does not take: {names}"] if names else []


async def _ask(context: StepContext, side_call: SideCall, prompt: str, answer: type[T]) -> T:
    try:
        return await side_call.ask(prompt, answer)
    finally:
        context.emit(events.SideCallBilled(side_call.spent, is_review=side_call.may_read))


def _audit_ended(answer: AuditAnswer, state: RunState) -> events.AuditEnded:
    def clean(texts: Iterable[str]) -> list[str]:
        lines = (one_line(state.mask(text), 500) for text in texts)
        return list(filter(None, lines))[:_MOST_REMAINING]

    missing = (part.asked for part in answer.parts if not part.is_there)
    remaining = clean(answer.remaining) or ([] if answer.verdict == "met" else clean(missing))
    verdict = "partial" if answer.verdict == "met" and remaining else answer.verdict
    asked = answer.question.strip() or state.saved.reply.strip()
    question = Question(asked, tuple(answer.options)) if answer.verdict == "needs_input" else None
    done = one_line(state.mask(answer.done), 300)
    return events.AuditEnded(Audit(verdict, done, remaining, state.record.turns), question)


def _as_doubt(finding: Finding, state: RunState) -> Doubt:
    path, severe = one_line(state.mask(finding.path), 200), finding.severity == "severe"
    problem = one_line(state.mask(finding.problem), 1000)
    text = f"The review found, in {path or 'the change'}: {problem}"
    return Doubt("review_severe" if severe else "review", text, path)


def _described(file: ChangedFile) -> str:
    size = "binary" if file.added_lines is None else f"+{file.added_lines} -{file.removed_lines}"
    size = "ignored by git, so not shown" if file.is_ignored else size
    return f"{file.kind} {printable(file.path)} ({size})"


def _patches(pieces: Iterable[bytes]) -> dict[str, str]:
    """Split a patch by file, reading no more of it than could ever be shown."""
    patches, current, at_line_start, total = dict[bytes, bytearray](), bytearray(), True, 0
    for piece in pieces:
        if at_line_start and piece.startswith(b"diff --git "):
            if total > _MOST_READ_BYTES:
                break
            current = patches.setdefault(piece, bytearray())
        at_line_start = piece.endswith(b"\n")
        if len(current) <= 4 * prompts.DIFF_CHARACTERS:  # a character takes up to four bytes
            current += piece
            total += len(piece)
    return {ascii(name): patch.decode(errors="replace") for name, patch in patches.items()}
