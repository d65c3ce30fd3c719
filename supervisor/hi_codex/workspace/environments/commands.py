"""Refusing a check or set-up command that would use the user's checkout from a worktree."""

import os
import re
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.folders import read_script
from hi_codex.workspace.environments.names import is_dependency_or_cache
from hi_codex.workspace.environments.notes import Notes
from hi_codex.workspace.environments.survey import Survey, simple_commands
from hi_codex.workspace.environments.translation import Translation

_ABSOLUTE = ("/", "~", "$HOME", "${HOME}")


def originals_to_copy(survey: Survey) -> list[str]:
    """List the translations to withhold, as in `cp ~/project/.env .`, which needs the original."""
    translation, kept = Translation({str(survey.project): str(survey.root)}), []
    for part in (part for command in survey.commands for part in simple_commands(command)):
        for word in part[1:-1] if part[0] in ("cp", "rsync") else ():
            old = str(survey.locate(word))
            if word.startswith(_ABSOLUTE) and not os.path.lexists(new := translation.path(old)):
                kept.append(new)
    return kept


def require_worktree_paths(survey: Survey, notes: Notes) -> None:
    translation = Translation(notes.moves)
    for command in survey.commands:
        translated = translation.shell(command, lambda new: os.path.normpath(new) not in notes.kept)
        for word in (word for part in simple_commands(translated) for word in part):
            old = str(survey.locate(word.rpartition("=")[2]))
            new = translation.path(old)
            if word.rpartition("=")[2].startswith(_ABSOLUTE) and new not in (old, *notes.kept):
                raise HiCodexError(
                    f"`{command}` names {old} in a way that cannot be translated for a worktree. "
                    "Write it as a relative path."
                )
        for word in (word for part in simple_commands(command) for word in part):
            _require_in_worktree(survey, notes, command, word)
            _refuse_changing_folder(survey, word)


def _require_in_worktree(survey: Survey, notes: Notes, command: str, word: str) -> None:
    old = survey.locate(word.partition("::")[0])
    new = Path(Translation(notes.moves).path(str(old)))
    if not new.is_relative_to(survey.root) or str(new) in notes.kept:
        return
    path = new.relative_to(survey.root).as_posix()
    if os.path.lexists(new) or not os.path.lexists(old):
        return
    if is_dependency_or_cache(survey.project, path):
        return
    # A relative path cannot test the checkout, and an ignored one may be what the command builds.
    is_script = "/" in word or os.path.splitext(word)[1] in (".py", ".sh", ".js")  # noqa: PTH122
    is_uncommitted = is_script and survey.is_untracked(path) and not survey.is_ignored(path)
    if word.startswith(_ABSOLUTE) or (is_uncommitted and old.is_file()):
        raise HiCodexError(
            f"`{command}` names {path}, which is in your checkout but not in a worktree. Commit "
            "it, or, if git ignores it, list it in .worktreeinclude."
        )


def _refuse_changing_folder(survey: Survey, word: str) -> None:
    script = read_script(survey.locate(word))
    if not (script.startswith("#!") or word.endswith(".sh")):
        return
    translation = Translation({str(survey.project): str(survey.root)})
    for line in re.findall(r"(?m)^[^#\n]*?\b((?:cd|pushd) [^;&|\n]+)", script):
        if translation.shell(line) != line:
            raise HiCodexError(
                f"{word} runs `{line.strip()}`, so it would test your checkout and not the "
                "worktree. Let it run in the folder where it is started."
            )
