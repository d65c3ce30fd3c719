"""Telling our own trigger words from what a user asks of the agent."""

from enum import Enum, auto

from hi_codex.triggers import summarize as report
from hi_codex.triggers.handoff import OFFERS, mode_asked_for


class Trigger(Enum):
    HOUSEKEEPING = auto()  # the turn only writes a report or tends a handoff
    TAKEOVER = auto()  # the turn goes on with an earlier session's work


def trigger_in(message: str) -> Trigger | None:
    mode = mode_asked_for(message)
    if mode in OFFERS:
        return Trigger.TAKEOVER
    return Trigger.HOUSEKEEPING if mode or report.parse(message) is not None else None
