"""What a batch's resume needs. It is exact, so it is kept where the agent cannot write."""

from typing import Any

import msgspec

from hi_codex.codex.flags import Flag
from hi_codex.file_format import FORMAT
from hi_codex.records.pull_request import Publication
from hi_codex.workspace.worktrees import Span, Worktree


class SavedBatch(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    id: str
    preamble: str
    texts: dict[str, str]  # by task
    titles: dict[str, str]
    done_before: list[str]  # the titles of the tasks that were ticked in the plan
    plan_checks: list[str]
    branch: Worktree  # which is never checked out, so its `root` does not exist
    span: Span | None = None  # of the branch's work, when it last landed
    publication: Publication | None = None  # if `--pr` was given
    origin: str  # where the batch was started
    directory: str  # where the settings are looked up
    workspace: str
    codex_home: str
    environment: dict[str, str] = {}  # where programs are found, for a resume by the server
    config_file: str | None = None
    options: dict[str, Any] = {}  # the settings that each task's run gets, by dotted key
    former_options: list[tuple[str, Any]] = []  # the values that a resume has replaced
    flags: list[Flag] = []
    max_seconds: float | None = None  # these three bound the whole batch
    max_tokens: int | None = None
    max_cost: float | None = None

    @property
    def checks(self) -> list[str]:
        """List the user's own checks, and then the plan's."""
        return list(self.options.get("until", ()))
