"""The one error that a user is meant to read, and the remedies that it can name."""

from typing import NamedTuple


class JobName(NamedTuple):
    kind: str  # `run` or `batch`
    id: str


class Hint(NamedTuple):
    """What the user may want next. A terminal shows the command, and a page a button in its place.

    The button leads to `action`, which is one of `ACTIONS`, `show` or `diff`. Without one, only the
    command will do.
    """

    purpose: str
    command: str
    action: str | None = None
    job: JobName | None = None  # if it may be another than the one at hand


class HiCodexError(Exception):
    """Bad usage, configuration or input. The message says what happened and how to mend it.

    A front end that has buttons shows `problem`, and lays out the `remedies` itself.
    """

    exit_code = 2

    def __init__(self, problem: str = "", *remedies: Hint) -> None:
        super().__init__(" ".join([problem, *(f"{r.purpose}: `{r.command}`." for r in remedies)]))
        self.problem, self.remedies = problem, remedies
