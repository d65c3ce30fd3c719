"""The `transitions` machine, which every event must pass before it is applied."""

from hi_codex.records.run_record import State
from hi_codex.run import events
from hi_codex.run.table import TABLE


class StateMachine:
    """The moves in `TABLE`. An event from the wrong state raises `MachineError`."""

    state: State

    def __init__(self) -> None:
        from transitions import Machine

        self._machine = Machine(self, State, initial=State.STOPPED, auto_transitions=False)
        for kind, row in TABLE.items():
            if row.moves_to:
                self._machine.add_transition(kind.__name__, list(row.only_from), row.moves_to)

    def state_after(self, event: events.Event, before: State) -> State | None:
        """Return the state that the event leads to, or None if it never changes the state."""
        if (name := type(event).__name__) not in self._machine.events:
            return None
        self._machine.set_state(before)
        self._machine.dispatch(name)
        return self.state
