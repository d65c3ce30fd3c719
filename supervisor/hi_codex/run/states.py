"""Every state of a run and every way between them. The docs' diagram is drawn from this table."""

from enum import IntEnum, StrEnum

import msgspec

from hi_codex.codex.events import Question


class State(StrEnum):
    RUNNING = "RUNNING"
    WAITING = "WAITING"
    RETRYABLE_NETWORK = "RETRYABLE_NETWORK"
    USAGE_LIMITED = "USAGE_LIMITED"
    VERIFYING = "VERIFYING"
    HANDING_OFF = "HANDING_OFF"
    COMPLETE = "COMPLETE"
    ERROR = "ERROR"
    STOPPED = "STOPPED"


class Trigger(StrEnum):
    START = "start"
    PROGRESS = "progress"
    SILENCE = "silence"
    FAULT = "fault"
    LIMIT = "limit"
    VERIFY = "verify"
    RELAY = "relay"
    FINISH = "finish"
    FAIL = "fail"
    STOP = "stop"


ENDED = (State.COMPLETE, State.ERROR, State.STOPPED)
ACTIVE = tuple(state for state in State if state not in ENDED)
RETRYABLE = (State.WAITING, State.RETRYABLE_NETWORK, State.USAGE_LIMITED)  # what `retry` cuts short
_CODEX_ALIVE = (State.RUNNING, State.WAITING, State.RETRYABLE_NETWORK)

TABLE: dict[Trigger, tuple[tuple[State, ...], State]] = {
    Trigger.START: (ENDED, State.RUNNING),
    Trigger.PROGRESS: (ACTIVE, State.RUNNING),
    Trigger.SILENCE: ((State.RUNNING, State.RETRYABLE_NETWORK), State.WAITING),
    Trigger.FAULT: (_CODEX_ALIVE, State.RETRYABLE_NETWORK),
    Trigger.LIMIT: (_CODEX_ALIVE, State.USAGE_LIMITED),
    Trigger.VERIFY: ((State.RUNNING,), State.VERIFYING),
    Trigger.RELAY: (_CODEX_ALIVE, State.HANDING_OFF),
    Trigger.FINISH: ((State.RUNNING, State.VERIFYING), State.COMPLETE),
    Trigger.FAIL: (ACTIVE, State.ERROR),
    Trigger.STOP: (ACTIVE, State.STOPPED),
}


class ExitCode(IntEnum):
    COMPLETE = 0
    FAILED = 1
    BAD_USAGE = 2
    SPENT = 3  # a budget, or the patience with a check that never passes
    STOPPED = 4
    NEEDS_INPUT = 5


class Ending(msgspec.Struct, rename="camel", frozen=True):
    """How a stretch of work ends."""

    trigger: Trigger
    exit_code: int
    reason: str = ""
    more: str = ""  # the options that a resume needs
    model_usable: bool = False  # whether a side call may narrate the summary
    question: Question | None = None


class Lifecycle:
    """A move that the table lacks is our mistake, and raises `transitions.MachineError`."""

    state: State

    def __init__(self, initial: State) -> None:
        from transitions import Machine

        self._machine = Machine(self, states=State, initial=initial, auto_transitions=False)
        for trigger, (sources, destination) in TABLE.items():
            self._machine.add_transition(trigger.value, list(sources), destination)

    def fire(self, trigger: Trigger) -> State:
        self._machine.dispatch(trigger.value)
        return self.state
