"""Short questions to a repository, and the making of a commit."""

import dataclasses
import re

from hi_codex.drafts import DRAFTS
from hi_codex.workspace.git import Git, GitError, GitRefusedError

_SIGNING_SECONDS = 60


def uncommitted(git: Git) -> list[str]:
    """List changed, staged and untracked paths from the root. A nested repository ends in `/`."""
    entries = git.names("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    return sorted({one[3:] for one in entries if not (one[:2] == "??" and one.endswith(DRAFTS))})


def submodules(git: Git) -> list[str]:
    return gitlinks(git.names("ls-files", "-z", "--stage"))


def gitlinks(index_entries: list[str]) -> list[str]:
    return [entry.partition("\t")[2] for entry in index_entries if entry.startswith("160000")]


def version(git: Git) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", git.line("version"))[:2]))


def commit_of(git: Git, revision: str) -> str | None:
    return git.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def has_identity(git: Git) -> bool:
    roles = ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    return not any(git.run("var", role, accept=(0, 128)).code for role in roles)


def identity_options(git: Git) -> tuple[str, ...]:
    """Return options that make hi-codex the author, if git does not know who the user is."""
    ours = ("-c", "user.name=hi-codex", "-c", "user.email=hi-codex@localhost")
    return () if has_identity(git) else ours


def contains(git: Git, commit: str, earlier: str) -> bool:
    """Tell whether `earlier` is the commit or one of its ancestors. It may be unknown here."""
    return git.run("merge-base", "--is-ancestor", earlier, commit, accept=(0, 1, 128)).code == 0


def signs(git: Git) -> bool:
    return git.ask("config", "--type=bool", "commit.gpgSign") == "true"


def create_commit(
    git: Git, tree: str, parents: list[str], message: str, *, must_sign: bool = False
) -> str:
    """Create a commit, which is signed if the user's own would be.

    Nobody may be there to unlock the key, so only with `must_sign` is a failure to sign an error.
    """
    if signs(git):
        try:
            signing = dataclasses.replace(git, seconds=_SIGNING_SECONDS)
            return _commit_tree(signing, "--gpg-sign", tree, parents, message)
        except GitError as error:
            if must_sign:
                raise GitRefusedError(
                    "Git is set to sign your commits, and could not. Unlock your key, and try "
                    f"again. The cause was: {error}"
                ) from None
    return _commit_tree(git, "--no-gpg-sign", tree, parents, message)


def _commit_tree(git: Git, signing: str, tree: str, parents: list[str], message: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    text = message.replace("\0", "").strip().encode(errors="replace") + b"\n"
    command = ("commit-tree", signing, *options, tree)
    try:
        made = git.run(*command, stdin=[text])
    except GitRefusedError:  # asking first who the user is would cost more than the commit
        if not (identity := identity_options(git)):
            raise
        made = git.run(*identity, *command, stdin=[text])
    return made.output.decode().strip()
