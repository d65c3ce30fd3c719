"""An agent's own notes on its session, for a host whose transcripts hi-codex cannot read."""

import re
import time
from dataclasses import dataclass, field

import msgspec

from hi_codex.codex import events
from hi_codex.errors import HiCodexError
from hi_codex.memory.ledger import fingerprint
from hi_codex.text import inert
from hi_codex.times import local_day

MAX_BYTES = 2**20

_FIELD = re.compile(
    r"(?i)(?:[-*] )?(session|user|done|todo|added|changed|deleted|decision|lesson) ?[:：]\s*(.+)"
)
_EXIT = re.compile(r"(?i)exit(?: code)?:? ?(-?[0-9]{1,10})")


@dataclass
class Notes:
    session_id: str = ""
    happenings: list[events.CodexEvent] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    lessons: list[str] = field(default_factory=list)


def read_notes(text: str, project: str) -> Notes:
    """Parse `name: value` lines, and `$ command` with output and `exit N`. The rest is prose."""
    if not text.strip():
        raise HiCodexError('The notes on stdin are empty. Pipe in lines such as "user: REQUEST".')
    notes, steps, prose = Notes(), [], []
    fields: dict[str, list[str]] = {"decision": notes.decisions, "lesson": notes.lessons}
    command: list[str] = []  # the open command, followed by its output so far
    for line in filter(None, map(str.strip, inert(text).splitlines())):
        if command and (ended := _EXIT.fullmatch(line)):
            ran = events.CommandFinished("", command[0], int(ended[1]), "\n".join(command[1:]))
            notes.happenings.append(ran)
            command = []
        elif line.startswith("$ "):
            if command:
                raise _no_exit(command[0])
            command = [line[2:]]
        elif command:
            command.append(line)
        elif not (given := _FIELD.fullmatch(line)):
            prose.append(line)
        else:
            name, value = given[1].lower(), given[2]
            fields.setdefault(name, []).append(value)
            if name == "user":
                notes.happenings.append(events.UserMessage(value))
            elif name in ("done", "todo"):
                steps.append(events.PlanStep(value, name == "done"))
            elif name in ("added", "changed", "deleted"):
                change = msgspec.convert({"path": value, "kind": name}, events.FileChange)
                notes.happenings.append(events.FilesChanged((change,)))
    if command:
        raise _no_exit(command[0])
    notes.happenings += [
        events.PlanUpdated(tuple(steps)),
        events.AgentMessage("\n".join(prose)),
        events.TurnCompleted(),
    ]
    # Later notes on the same session must replace these.
    day_and_goal = [local_day(time.time()), fields.get("user", [text.strip()])[0]]
    notes.session_id = "notes-" + fingerprint(project, *fields.get("session", day_and_goal))
    return notes


def _no_exit(command: str) -> HiCodexError:
    return HiCodexError(
        f'In the notes, "$ {command[:60]}" has no exit code. End its output with a line "exit N".'
    )
