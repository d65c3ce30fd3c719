"""What is known of a checkout, its worktree and the commands that will run there."""

import functools
import hashlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.folders import read_text
from hi_codex.workspace.environments.names import is_manifest
from hi_codex.workspace.git import Git
from hi_codex.workspace.tree_paths import has_real_folders, is_within

_OTHERS = ("ls-files", "-z", "--others", "--directory")
_INSTALLS = re.compile(r"\b(install|sync|develop|uv run|tox|nox)\b")


@dataclass
class Survey:
    project: Path
    root: Path
    inherited: Mapping[str, str]
    commands: Sequence[str]
    prefix: str = ""  # where in the repository the commands run

    @functools.cached_property
    def others(self) -> list[str]:
        """The checkout's files that git does not track. A folder of such files is one entry."""
        return Git(self.project, workspace=self.root).names(*_OTHERS)

    @functools.cached_property
    def ignored(self) -> list[str]:
        if not self.others:
            return []
        git = Git(self.project, workspace=self.root)
        return git.names(*_OTHERS, "--ignored", "--exclude-standard")

    @functools.cached_property
    def manifests(self) -> list[str]:
        """The manifests and lock files that git tracks in the worktree."""
        paths = filter(is_manifest, self._worktree_git.names("ls-files", "-z"))
        return [path for path in paths if self.holds(path)]

    @functools.cached_property
    def words(self) -> list[str]:
        return [word for one in self.commands for part in simple_commands(one) for word in part]

    @property
    def installing(self) -> int:
        """How many of the commands install something."""
        return sum(bool(_INSTALLS.search(command)) for command in self.commands)

    def is_untracked(self, path: str) -> bool:
        return is_within(path, self.others) and os.path.lexists(self.project / path)

    def is_ignored(self, path: str) -> bool:
        return is_within(path, self.ignored) and os.path.lexists(self.project / path)

    def worktree_others(self) -> list[str]:
        return self._worktree_git.names(*_OTHERS)

    def named(self, name: str) -> list[str]:
        """List the manifests that have this name."""
        return [path for path in self.manifests if path.rpartition("/")[2] == name]

    def holds(self, path: str) -> bool:
        """Tell whether the worktree has this file, with no link on the way to it."""
        file = self.root / path
        return has_real_folders(self.root, path) and not file.is_symlink() and file.is_file()

    def manifests_digest(self) -> str:
        texts = (f"{path}\0{read_text(self.root / path)}" for path in self.manifests)
        return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()

    def locate(self, word: str) -> Path:
        """Return what a word of a command would name in the user's checkout."""
        word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|\Z)", lambda _: str(Path.home()), word)
        return Path(os.path.normpath(self.project / self.prefix / word))

    def require_portable(self, manifest: str, path: str) -> None:
        """Refuse a dependency by path that would be the user's checkout, or would be missing."""
        here, there = (
            Path(os.path.normpath((top / manifest).parent / path))
            for top in (self.root, self.project)
        )
        if here.is_relative_to(self.root) or not os.path.lexists(there):
            return
        if not os.path.lexists(here):
            raise HiCodexError(
                f"{manifest} depends on {path}, which is not there as seen from a worktree. Give "
                f"its absolute path, or run `{shlex.join(['ln', '-s', str(there), str(here)])}`."
            )
        if Path(os.path.realpath(here)).is_relative_to(self.project):
            raise HiCodexError(
                f"{manifest} depends on {path}, so the checks would test your checkout and not "
                "the worktree. Write it as a relative path inside the project, and commit that."
            )

    @functools.cached_property
    def _worktree_git(self) -> Git:
        """Git in the worktree. The `.git` file there is not asked, as it could be rewritten."""
        common = self.project / ".git"
        if not common.is_dir():
            where = ("rev-parse", "--path-format=absolute", "--git-common-dir")
            common = Path(Git(self.project).line(*where))
        for link in common.glob("worktrees/*/gitdir"):
            leads_to = link.parent / read_text(link).removesuffix("\n")
            if Path(os.path.normpath(leads_to)) == self.root / ".git":
                return Git(self.root, link.parent, self.project)
        raise HiCodexError(f"{self.root} is no longer a worktree of {self.project}. Discard it.")


def simple_commands(command: str) -> list[list[str]]:
    """Split a shell command into the words of each program, less the files that get its output."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    parts: list[list[str]] = [[]]
    previous = ""
    try:
        for word in lexer:
            if word and not word.strip("();|&"):
                parts.append([])
            elif word.strip("<>&") and not previous.endswith((">", ">&")):
                parts[-1].append(word)
            previous = word
    except ValueError:
        pass  # the shell will say which quote is open
    return [part for part in parts if part]
