"""The agent's requests to run a command outside its sandbox.

Codex is never allowed to grant one. hi-codex reads the request from the rollout, and runs the
command itself once a person has approved it. So nothing can be granted by a hook that fails.
"""

from collections.abc import Sequence

import msgspec

from hi_codex.codex import rollout_records as wire
from hi_codex.codex.cell_reading import literal_arguments
from hi_codex.codex.events import CommandRequest
from hi_codex.codex.rollout_calls import script_of

_ESCALATED = "require_escalated"


class _Arguments(wire.Wire):
    cmd: str = ""
    command: list[str] | str = ""
    workdir: str | None = None
    justification: str | None = None
    sandbox_permissions: str | None = None


def request_in(call: wire.ToolCall) -> CommandRequest | None:
    """Return the first escalation that a tool call, or a cell of JavaScript, spells out."""
    given: Sequence[_Arguments] = ()
    if _ESCALATED in call.arguments:
        given = [msgspec.json.decode(call.arguments, type=_Arguments)]
    elif call.name == "exec" and _ESCALATED.encode() in bytes(call.input):
        source = msgspec.json.decode(call.input, type=str)
        given = msgspec.convert(literal_arguments(source), list[_Arguments])
    for one in given:
        if one.sandbox_permissions == _ESCALATED and (command := one.cmd or script_of(one.command)):
            return CommandRequest(command, one.workdir or "", one.justification or "")
    return None
