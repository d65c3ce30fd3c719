"""Short questions to a repository, and the making of a commit."""

import re

from hi_codex.drafts import DRAFTS
from hi_codex.workspace.git import Git, GitRefusedError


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


def create_commit(git: Git, tree: str, parents: list[str], message: str) -> str:
    """Create a commit. It is unsigned, since nobody may be there to unlock a key."""
    options = [word for parent in parents for word in ("-p", parent)]
    text = message.replace("\0", "").strip().encode(errors="replace") + b"\n"
    command = ("commit-tree", "--no-gpg-sign", *options, tree)
    try:
        made = git.run(*command, stdin=[text])
    except GitRefusedError:  # asking first who the user is would cost more than the commit
        made = git.run(*identity_options(git), *command, stdin=[text])
    return made.output.decode().strip()
