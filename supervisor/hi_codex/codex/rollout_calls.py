"""Tool calls in a rollout, followed to their end to report each command and change once.

Every version records a call and its output. Newer ones also record the finished command or patch
under the call's id, before the output or after it. Whichever tells of the end first is used.

In code mode the call is a cell of JavaScript, which `rollout_cells` follows.
"""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from hi_codex.codex import events
from hi_codex.codex import rollout_records as wire
from hi_codex.codex.refusals import exit_code_of_error
from hi_codex.codex.rollout_cells import PATCH, Cells, Finding
from hi_codex.codex.stream import CHANGE_KINDS
from hi_codex.shell_commands import only_reads

EARLIER_COMMAND = "(a command that was started earlier)"

_SHELL_TOOLS = {"exec_command", "shell", "shell_command", "local_shell", "container.exec"}
_SHELLS = ("sh", "sh.exe", "powershell.exe", "cmd.exe")
_SCRIPT_FLAGS = {"-lc", "-c", "-Command", "/c"}
_PATCH_COMMAND = re.compile(r"""\s*(?:cd (?:([^\s'"]+)|'(.+?)'|"(.+?)") && )?apply_patch\b""")
_PATCHED = re.compile(r"^Success\. Updated the following files:((?:\r?\n[AMD] .+)*)", re.MULTILINE)
_PATCH_LETTERS = {"A": "add", "D": "delete"}
_HEADING = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?"
    r"(?:(?:Process exited with code|Exit code:) (-?\d+)\n|Process running with session ID (\d+)\n"
    r"|(?!Output:\n)[^\n]*+\n){1,8}?Output:\n"
)
_MOST_OPEN = 256  # calls that never end, such as those of a killed Codex, are forgotten in turn
_POLLED_CHARACTERS = 2**20


class _ShellMetadata(wire.Wire):
    exit_code: int


class _ShellAnswer(wire.Wire):
    output: str
    metadata: _ShellMetadata


class _OpenCall(msgspec.Struct, gc=False):
    """A call that has not ended. `command` is empty for a tool that runs no command."""

    id: str
    tool: str
    command: str = ""
    output: str = ""
    folder: str = ""  # from which a patch in the command names its files
    process: str = ""  # the number by which a long command is polled
    ended: bool = False
    questions: Sequence[wire.Prompt] = ()

    def end(self) -> str:
        """Mark the call as ended, and return its output."""
        output, self.output, self.ended = self.output, "", True
        return output


_decode_arguments = msgspec.json.Decoder(wire.Arguments).decode


class Calls:
    def __init__(self) -> None:
        self.unanswered: dict[str, _OpenCall] = {}  # by the id of the call, or of its latest poll
        self._polled: dict[str, _OpenCall] = {}  # by process, ended ones too
        self._ended: deque[str] = deque(maxlen=32)  # calls whose record may still follow
        self.cells = Cells()

    def called(self, call: wire.ToolCall) -> Sequence[events.CodexEvent]:
        opened = _OpenCall(call.call_id, call.name)
        found: Sequence[events.CodexEvent] = ()
        if call.name in _SHELL_TOOLS:
            arguments = call.action or _decode_arguments(call.arguments)
            opened.command = arguments.cmd or script_of(arguments.command)
            opened.folder = arguments.workdir or ""
            if PATCH in opened.command and (patch := _PATCH_COMMAND.match(opened.command)):
                opened.command = PATCH
                opened.folder = _within(opened.folder, "".join(patch.groups("")))
            else:
                found = (events.CommandStarted(call.call_id, opened.command),)
        elif call.name == PATCH:
            opened.command = PATCH
        elif call.name == "update_plan":
            plan = _decode_arguments(call.arguments).plan
            steps = (events.PlanStep(step.step, step.status == "completed") for step in plan)
            return (events.PlanUpdated(tuple(steps)),)
        elif call.name == "write_stdin":
            process = str(_decode_arguments(call.arguments).session_id)
            opened = self._process(process)
        elif call.name == "exec":
            return self.cells.started(call.call_id, msgspec.json.decode(call.input, type=str))
        elif call.name == "wait":
            self.cells.awaited(call.call_id, str(_decode_arguments(call.arguments).cell_id))
            return ()
        elif call.name == "request_user_input":
            opened.questions = _decode_arguments(call.arguments).questions
        _remember(self.unanswered, call.call_id, opened)
        return found

    def answered(self, answer: wire.Output) -> Sequence[events.CodexEvent]:
        text = wire.text_of(answer.output)
        if not (call := self.unanswered.pop(answer.call_id, None)):
            return list(self._from_cells(self.cells.answered(answer.call_id, text)))
        if not call.command:
            return _choices(call.questions, text) or (events.ToolUsed(call.tool),)
        return self._progressed(call, *_outcome(text))

    def abandon_cells(self) -> Iterator[events.CodexEvent]:
        return self._from_cells(self.cells.abandoned())

    def _progressed(
        self, call: _OpenCall, code: int | None, process: str, output: str
    ) -> Sequence[events.CodexEvent]:
        if call.ended:
            return ()
        call.output = call.output[-_POLLED_CHARACTERS:] + output
        if process:
            call.process = process
            _remember(self._polled, process, call)
            return ()
        if call.process and code is None:  # the poll failed, which says nothing of the command
            return ()
        output = call.end()
        self._ended.append(call.id)
        if call.command != PATCH:
            done = events.CommandFinished(call.id, call.command, code, output)
            return _with_patches(done, call.folder)
        changed = _patched(output, call.folder)
        if code or not (changed or code == 0):
            return (*changed, events.CommandFinished(call.id, PATCH, code or 1, output))
        return changed

    def recorded(self, item: wire.RecordedItem) -> Sequence[events.CodexEvent]:
        """Handle Codex's own record of a finished command or patch."""
        call_id = item.call_id or item.id
        if call_id in self._ended:
            return ()
        direct = self.unanswered.pop(call_id, None)
        if not direct and item.process_id:
            polled = self._process(item.process_id)
            if polled.ended and polled.id == item.process_id:  # already reported, without its name
                return ()
            polled.id = call_id
            polled.end()
        if item.changes is None:
            command, output = script_of(item.command), item.aggregated_output or ""
            done = events.CommandFinished(call_id, command, item.exit_code, output)
            never_began = item.exit_code is None and item.status in ("failed", "declined")
            if not direct:
                return self.cells.recorded(done, never_began)
            if never_began:  # the call's output will say why
                self.unanswered[call_id] = direct
                return ()
            return _with_patches(done, direct.folder)
        if item.success and item.status in (None, "completed"):
            return (_changed(item.changes),)
        return (events.CommandFinished(call_id, PATCH, 1, item.stderr or ""),)

    def mcp_recorded(self, item: wire.RecordedItem) -> Sequence[events.CodexEvent]:
        """Handle the record of an MCP call. It precedes the output, and alone shows a failure."""
        self.unanswered.pop(item.id, None)
        name, result = f"mcp__{item.server}__{item.tool}", item.result
        if result and not result.is_error:
            return (events.ToolUsed(name),)
        why = item.error.message if item.error else wire.text_of(result.content if result else "")
        return (events.CommandFinished(item.id, name, 1, why),)

    def mcp_ended(self, end: wire.McpCallEnd) -> Sequence[events.CodexEvent]:
        called, outcome = end.invocation, end.result
        item = wire.RecordedItem(
            "", end.call_id, server=called.server, tool=called.tool, result=outcome.ok
        )
        item.error = wire.Message(outcome.err) if outcome.err else None
        return self.mcp_recorded(item)

    def _from_cells(self, findings: Iterable[Finding]) -> Iterator[events.CodexEvent]:
        latest = None  # a poll of a process whose number is computed is of the command before it
        for call in findings:
            if isinstance(call, events.CodexEvent):
                yield call
                continue
            result = call.result
            process = "" if result.session_id is None else str(result.session_id)
            if call.polls is None:
                latest = _OpenCall(call.id, "exec_command", call.command)
                if process:
                    yield events.CommandStarted(call.id, call.command)
            elif call.polls:
                latest = self._process(call.polls)
            if latest:
                yield from self._progressed(latest, result.exit_code, process, result.output)

    def _process(self, process: str) -> _OpenCall:
        """Find the command behind a process, which may have started before we began to read."""
        if process not in self._polled:
            unknown = _OpenCall(process, "exec_command", EARLIER_COMMAND, process=process)
            _remember(self._polled, process, unknown)
        return self._polled[process]


def _remember(calls: dict[str, _OpenCall], key: str, call: _OpenCall) -> None:
    calls.pop(key, None)
    calls[key] = call
    if len(calls) > _MOST_OPEN:
        del calls[next(iter(calls))]


def script_of(command: list[str] | str) -> str:
    """Turn `["/bin/bash", "-lc", "make test"]` into `make test`."""
    if isinstance(command, str):
        return command
    wrapped = len(command) > 2 and command[-2] in _SCRIPT_FLAGS and command[0].endswith(_SHELLS)
    return command[-1] if wrapped else shlex.join(command)


def _outcome(answer: str) -> tuple[int | None, str, str]:
    """Return the exit code, the process if it still runs, and the output without its heading."""
    if answer.startswith('{"output":'):
        try:
            old = msgspec.json.decode(answer, type=_ShellAnswer)
        except msgspec.DecodeError:
            return None, "", answer
        return old.metadata.exit_code, "", old.output
    if not (heading := _HEADING.match(answer)):
        return exit_code_of_error(answer), "", answer
    (code, process), output = heading.groups(""), answer[heading.end() :]
    if code or process:
        return int(code) if code else None, process, output
    if (refused := exit_code_of_error(answer)) is not None:
        return refused, "", answer
    return _outcome(output)  # a patch that came as a command is wrapped twice


def _choices(questions: Sequence[wire.Prompt], answer: str) -> Sequence[events.CodexEvent]:
    if not (questions and answer.startswith("{")):  # the user may dismiss the questions
        return ()
    chosen = msgspec.json.decode(answer, type=wire.Answers).answers
    return [
        events.ChoiceMade(asked.question, "; ".join(chosen[asked.id].answers))
        for asked in questions
        if asked.id in chosen and chosen[asked.id].answers
    ]


def _with_patches(done: events.CommandFinished, folder: str) -> Sequence[events.CodexEvent]:
    """Add the files that a script patched. A search for `apply_patch` may only quote a list."""
    if PATCH not in done.command or only_reads(done.command):
        return (done,)
    return (done, *_patched(done.output, folder))


def _patched(output: str, folder: str) -> Sequence[events.CodexEvent]:
    """Read the files that `apply_patch` lists. The shell may have printed a warning first."""
    changes: dict[str, wire.PatchChange] = {}
    for line in "".join(_PATCHED.findall(output)).split("\n")[1:]:
        path = _within(folder, line[2:].removesuffix("\r"))
        # A file that one patch deletes and adds again is listed as added and then as deleted.
        if path not in changes:
            changes[path] = wire.PatchChange(_PATCH_LETTERS.get(line[0], ""))
        elif line[0] == "D":
            changes[path] = wire.PatchChange()
    return (_changed(changes),) if changes else ()


def _within(folder: str, path: str) -> str:
    is_absolute = path.startswith(("/", "\\")) or path[1:2] == ":"
    return path if is_absolute or not folder else f"{folder}/{path}"


def _changed(changes: dict[str, wire.PatchChange]) -> events.FilesChanged:
    found = []
    for path, change in changes.items():
        if change.move_path:
            found.append(events.FileChange(path, "deleted"))
            found.append(events.FileChange(change.move_path, "added"))
        else:
            found.append(events.FileChange(path, CHANGE_KINDS.get(change.type, "changed")))
    return events.FilesChanged(tuple(found))
