"""What the proposals about a branch need of the job that owns it."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hi_codex.config.load import Settings
from hi_codex.jobs.commands import Command, Effect
from hi_codex.run.launch.opening import require_trust
from hi_codex.status.status import Status

if TYPE_CHECKING:
    from hi_codex.github.body import Description
    from hi_codex.records.pull_request import PullRequest
    from hi_codex.run.changes.branches import Branch, Landed
    from hi_codex.workspace.commits import Unlanded
    from hi_codex.workspace.landing import Landing


@dataclass(frozen=True)
class Caller:
    """What differs between the front ends."""

    vet: Callable[[Callable[[], Settings]], Settings] = require_trust  # a terminal may ask the user
    on_check: Callable[[str], None] = lambda _: None  # a landing is about to run this command
    # For the server, the job's saved variables, such as PATH, replace those of the caller.
    is_server: bool = False
    agrees: Callable[[str], bool] = lambda _: False  # asks a person, for whom `--yes` cannot speak


ANYBODY = Caller()


class BranchOwner(abc.ABC):
    id: str
    caller: Caller

    @property
    @abc.abstractmethod
    def kind(self) -> str: ...

    @abc.abstractmethod
    def status(self) -> Status: ...

    @abc.abstractmethod
    def settings(self) -> Settings: ...

    @abc.abstractmethod
    def command(self, command: Command) -> Effect | None:
        """Give the job a command and wait until it has acted, starting a supervisor if needed."""

    @abc.abstractmethod
    def branch(self) -> "Branch":
        """Return the job's branch. Raise an error if it has none or is still at work."""

    def branch_to_land(self) -> "Branch":
        """Return the branch, unless the job's work is on others."""
        return self.branch()

    @abc.abstractmethod
    def land(self, branch: "Branch", plan: "Landing", squash_message: str | None) -> "Landed": ...

    @abc.abstractmethod
    def unlanded(self) -> "Unlanded": ...

    @abc.abstractmethod
    def discard(self) -> str | None:
        """Remove the job's worktrees and branches, and return the last commit of its own."""

    @abc.abstractmethod
    def description(self) -> "Description":
        """Describe the work for a reviewer."""

    @abc.abstractmethod
    def note_pull_request(self, pull: "PullRequest") -> None: ...

    @abc.abstractmethod
    def hand_back(self) -> list[str]:
        """Set Codex to work on a merge of the target, and return any conflicts that it knows."""
