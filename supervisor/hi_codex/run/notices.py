"""What a run tells its channels, and who hears it: programs get all, people what needs them."""

import math
import time

import msgspec

from hi_codex.clock import local_time
from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault
from hi_codex.run.journal import MAX_TEXT, Journal
from hi_codex.run.record import RunRecord
from hi_codex.run.retry import Pause
from hi_codex.run.states import Ending, State, Trigger
from hi_codex.run.verdict import Outcome
from hi_codex.text import duration, one_line, plural
from hi_codex_notifiers import Audience

_BETWEEN_WAITING_SECONDS = 600
_EVERYONE = (Audience.PROGRAMS, Audience.PEOPLE)


class Notices:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._record = journal.record
        self._told_waiting_at = -math.inf

    def started(self) -> None:
        title = "Resumed" if self._record.attempts else "Started"
        self._send("run.started", title, self._record.goal, Audience.PROGRAMS)

    def waiting(self, seconds: float, *, in_command: bool) -> None:
        """A silent command is usually a healthy one, so people hear of it only near the stall."""
        people = () if in_command else self._people_if_due()
        self._send_waiting(seconds, "", Audience.PROGRAMS, *people)

    def nearly_stalled(self, seconds: float, left: float) -> None:
        if people := self._people_if_due():
            self._send_waiting(seconds, f" It will be restarted in {duration(left)}.", *people)

    def pausing(self, fault: Fault, pause: Pause) -> None:
        limited = pause.trigger is Trigger.LIMIT
        kind, title = ("run.limited", "Usage limit") if limited else ("run.retrying", "Retrying")
        when = f"in {duration(pause.seconds)}"
        if limited:
            moment = local_time(time.time() + pause.seconds)
            plan = f"{'Resuming' if pause.stated else 'Trying again'} at {moment}, {when}."
        else:
            plan = f"Retry {pause.streak} {when}."
        is_news = pause.streak == 1 or (limited and pause.stated and pause.seconds > 60)
        audiences = _EVERYONE if is_news else (Audience.PROGRAMS,)
        message = f"{self._journal.clean(fault.message, 2000)}\n{plan}"
        data = {"fault": fault.kind.value, "seconds": pause.seconds}
        self._send(kind, title, message, *audiences, command=self._command("retry"), **data)

    def compacted(self) -> None:
        self._send("run.compacted", "Compacted", "Codex compacted its context.", Audience.PROGRAMS)

    def ended(self, ending: Ending) -> None:
        record = self._record
        facts = "\n".join(outcome_lines(record))
        if record.state is State.COMPLETE:
            title = "Done and verified" if record.verified else "Done"
            plan, room = self._journal.plan, MAX_TEXT - len(facts) - 2
            reply = self._journal.keep_whole("reply.md", plan.reply or record.last_reply, room)
            message, command = f"{facts}\n\n{reply}", f'{self._command("send")} "TEXT"'
            self._send("run.completed", title, message, *_EVERYONE, command=command)
            return
        command = f"hi-codex --resume --run {record.id} {ending.more}".strip()
        if queued := len(self._journal.plan.queue):
            facts += f"\nStill queued, and sent on a resume: {plural(queued, 'message')}."
        if record.question:
            command = answer_command(record.id, ending.more)
            asked = "\n".join(question_lines(record.question))
            message = f"{asked}\nTo answer: {command}\n{record.reason}\n{facts}"
            data = {"command": command, "question": msgspec.to_builtins(record.question)}
            self._send("run.stopped", "Needs input", message, *_EVERYONE, **data)
            return
        message = f"{record.reason}\n{facts}\nTo carry on: {command}"
        if record.state is State.ERROR:
            title = "Spent" if record.outcome is Outcome.SPENT else "Failed"
            self._send("run.failed", title, message, *_EVERYONE, command=command)
        else:
            self._send("run.stopped", "Stopped", message, Audience.PROGRAMS, command=command)

    def _command(self, verb: str) -> str:
        return f"hi-codex {verb} {self._record.id}"

    def _people_if_due(self) -> tuple[Audience, ...]:
        if time.monotonic() < self._told_waiting_at + _BETWEEN_WAITING_SECONDS:
            return ()
        self._told_waiting_at = time.monotonic()
        return (Audience.PEOPLE,)

    def _send_waiting(self, seconds: float, outlook: str, *audiences: Audience) -> None:
        command, routine = self._command("retry"), Audience.PEOPLE not in audiences
        message = (
            f"No progress for {duration(seconds)}.{outlook} Last: {self._record.activity}\n"
            f"To restart it now: {command}"
        )
        self._send("run.waiting", "Waiting", message, *audiences, command=command, routine=routine)

    def _send(
        self, kind: str, title: str, message: str, *audiences: Audience, **data: object
    ) -> None:
        title = f"{title}: {one_line(self._record.goal, 60)}"
        self._journal.announce(kind, title, message, *audiences, **data)


def question_lines(question: Question) -> list[str]:
    return [question.text, *(f"{n}. {option}" for n, option in enumerate(question.options, 1))]


def answer_command(run_id: str, options: str = "") -> str:
    if options:
        return f'hi-codex --resume --run {run_id} {options} --followup "ANSWER"'
    return f'hi-codex send {run_id} "ANSWER"'


def outcome_lines(record: RunRecord) -> list[str]:
    """The facts that tell finished work from a turn that did nothing."""
    lines = [f"{plural(record.files_changed, 'file')} changed."]
    if record.sandbox == "read-only":
        lines.append("The sandbox was read-only, so Codex could not write (-s workspace-write).")
    checks = ", ".join(f"`{check}`" for check in record.checks)
    if record.verified:
        lines.append(f"Verified by {checks}.")
    elif checks:
        lines.append(f"Not verified: {checks} has not passed.")
    elif record.state is State.COMPLETE:
        lines.append("Not verified: no --until check was given.")
    for one in record.assumptions:
        lines.append(
            f'Asked "{one_line(one.question, 200)}" and assumed: {one.assumed or "not said"}'
        )
    if record.test_files_changed:
        lines.append(f"Test files changed: {', '.join(record.test_files_changed)}.")
    if record.left_running:
        lines.append(f"Left running: {'; '.join(record.left_running)}")
    return lines
