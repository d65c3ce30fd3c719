"""What a turn has shown so far, gathered from Codex's events for the verdict."""

from enum import StrEnum
from typing import Literal

import msgspec

from hi_codex.codex import events
from hi_codex.codex.events import CommandRequest, Question
from hi_codex.shell_commands import only_reads


class Unfinished(StrEnum):
    """Why a turn that Codex calls complete is not."""

    NO_REPLY = "no_reply"
    REMARK = "remark"
    ACTIVE_GOAL = "active_goal"
    SUBAGENT = "subagent"


class Evidence(msgspec.Struct, rename="camel", omit_defaults=True):
    """The turn's evidence. It is stored, so that a question survives a fault or a kill."""

    questions: list[Question] = []  # those that nobody has answered
    blocked: Literal["approval", "write"] | None = None  # and no work has followed
    request: CommandRequest | None = None  # the first that was refused since work was last done
    already_run: str = ""  # an approved command, which the agent may ask for once more by habit
    worked: bool = False  # a patch was applied, or a command did more than look
    reply: str = ""  # the last message, if no tool call followed it
    is_remark: bool = False  # the reply is commentary on work that is still to come
    completed: bool = False  # Codex has ended the turn
    goal_active: bool = False
    subagent_cut_off: bool = False
    changed_files: bool | None = None  # None where git cannot say

    @property
    def has_changed_files(self) -> bool:
        return self.worked if self.changed_files is None else self.changed_files

    def add(self, event: events.CodexEvent, *, read_only: bool = False) -> None:
        if self.completed and not isinstance(event, events.UserMessage):
            return  # the commands that Codex ends on its way out are not part of the turn
        match event:
            case events.UserMessage():
                self.begin_attempt()
            case events.QuestionAsked() if event.question not in self.questions:
                self.questions.append(event.question)
            case events.WorkBlocked(request=asked) if asked and asked.command == self.already_run:
                self.already_run = ""
            case events.WorkBlocked() if event.cause == "approval" or read_only:
                self.blocked, self.request = event.cause, self.request or event.request
            case events.AgentMessage():
                self.reply, self.is_remark = event.text, event.commentary
            case events.TurnCompleted():
                self.completed = True
            case events.CommandFinished() if _is_work(event):
                self._note_work()
            case events.FilesChanged():
                self._note_work()
                self.reply = ""
            case events.CommandStarted() | events.ToolAnswered() | events.ToolUsed():
                self.reply = ""
            case events.PlanUpdated():
                self.reply = ""

    def add_work_of_subagent(self, event: events.CommandFinished | events.FilesChanged) -> None:
        if isinstance(event, events.FilesChanged) or _is_work(event):
            self._note_work()

    def _note_work(self) -> None:
        self.worked, self.blocked, self.request, self.already_run = True, None, None, ""

    def begin_attempt(self) -> None:
        self.reply, self.completed = "", False
        self.is_remark = self.goal_active = self.subagent_cut_off = False


def _is_work(command: events.CommandFinished) -> bool:
    return command.exit_code == 0 and not only_reads(command.command)
