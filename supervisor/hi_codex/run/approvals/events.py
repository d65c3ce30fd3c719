"""The events of an approval, from the request to the command's end."""

from hi_codex.codex.events import NOTE_OPENING, SUPERVISOR_MARK, CommandRequest
from hi_codex.records.approvals import Approval, Decision
from hi_codex.records.event_types import EventType
from hi_codex.run.entries import Entries, Entry, logged_output, notice
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState
from hi_codex.run.turns.commands import Command, enqueue
from hi_codex.run.turns.effects import Effect
from hi_codex.status.approvals import decision_line, decisions_for, spelled_out
from hi_codex.text import cut_middle, tail

_SHOWN_CHARACTERS = 2000
_MESSAGES = {
    Decision.ONCE: (
        "The user approved your command, and hi-codex runs it for you, once. Do not run it again. "
        "Go on with the goal."
    ),
    Decision.NETWORK: (
        "The user has given your sandbox network access. Run the command again as an ordinary "
        "one, without escalation, and go on with the goal."
    ),
    Decision.DENY: (
        "The user denied your request. Do not ask for it again or try to get around that. Do "
        "what you can without it, and say what is left."
    ),
}


class ApprovalAsked(Fact):
    """The run is about to end with a question, which is about this request."""

    request: CommandRequest  # with its folder made absolute
    cautions: list[str]

    def apply(self, state: RunState) -> None:
        approvals, request = state.record.approvals, self.request
        exact = [spelled_out(text) for text in (request.command, request.folder, request.reason)]
        command, folder, reason = (state.clean(text, _SHOWN_CHARACTERS) for text in exact)
        state.saved.request = request
        state.record.approvals.append(
            Approval(
                id=len(approvals) + 1,
                command=command,
                folder=folder,
                reason=reason,
                is_exact=[command, folder] == exact[:2],
                cautions=[state.clean(caution) for caution in self.cautions],
            )
        )


class Decide(Command, tag="decide", frozen=True):
    """A person's decision. It does nothing unless the request with this id is still open."""

    id: int
    decision: Decision
    by: str
    comment: str = ""

    refusal_at_work = "it asks for no approval"

    def effect(self, state: RunState) -> Effect:
        asked = state.record.open_approval
        fits = asked and asked.id == self.id and self.decision in decisions_for(asked)
        return Effect.TAKEN if fits else Effect.UNFIT

    def apply(self, state: RunState) -> None:
        saved, approval = state.saved, state.record.approvals[-1]
        approval.decision, approval.at = self.decision, state.record.updated_at
        approval.by, approval.comment = state.clean(self.by, 200), state.clean(self.comment, 2000)
        saved.approved = saved.request if self.decision is Decision.ONCE else None
        comment = f"\n\nThe user says: {self.comment}" if self.comment else ""
        enqueue(state, f"{SUPERVISOR_MARK} {_MESSAGES[self.decision]}{comment}", now=True)
        state.note_followup(decision_line(approval))

    def entries(self, state: RunState) -> Entries:
        approval = state.record.approvals[-1]
        data = {"approval": approval.id, "decision": self.decision.value, "by": approval.by}
        yield notice(state, EventType.APPROVAL_DECIDED, "Decided", decision_line(approval), **data)


class ApprovedCommandStarted(Fact):
    def apply(self, state: RunState) -> None:
        state.record.activity = f"running {state.record.approvals[-1].command[:200]}"
        state.work.files_may_differ, state.saved.restore_owed = True, bool(state.config.protect)

    def entries(self, state: RunState) -> Entries:
        command = state.record.approvals[-1].command
        yield Entry(EventType.COMMAND_STARTED, command, data={"approved": True})


class ApprovedCommandEnded(Fact):
    exit_code: int | None  # None if it was cut short
    output: str

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved = state.saved
        assert saved.approved and saved.turn
        state.record.approvals[-1].exit_code = self.exit_code
        end = f"exited with code {self.exit_code}"
        if self.exit_code is None:
            end = "was cut short, so look at how much of it was done"
        command = cut_middle(saved.approved.command, _SHOWN_CHARACTERS)
        output = tail(state.mask(self.output), 8000)
        told = f"The approved command `{command}` {end}. Its output:\n{output}\n"
        saved.to_tell.append(told.replace(NOTE_OPENING, " "))
        saved.turn.evidence.already_run = saved.approved.command if self.exit_code == 0 else ""
        saved.approved = None
        saved.turn.evidence.worked = True

    def entries(self, state: RunState) -> Entries:
        output = logged_output(self.output, self.exit_code, state)
        data = {"exitCode": self.exit_code, "failed": self.exit_code != 0, "approved": True}
        yield Entry(EventType.COMMAND_FINISHED, state.record.approvals[-1].command, output, data)
