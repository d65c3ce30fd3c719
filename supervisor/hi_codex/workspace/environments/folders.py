"""Copying, listing and rewriting a folder of dependencies. No link in it is ever followed."""

import contextlib
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import read_regular, write_atomically
from hi_codex.process.programs import find_program, safe_environment
from hi_codex.text import one_line
from hi_codex.workspace.tree_paths import has_real_folders

_LARGEST_SCRIPT_BYTES = 10_000_000
_CLONE_OPTIONS = {"linux": ["-a", "--reflink=auto"], "darwin": ["-a", "-c"]}


def is_real_folder(root: Path, folder: str, *, create: bool = False) -> bool:
    """Tell whether a folder is there, and neither it nor one above it is a link."""
    return has_real_folders(root, f"{folder}any", create=create)


def copy_folder(source: Path, target: Path) -> None:
    """Copy a folder to a new place, with reflinks where the file system has them."""
    target.parent.mkdir(parents=True, exist_ok=True)
    options, program = _CLONE_OPTIONS.get(sys.platform), find_program("cp", source)
    if not (options and program):
        shutil.copytree(source, target, symlinks=True)
        return
    done = subprocess.run(
        [program, *options, str(source), str(target)],
        env=safe_environment(source),
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise HiCodexError(
            f"{source} could not be copied for the worktree. Make it readable, and see that the "
            f"disk has room. {one_line(done.stderr.decode(errors='replace'), 300)}"
        )


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():  # some folder in it is read-only
        for at, names, _ in os.walk(folder):
            for inner in (Path(at, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)


def list_files(folder: Path) -> dict[str, os.DirEntry[str]]:
    """Find every file and link below a folder, by its path from there."""
    found, waiting = {}, [""]
    while waiting:
        inner = waiting.pop()
        with contextlib.suppress(OSError), os.scandir(f"{folder}/{inner}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{inner}{entry.name}/")
                else:
                    found[inner + entry.name] = entry
    return found


def read_text(file: Path) -> str:
    """Read a file so that writing it back loses no byte. One that cannot be read is empty."""
    try:
        return os.fsdecode(read_regular(file))
    except OSError:
        return ""


def read_script(file: Path) -> str:
    """Read a file unless it is binary or very large, as no script is."""
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT_BYTES:
            with file.open("rb") as opened:
                if b"\0" not in (start := opened.read(512)):
                    return os.fsdecode(start + opened.read())
    return ""


def write_text(file: Path, text: str, mode: int = 0o644) -> None:
    """Replace a file and never write into it, as it may be a hard link into a tool's store."""
    write_atomically(file, os.fsencode(text), mode=mode, sync=False)


def rewrite(file: Path, change: Callable[[str], str]) -> bool:
    """Change a text file, and tell whether that made a difference."""
    old = read_script(file)
    if not old or (new := change(old)) == old:
        return False
    write_text(file, new, stat.S_IMODE(file.stat().st_mode))
    return True
