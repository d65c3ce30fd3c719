"""The settings that a project still needs for a night's work: choosing, trying and saving them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from hi_codex.channels import masker
from hi_codex.codex.flags import parse_flags
from hi_codex.codex.sandbox import WORKSPACE_WRITE
from hi_codex.codex.user_config import would_be_read_only
from hi_codex.config import trust
from hi_codex.config.load import KEYS, Settings
from hi_codex.edits.settings_file import SettingsFile
from hi_codex.errors import HiCodexError
from hi_codex.files import confine
from hi_codex.paths import repository_root
from hi_codex.run.checks.trial import Result, Trial, try_checks
from hi_codex.run.launch.opening import Request
from hi_codex.workspace.excludes import exclude
from hi_codex.workspace.git import Git
from hi_codex.workspace.usual_checks import Candidate, usual_checks

__all__ = ["Candidate", "NightSettings", "Result", "Trial"]

MAX_TIME = "8h"
_WRITING = ("-s", WORKSPACE_WRITE)


class NightSettings:
    """What can be added to a project's file. A key that any source sets is left to that source."""

    def __init__(self, load: Callable[[], Settings]) -> None:
        first = load()
        path = first.project_file or first.directory / trust.PROJECT_FILES[0]
        confine(path, first.directory)
        self.file = SettingsFile(path)
        # Loaded after the file was read, so the text that is kept has passed the test of trust.
        self.settings = Request(origin=first.directory).settings()
        if repository_root(self.settings.workspace) is None:
            raise HiCodexError(
                f"{self.settings.workspace} is not in a git repository. Run `git init` there, "
                "and commit."
            )

    def candidates(self, check: str | None = None) -> list[Candidate]:
        """List the checks to try, each with any set-up. `check` is the user's own choice."""
        settings, folder = self.settings, self.settings.workspace
        if "until" in settings.sources:
            return []
        found = usual_checks(folder, Git(folder).names("ls-files", "-z"))
        if check is not None:
            same = [one for one in found if one.check == check]
            found = same or [Candidate(check), *(one._replace(check=check) for one in found)]
        has_worktree = settings.config.worktree.enabled or self._is_open("worktree.enabled")
        if not (has_worktree and self._is_open("worktree.setup")):
            found = [Candidate(one.check) for one in found]
        return [*dict.fromkeys(found)]

    def values(self, candidate: Candidate | None) -> dict[str, Any]:
        """Return the values to add, by their dotted keys."""
        check, setup = candidate or ("", "")
        wanted = {
            "until": check,
            "worktree.enabled": True,
            "worktree.setup": setup,
            "budget.maxTime": MAX_TIME,
        }
        values = {name: value for name, value in wanted.items() if value and self._is_open(name)}
        return values | self._sandbox()

    def trials(
        self, candidates: Sequence[Candidate], on_start: Callable[[str], None]
    ) -> Iterator[tuple[Candidate | None, Trial]]:
        """Try each candidate until one can run. Without any, try the settings as they are."""
        for candidate in [*candidates] or (None,):
            request = Request(origin=self.settings.directory, options=self.values(candidate))
            yield candidate, (trial := try_checks(request, on_start))
            if trial.result >= Result.FAILS:
                return

    def save(self, values: Mapping[str, Any]) -> bool:
        """Add the values and trust them. Return whether the file was also hidden from git."""
        path, settings = self.file.path, self.settings
        confine(path, settings.directory)
        is_extended = settings.sources.get("codexArgs") == str(path) and "codexArgs" in values
        self.file.add({**values, "codexArgs": _WRITING} if is_extended else values)
        # The file is not read again, so only what was trusted or is our own gets the approval.
        own = {name: value for name, value in values.items() if KEYS[name].guard}
        trust.approve(path, settings.guarded | own)
        root = repository_root(settings.directory)
        return bool(root and self.file.text is None and exclude(root, path))

    def _is_open(self, name: str) -> bool:
        return name not in self.settings.sources

    def _sandbox(self) -> dict[str, Any]:
        """Choose a sandbox if nothing does. A list replaces the one below, so that is repeated."""
        settings, given = self.settings, self.settings.config.codex_args
        if not would_be_read_only(parse_flags(given, settings.directory), settings.workspace):
            return {}
        source, text = settings.sources.get("codexArgs"), " ".join(given)
        if source != str(self.file.path) and masker(settings)(text) != text:
            raise HiCodexError(
                f'"codexArgs" in {source} holds a secret, so it is not copied into the project. '
                f'Add "-s", "{WORKSPACE_WRITE}" to it there, and run this again.'
            )
        return {"codexArgs": (*_WRITING, *given)}
