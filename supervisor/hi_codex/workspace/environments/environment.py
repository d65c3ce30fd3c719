"""A worktree's environment. The code that copies is imported late, as most launches need none."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.folders import is_real_folder, remove_folder
from hi_codex.workspace.environments.names import OWN_CACHE
from hi_codex.workspace.environments.notes import Notes, notes_folder, read_notes, write_notes
from hi_codex.workspace.environments.spares import pool_folder, put_spare
from hi_codex.workspace.environments.stamps import (
    differences,
    read_stamps,
    take_stamps,
    write_stamps,
)
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation
from hi_codex.workspace.environments.variables import moved_variables, search_path
from hi_codex.workspace.tree_paths import has_real_folders


class Environment:
    """The dependencies of the worktree at `root`, which come from the checkout at `project`."""

    def __init__(self, project: Path, root: Path) -> None:
        self._project, self._root, self._own = project, root, notes_folder(root)

    def prepare(
        self,
        inherited: Mapping[str, str],
        commands: Sequence[str],
        *,
        source: Path | None = None,
        pool: str | None = None,
        prefix: str = "",
    ) -> None:
        """Give the worktree its dependencies, once. Refuse if `commands` would not test it.

        They come from the worktree `source`, from a spare in `pool`, or else from the checkout.
        `prefix` is the place in the repository where the commands run.
        """
        notes = read_notes(self._own)
        added = [command for command in commands if notes and command not in notes.commands]
        if notes and not added:
            return
        from hi_codex.workspace.environments import preparation

        if notes:
            with self._explained():
                preparation.admit(
                    Survey(self._project, self._root, inherited, added, prefix), notes
                )
                write_notes(self._own, notes)
            return
        survey = Survey(self._project, self._root, inherited, commands, prefix)
        spares = pool_folder(self._root.parent, pool) if pool else None
        with self._explained():
            notes = preparation.prepare(survey, source, spares)
            write_stamps(self._own, take_stamps(self._root, notes.folders))
            write_notes(self._own, notes)  # last, so that after a kill it all happens again

    def verify(self, inherited: Mapping[str, str]) -> None:
        """Repoint what a set-up made lead into the checkout, or refuse it."""
        from hi_codex.workspace.environments import preparation

        if notes := read_notes(self._own):
            with self._explained():
                survey = Survey(self._project, self._root, inherited, notes.commands)
                preparation.verify(survey, notes)
                write_notes(self._own, notes)

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that differ in the worktree."""
        notes = self._notes()
        variables = moved_variables(inherited, notes) | notes.variables
        if (path := search_path(inherited, notes)) != inherited.get("PATH", os.defpath):
            variables["PATH"] = path
        return {name: value for name, value in variables.items() if inherited.get(name) != value}

    def agent_variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return `variables`, and those that let the tools work in Codex's sandbox."""
        return self.variables(inherited) | self._notes().agent_variables

    def command(self, command: str) -> str:
        """Translate the paths in a check or a set-up command."""
        notes = self._notes()
        translation = Translation(notes.moves)
        return translation.shell(command, lambda new: os.path.normpath(new) not in notes.kept)

    def message(self, text: str) -> str:
        """Translate the paths in a message, except those of what only the checkout has."""

        def is_wanted(new: str) -> bool:
            old = str(self._project) + new.removeprefix(str(self._root))
            return os.path.lexists(new) or not os.path.lexists(old)

        root = str(self._root)
        return Translation({str(self._project): root, root: root}).text(text, is_wanted)

    def folders(self) -> list[str]:
        """List the worktree's dependency folders, from its root."""
        return self._notes().folders

    def writable_folders(self, *, installs: bool) -> list[Path]:
        """List where a command must write, even if it runs in a subfolder of the worktree."""
        if installs:
            return [self._root, *self._own.glob("python-*")]
        cache = self._root / OWN_CACHE
        if not any(value.startswith(str(cache)) for value in self._notes().variables.values()):
            return []
        with contextlib.suppress(OSError):
            cache.mkdir()
        return [] if cache.is_symlink() else [cache]

    def files(self) -> list[str]:
        """List the other ignored paths that were copied in, such as a lock file or an egg-info."""
        return self._notes().files

    def mark_unchanged(self) -> None:
        if not (notes := read_notes(self._own)):
            return
        stamps = take_stamps(self._root, notes.folders)
        if differences(read_stamps(self._own), stamps)[0]:
            notes.manifests = Survey(self._project, self._root, {}, ()).manifests_digest()
            write_notes(self._own, notes)
        write_stamps(self._own, stamps)

    def changed_files(self) -> list[str]:
        """List the dependency files that have changed since `mark_unchanged`, less the caches."""
        return self._differences()[0]

    def remove(self, *, pool: str | None = None) -> None:
        """Remove what lies beside the worktree. With `pool`, keep unchanged dependencies there."""
        if pool:
            with contextlib.suppress(OSError, HiCodexError):  # the next task copies instead
                self._keep_as_spare(pool_folder(self._root.parent, pool))
        with self._explained():
            remove_folder(self._own)

    def _keep_as_spare(self, pool: Path) -> None:
        notes = self._notes()
        are_there = all(is_real_folder(self._root, folder) for folder in notes.copied)
        if not (notes.copied and notes.origin and are_there):
            return
        changed, caches = self._differences()
        if not changed:
            for path in caches:  # one task's must not decide another's checks
                if has_real_folders(self._root, path):
                    (self._root / path).unlink(missing_ok=True)
            put_spare(pool, self._own / "draft", notes)

    def _differences(self) -> tuple[list[str], list[str]]:
        return differences(read_stamps(self._own), take_stamps(self._root, self.folders()))

    def _notes(self) -> Notes:
        root = str(self._root)
        unprepared = Notes(root=root, moves={str(self._project): root, root: root})
        return read_notes(self._own) or unprepared

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HiCodexError(
                f"The dependencies of {self._root} could not be read or written ({error}). See "
                "that the disk has room and that the files are yours."
            ) from None


def remove_pool(worktrees_folder: Path, pool: str) -> None:
    """Remove a batch's spare environments."""
    remove_folder(pool_folder(worktrees_folder, pool))
