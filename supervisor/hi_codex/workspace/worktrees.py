"""A run's own branch and git worktree: making them and removing them."""

import contextlib
import dataclasses
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import platformdirs

from hi_codex.errors import HiCodexError
from hi_codex.files import make_private_dir, read_regular, write_atomically
from hi_codex.locks import locked
from hi_codex.paths import key_of, repository_root, state_dir
from hi_codex.workspace.checkpoints.store import read_head
from hi_codex.workspace.filters import (
    filter_names,
    filter_settings,
    store_filters,
    stored_filters,
)
from hi_codex.workspace.git import Git, GitMissingError, NotARepositoryError
from hi_codex.workspace.includes import copy_files, files_to_include
from hi_codex.workspace.status import commit_of, version

if TYPE_CHECKING:
    from hi_codex.workspace.environments.environment import Environment

# Git cannot have a branch `hi-codex/NAME` beside one named `hi-codex`, so the second is for that.
BRANCH_PREFIXES = ("hi-codex/", "hi-codex-")
CHECKOUT_SECONDS = 1800

_INCLUDED = "hi-codex-included"  # beside the worktree's index, where the agent cannot write
_SCRATCH = ".merged"
_LFS_POINTER = b"version https://git-lfs"


class Span(msgspec.Struct, frozen=True):
    """The two commits between which a branch's own work lies."""

    start: str
    tip: str


class Worktree(msgspec.Struct, frozen=True, kw_only=True):
    """A worktree. It says where git runs and what is deleted, so the agent must not edit it."""

    project: str  # the root of the user's checkout
    root: str
    git_dir: str  # noted at the start, since the `.git` file in `root` could be rewritten
    prefix: str  # the workspace's place in the repository
    branch: str
    base: str  # the commit that it started from
    target: str | None  # the branch that it lands in

    @property
    def workspace(self) -> Path:
        return Path(self.root, self.prefix)

    @property
    def exists(self) -> bool:
        return Path(self.root).is_dir() and Path(self.git_dir).is_dir()

    @property
    def environment(self) -> "Environment":
        from hi_codex.workspace.environments.environment import Environment

        return Environment(Path(self.project), Path(self.root))

    @property
    def kept_folder(self) -> Path:
        """Return where the agent's uncommitted files go when the worktree is removed."""
        return Path(f"{self.root}.kept")

    @property
    def hook_folder(self) -> str:
        """Return the throwaway folder in which a git hook runs."""
        return f"{self.root}.hook"

    def tip(self) -> str | None:
        """Return the branch's commit. Lists of runs ask often, so git is spared where it can be."""
        git, ref = self.project_git(), f"refs/heads/{self.branch}"
        with contextlib.suppress(OSError):
            if (commit := read_regular(common_dir(git) / ref).strip()).isalnum():
                return commit.decode()
        return commit_of(git, ref)

    def tree_of(self, commit: str) -> str:
        return self.project_git().line("rev-parse", f"{commit}^{{tree}}")

    def places(self, exclude: Collection[Path]) -> set[str]:
        """Name the environment's folders and `exclude` from the root, as files and as folders."""
        root, names = Path(self.root), set(self.environment.folders())
        for path in (self.workspace / one for one in exclude):
            if root in path.parents:
                name = path.relative_to(root).as_posix()
                names |= {name, f"{name}/"}
        return names

    def without_paths(self, text: str) -> str:
        """Take this machine's folders out of a text that is to be published."""
        text = text.replace("file:///", "/")
        text = re.sub(
            rf"{re.escape(str(Path(self.root).parent))}/[\w.-]+", lambda _: self.project, text
        )
        for folder, name in ((self.project, ""), (str(Path.home()), "~/")):
            if len(folder) > 1:
                text = re.sub(rf"(?<![\w/.]){re.escape(folder)}/", name, text)
                text = re.sub(rf"(?<![\w/.]){re.escape(folder)}(?![\w-])", name[:1] or ".", text)
        return text

    def git(self) -> Git:
        if not self.exists:
            raise HiCodexError(
                f"The worktree {self.root} is gone. Unless it was discarded, its commits are "
                f"still on the branch {self.branch}."
            )
        root, git_dir = Path(self.root), Path(self.git_dir)
        project, filters = Path(self.project), self.filters()
        return Git(root, git_dir, project, filters=filters, seconds=CHECKOUT_SECONDS)

    def filters(self) -> dict[str, str]:
        """Return the settings for the user's filters, which a scratch checkout shares."""
        return stored_filters(self.root.removesuffix(_SCRATCH))

    def project_git(self) -> Git:
        return Git(Path(self.project), workspace=Path(self.root), seconds=CHECKOUT_SECONDS)

    def included(self) -> set[str]:
        """Return the ignored files that were copied in."""
        return set(os.fsdecode(Path(self.git_dir, _INCLUDED).read_bytes()).split("\0"))


def worktrees_folder(project: Path) -> Path:
    """Return where the project's worktrees go. The agent must not work in the state folder."""
    data = platformdirs.user_data_path("hi-codex-worktrees", appauthor=False)
    return data / f"{project.name}-{key_of(project)[:8]}"


def create_worktree(worktree: Worktree) -> Worktree:
    """Make the branch that `plan_worktree` has described, and check it out."""
    try:
        return _check_out(worktree, "--no-track", "-b", worktree.branch)
    except BaseException:
        discard(worktree)
        raise


def plan_worktree(workspace: Path, name: str, *, start: str | None = None) -> Worktree:
    """Describe a worktree on the branch `hi-codex/<name>`, and change nothing.

    It begins at the branch `start`, or else at HEAD, and it lands where it began.
    """
    workspace = workspace.resolve()
    project, head = repository_root(workspace), read_head(workspace)
    if not project or not head:
        raise NotARepositoryError(
            f"A worktree needs a git repository, and {workspace} is not in one that git can read. "
            "Run `git init` there, and commit."
        )
    git = Git(project)
    if version(git) < (2, 38):  # the first whose `merge-tree` can merge without a checkout
        raise GitMissingError("Worktrees need git 2.38 or later. Upgrade git.")
    if not (base := commit_of(git, f"refs/heads/{start}") if start else head.commit):
        raise HiCodexError(
            f"{project} has no branch {start} to start from. Restore it."
            if start
            else f"A worktree starts from a commit, and {project} has none. Make one first."
        )
    usual, spare = BRANCH_PREFIXES
    prefix = spare if commit_of(git, f"refs/heads/{usual.rstrip('/')}") else usual
    root, branch = worktrees_folder(project).resolve() / name, prefix + name
    if root.is_relative_to(project) and project != Path.home().resolve():
        raise HiCodexError(f"{root} is inside the project. Set XDG_DATA_HOME to another folder.")
    if os.path.lexists(root) or commit_of(git, f"refs/heads/{branch}"):
        raise HiCodexError(f"The branch {branch} or {root} exists already. Discard that run first.")
    return Worktree(
        project=str(project),
        root=str(root),
        git_dir="",
        prefix="".join(f"{part}/" for part in workspace.relative_to(project).parts),
        branch=branch,
        base=base,
        target=start or head.branch,
    )


@contextlib.contextmanager
def scratch_checkout(
    worktree: Worktree, commit: str, pool: str | None = None
) -> Iterator[Worktree]:
    """Check out `commit` beside the worktree, and remove that again after the block."""
    scratch = msgspec.structs.replace(worktree, root=_scratch_root(worktree), base=commit)
    _remove(worktree, scratch.root)  # one that a kill left
    try:
        yield _check_out(scratch, "--detach")
    finally:
        _remove(worktree, scratch.root, pool=pool)


def discard(worktree: Worktree, pool: str | None = None) -> str | None:
    """Remove the worktree and its branch, whatever they hold. Return the last commit.

    Its environment may go to a batch's `pool`, for another task to take.
    """
    git = worktree.project_git()
    last = commit_of(git, f"refs/heads/{worktree.branch}")
    elsewhere = checkouts(git).get(worktree.branch)
    if elsewhere and elsewhere != Path(worktree.root):
        raise HiCodexError(
            f"{worktree.branch} is checked out in {elsewhere}. Switch branches there first."
        )
    _remove(worktree, _scratch_root(worktree), worktree.hook_folder, worktree.root, pool=pool)
    store_filters(worktree.root, {})
    if last:
        git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", last)
    return last


def smudge_files(worktree: Worktree) -> None:
    """Check out a new worktree's filtered files again, now that its filters are stored."""
    git = worktree.git()
    if git.filters and (paths := filter_names(git, git.names("ls-files", "-z"), git.filters)):
        files = [path for path in paths if not (git.directory / path).is_dir()]
        for path in files:
            (git.directory / path).unlink(missing_ok=True)
        listed = [os.fsencode(path) + b"\0" for path in files]
        git.run("checkout-index", "-u", "-z", "--stdin", stdin=listed)
        # Each later `git status` would filter all the files that are as new as the index.
        time.sleep(1.05 - time.time() % 1)
        Path(worktree.git_dir, "index").touch()


def checkouts(git: Git) -> dict[str, Path]:
    """Map each branch that is checked out to its folder."""
    found, folder = {}, Path()
    for line in git.names("worktree", "list", "--porcelain", "-z"):
        if line.startswith("worktree "):
            folder = Path(line.removeprefix("worktree "))
        elif line.startswith("branch "):
            found[line.removeprefix("branch refs/heads/")] = folder
    return found


def lfs_pointers(git: Git) -> list[str]:
    """List the files whose content Git LFS could not get."""
    tracked = git.run("ls-files", "-z").output
    answer = git.run("check-attr", "--stdin", "-z", "filter", stdin=[tracked]).output
    words, pointers = os.fsdecode(answer).split("\0")[:-1], []
    for path, value in zip(words[::3], words[2::3], strict=True):
        if value == "lfs" and (git.directory / path).is_file():
            with (git.directory / path).open("rb") as file:
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    pointers.append(path)
    return pointers


def common_dir(git: Git) -> Path:
    if (usual := git.directory / ".git").is_dir() and not (usual / "commondir").exists():
        return usual.resolve()
    return Path(git.line("rev-parse", "--path-format=absolute", "--git-common-dir"))


@contextlib.contextmanager
def repository_lock(git: Git) -> Iterator[Path]:
    """Lock the repository, and yield the folder that its worktrees share.

    Git can fail when it meets a worktree that another git is adding or removing.
    """
    common = common_dir(git)
    with locked(state_dir() / "locks" / f"git-{key_of(common)}", CHECKOUT_SECONDS):
        yield common


def _check_out(worktree: Worktree, *options: str) -> Worktree:
    project, root, git = Path(worktree.project), Path(worktree.root), worktree.project_git()
    included = files_to_include(project, worktree.prefix)
    make_private_dir(root.parent)
    with repository_lock(git):
        git.run("worktree", "add", "--quiet", "--no-checkout", *options, str(root), worktree.base)
    git_dir = Git(root).line("rev-parse", "--absolute-git-dir")
    worktree = msgspec.structs.replace(worktree, git_dir=git_dir)
    write_atomically(Path(git_dir, _INCLUDED), os.fsencode("\0".join(included)), sync=False)
    lenient = dataclasses.replace(
        worktree.git(),
        variables={"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"},
        filters=worktree.filters() or _without_filters(git),
    )
    lenient.run("read-tree", "--reset", "-u", "HEAD")
    copy_files(project, included, root)
    if not worktree.workspace.is_dir() or not worktree.workspace.resolve().is_relative_to(root):
        raise HiCodexError(
            f"The commit {worktree.base[:12]} has no folder {worktree.prefix}. Commit it first."
        )
    return worktree


def _without_filters(project: Git) -> dict[str, str]:
    """Let a checkout do without the required filters, until `smudge_files` can confine them."""
    return {key: "false" for key in filter_settings(project, str) if key.endswith(".required")}


def _scratch_root(worktree: Worktree) -> str:
    return worktree.root + _SCRATCH


def _remove(worktree: Worktree, *roots: str, pool: str | None = None) -> None:
    """Remove worktrees ourselves, as git refuses damaged ones and `prune` takes the user's."""
    for root in roots:
        msgspec.structs.replace(worktree, root=str(root)).environment.remove(pool=pool)
        _remove_folder(Path(root))
    with repository_lock(worktree.project_git()) as common:
        for link in common.glob("worktrees/*/gitdir"):
            leads_to = link.parent / os.fsdecode(link.read_bytes()).removesuffix("\n")
            if Path(os.path.normpath(leads_to)) in (Path(root, ".git") for root in roots):
                _remove_folder(link.parent)


def _remove_folder(folder: Path) -> None:
    if not os.path.lexists(folder):
        return
    try:
        for at, names, _ in os.walk(folder):  # Go, for one, leaves folders that are read-only
            for inner in (Path(at, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)
    except OSError as error:
        raise HiCodexError(f"{folder} could not be removed ({error}). Remove it by hand.") from None
