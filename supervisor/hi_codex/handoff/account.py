"""What a model adds to a handoff's facts, and how it is asked."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from hi_codex.codex.side_call import SideCall, SideCallError
from hi_codex.masking.masker import Mask
from hi_codex.recap.narrative import TITLE_CHARACTERS, ask_about, described
from hi_codex.text import inert, one_line

_MOST_POINTS = 20
_POINT_CHARACTERS = 500
_TASK = """\
A coding agent's context window is nearly full. Write the handoff from which a fresh agent, with \
no memory of this session, will carry on. It gets the user's words, the commands with their exit \
codes and the state of git separately. Give it what those do not show: what is finished, why \
things were done as they were, what was tried and failed, and what comes next. [carried] entries \
come from the handoff before this one, and are kept for you: do not repeat a decision or a \
rejected alternative that is among them. One sentence a point. State only what the record shows."""


class NamedFile(msgspec.Struct):
    path: Annotated[str, described("From the workspace.")]
    role: Annotated[str, described("Its symbols that matter, and why.")] = ""


class HandoffAccount(msgspec.Struct):
    title: Annotated[str, described(f"The task, in at most {TITLE_CHARACTERS} characters.")] = ""
    done: Annotated[list[str], described("Steps finished in this session, in order.")] = []
    architecture: Annotated[
        list[str], described("The parts involved, and how data flows. Replaces what is carried.")
    ] = []
    decisions: Annotated[list[str], described("New decisions, each with its reason.")] = []
    rejected: Annotated[list[str], described("New dead ends and alternatives, and why not.")] = []
    reversed: Annotated[
        list[str], described("Labels, such as D2, of carried decisions that no longer hold.")
    ] = []
    files: Annotated[list[NamedFile], described("The files that the next agent needs.")] = []
    risks: Annotated[
        list[str], described("Open risks and unknowns. Replaces what is carried.")
    ] = []
    next_step: Annotated[str, described("The one concrete thing to do next.")] = ""
    blocked: Annotated[bool, described("Whether that step must wait for the user.")] = False


async def ask_for_account(
    side_call: SideCall, carried: Sequence[str], transcript: str, mask: Mask
) -> HandoffAccount:
    record = "\n".join([*carried, transcript])
    account = masked_and_shortened(
        await ask_about(side_call, _TASK, record, HandoffAccount, mask=mask), mask
    )
    if not (account.next_step or account.done):
        raise SideCallError("the model's answer had neither finished steps nor a next one")
    return account


def masked_and_shortened(account: HandoffAccount, mask: Mask) -> HandoffAccount:
    """Mask the account, and cut each of its points to one short line."""

    def line(text: str, limit: int = _POINT_CHARACTERS) -> str:
        return one_line(mask(inert(text)), limit)

    def lines(points: list[str]) -> list[str]:
        return list(filter(None, map(line, points)))[:_MOST_POINTS]

    files = [file for file in account.files if file.path.strip()][:_MOST_POINTS]
    return HandoffAccount(
        title=line(account.title, TITLE_CHARACTERS),
        done=lines(account.done),
        architecture=lines(account.architecture),
        decisions=lines(account.decisions),
        rejected=lines(account.rejected),
        reversed=lines(account.reversed),
        files=[NamedFile(line(file.path), line(file.role)) for file in files],
        risks=lines(account.risks),
        next_step=line(account.next_step),
        blocked=account.blocked,
    )
