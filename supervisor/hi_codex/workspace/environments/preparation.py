"""Giving a worktree its dependencies, and making them lead into it."""

import contextlib
import os
import shutil
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import make_private_dir
from hi_codex.workspace.environments import (
    cargo,
    commands,
    go,
    layers,
    node,
    python,
    uv,
    virtualenvs,
)
from hi_codex.workspace.environments.folders import (
    copy_folder,
    is_real_folder,
    list_files,
    remove_folder,
    rewrite,
    write_text,
)
from hi_codex.workspace.environments.names import (
    LOCK_FILES,
    OWN_CACHE,
    holds_dependencies,
    is_virtual_environment,
)
from hi_codex.workspace.environments.notes import Notes, notes_folder, read_notes
from hi_codex.workspace.environments.spares import take_spare
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation
from hi_codex.workspace.environments.variables import moved_variables
from hi_codex.workspace.tree_paths import has_real_folders


def prepare(survey: Survey, source: Path | None, pool: Path | None) -> Notes:
    project, root, own = survey.project, survey.root, notes_folder(survey.root)
    remove_folder(own)  # what a kill left
    make_private_dir(own)
    notes = Notes(root=str(root), commands=list(survey.commands))
    notes.moves = {str(project): str(root), str(root): str(root), str(own): str(own)}
    notes.kept = commands.originals_to_copy(survey)
    for folder in (f"{path.rstrip('/')}/" for path in survey.others):
        original = project / folder
        if holds_dependencies(original) and original.is_dir() and (root / folder).parent.is_dir():
            notes.copied.append(folder)
            notes.moves[str(original.resolve())] = str(root / folder)
    notes.files = [path for path in survey.ignored if path.rpartition("/")[2] in LOCK_FILES]
    sites = python.plan(survey, notes)
    for ecosystem in (uv, cargo, go):
        ecosystem.plan(survey, notes)

    if any(OWN_CACHE in value for value in (notes.variables | notes.agent_variables).values()):
        notes.folders.append(OWN_CACHE)
        if is_real_folder(root, OWN_CACHE, create=True):
            write_text(root / OWN_CACHE / ".gitignore", "*\n")
    _copy_folders(survey, notes, source, pool)
    notes.files = [path for path in sorted(set(notes.files)) if _copy_ignored(survey, notes, path)]
    _adopt_folders(survey, notes, done=set(notes.copied))
    notes.variables = moved_variables(survey.inherited, notes) | notes.variables

    commands.require_worktree_paths(survey, notes)
    for site in sites:
        virtualenvs.require_worktree_imports(survey, site, after_setup=False)
    for folder in notes.folders:
        node.require_linked_packages(survey, root / folder)
    return notes


def admit(survey: Survey, notes: Notes) -> None:
    """Note the commands that a resume has added, or refuse them."""
    notes.kept += commands.originals_to_copy(survey)
    commands.require_worktree_paths(survey, notes)
    python.require_planned(survey, notes)
    notes.commands += survey.commands


def verify(survey: Survey, notes: Notes) -> None:
    """Repoint what a set-up has made, or refuse it."""
    _adopt_folders(survey, notes, done=set())
    layered = list(notes_folder(survey.root).glob("python-*"))
    for layer in layered:
        _repoint(layer, layer, layers.translation_for(notes), links=False)
    folders = (folder for folder in notes.folders if is_real_folder(survey.root, folder))
    for prefix in (*layered, *(survey.root / folder for folder in folders)):
        for site in virtualenvs.site_folders(prefix):
            virtualenvs.require_worktree_imports(survey, site, after_setup=True)


def _copy_folders(survey: Survey, notes: Notes, source: Path | None, pool: Path | None) -> None:
    """Copy and repoint each folder beside the worktree, so that it arrives whole."""
    project, root = survey.project, survey.root
    origins = {folder: (project / folder).resolve() for folder in notes.copied}
    if source and (theirs := read_notes(notes_folder(source))):
        folders = _folders_in(Survey(project, source, {}, ()), theirs)
        real = (folder for folder in folders if is_real_folder(source, folder))
        origins |= {folder: source / folder for folder in real}
    origins = {
        folder: origin
        for folder, origin in origins.items()
        if has_real_folders(root, folder[:-1], create=True) and not os.path.lexists(root / folder)
    }
    notes.copied, notes.origin = sorted(origins), "" if source else _state_of(origins)
    draft, earlier, spare = notes_folder(root) / "draft", source, None
    if pool and origins and not source:
        spare = take_spare(pool, draft, notes.origin, survey.manifests_digest())
    if spare:
        earlier, notes.manifests = Path(spare.root), spare.manifests
    translation = Translation(notes.moves | ({str(earlier): str(root)} if earlier else {}))
    for folder, origin in origins.items():
        copy = draft / "files" / folder
        if not spare:
            copy_folder(origin, copy)
        _repoint(copy, Path(spare.root, folder) if spare else origin, translation)
        if is_virtual_environment(copy):
            layers.cover_shared_packages(copy, survey, translation)
        copy.rename(root / folder)
    notes.folders += notes.copied
    remove_folder(draft)


def _state_of(origins: dict[str, Path]) -> str:
    """Describe the user's dependencies so that installing or removing one makes a difference."""
    places = [
        place
        for _, origin in sorted(origins.items())
        for place in (origin, origin / ".package-lock.json", *virtualenvs.site_folders(origin))
    ]
    return ascii([(str(place), place.stat().st_mtime_ns) for place in places if place.exists()])


def _adopt_folders(survey: Survey, notes: Notes, done: set[str]) -> None:
    """Repoint the dependency folders that a set-up or `.worktreeinclude` put in the worktree."""
    root, translation = survey.root, Translation(notes.moves)
    for folder in sorted(_folders_in(survey, notes) - done):
        at = root / folder
        if is_real_folder(root, folder):
            _repoint(at, at, translation)
            if is_virtual_environment(at):
                layers.cover_shared_packages(at, survey, translation)
            if folder not in notes.folders:
                notes.folders.append(folder)
        elif translation.path(target := os.path.realpath(at)) != target:
            raise HiCodexError(
                f"{at} is a link to your own {target}, so the checks would test your checkout. "
                'Remove the link, and take it out of "worktree.setup": a worktree gets a copy.'
            )


def _folders_in(survey: Survey, notes: Notes) -> set[str]:
    """List a worktree's dependency folders. A new `vendor` is none, as it may be for the commit."""
    others = {f"{path.rstrip('/')}/" for path in survey.worktree_others()}
    folders = {folder for folder in others if Path(folder).name != "vendor"} | {*notes.folders}
    return {folder for folder in folders if holds_dependencies(survey.root / folder)}


def _repoint(folder: Path, origin: Path, translation: Translation, *, links: bool = True) -> None:
    """Translate the paths in a folder of dependencies that was made at `origin`."""
    files = []
    for path, entry in list_files(folder).items():
        if not entry.is_symlink():
            files.append(path)
        elif links and not path.startswith(("bin/python", "bin/pypy")):
            _repoint_link(folder / path, origin / path, translation)
    if is_virtual_environment(folder):
        virtualenvs.repoint(folder, files, translation)
    elif folder.name == "node_modules":
        node.repoint(folder, files, translation)


def _repoint_link(link: Path, origin: Path, translation: Translation) -> None:
    target = os.readlink(link)  # noqa: PTH115
    wanted = translation.path(os.path.normpath(origin.parent / target))
    place = translation.path(str(origin.parent))
    if os.path.normpath(os.path.join(place, target)) != wanted:  # noqa: PTH118
        link.unlink()
        link.symlink_to(wanted)


def _copy_ignored(survey: Survey, notes: Notes, path: str) -> bool:
    """Copy a file that belongs to the dependencies, unless the worktree has one of that name."""
    old, new = survey.project / path, survey.root / path
    is_settings = ".cargo" in new.parts
    if not has_real_folders(survey.root, path.rstrip("/"), create=is_settings):
        return False
    if os.path.lexists(new):
        return False
    with contextlib.suppress(FileNotFoundError):
        if path.endswith("/"):
            shutil.copytree(old, new, symlinks=True)
        else:
            shutil.copy2(old, new, follow_symlinks=False)
        if is_settings:
            rewrite(new, Translation(notes.moves).text)
        return True
    return False
