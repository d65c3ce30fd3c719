"""What a person can tell a run."""

import msgspec

from hi_codex.run.data.record import ExitCode


class _Command(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An option that this version lacks makes a command unreadable, so it is never half obeyed."""


class Send(_Command, tag="send", frozen=True):
    text: str
    now: bool = False  # interrupt the turn for it
    note: bool = False  # add it to the unfinished turn
    budget: dict[str, int | str] = {}  # new bounds, by their keys in the settings' `budget`


class Retry(_Command, tag="retry", frozen=True):
    budget: dict[str, int | str] = {}


class Stop(_Command, tag="stop", frozen=True):
    reason: str = "Stopped by command."
    exit_code: int = ExitCode.STOPPED


class Drop(_Command, tag="drop", frozen=True):
    position: int  # among the waiting messages, from 0
    text: str  # which guards against a queue that has moved on


class ChooseModel(_Command, tag="model", frozen=True):
    model: str  # for the attempts that start from now on


Command = Send | Retry | Stop | Drop | ChooseModel
