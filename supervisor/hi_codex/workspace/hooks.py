"""Running the user's own pre-commit or pre-push hook on files that the agent wrote.

The hook and the files that define it come from the user's checkout, which the agent cannot write.
It runs confined, in a throwaway repository, so it may stage and stash as it would in the user's.
"""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hi_codex.files import make_private_dir, open_regular, read_regular, write_atomically
from hi_codex.workspace import git_guards
from hi_codex.workspace.environments.folders import remove_folder
from hi_codex.workspace.filters import filter_settings
from hi_codex.workspace.git import Git
from hi_codex.workspace.tree_paths import has_real_folders, is_reserved
from hi_codex.workspace.worktrees import Worktree, common_dir

# It gets a shell command and a folder that this may write, and gives an exit code and output.
RunConfined = Callable[[str, Path], tuple[int | None, str]]

_DEFINITIONS = re.compile(
    r"\.pre-commit-config\.ya?ml|\.?lefthook(-local)?\.\w+|\.overcommit\.yml"
    r"|\.(lintstaged|husky)rc(\.\w+)?|lint-staged\.config\.\w+"
)
_SCRIPT = re.compile(  # a relative path where a shell expects a program, or after an interpreter
    r"(?:^|[;&|(]|(?<!\S)(?:exec|if|then|entry:|sh|bash|source|\.|python3?|node)[ \t])"
    r"""(?=[ \t!"']*(?:\$\(git rev-parse --show-toplevel\)"?/|\./)?(\w[\w./-]*|\.\w[\w./-]*))""",
    re.MULTILINE,
)
_READ_BYTES = 100_000


class HookResult(NamedTuple):
    exit_code: int | None  # None if it ran out of time
    output: str
    edited: list[str]  # the files of the worktree that now have the hook's changes


def find_hook(worktree: Worktree, name: str) -> Path | None:
    """Return the hook that git would run in the user's checkout."""
    git = worktree.project_git()
    asked = ("config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath")
    words = os.fsdecode(git.run(*asked, accept=(0, 1)).output).split("\0")[:-1]
    pairs = zip(words[::2], words[1::2], strict=True)
    folders = [folder for scope, folder in pairs if scope != "command"]  # that one is our own
    hook = Path(worktree.project, folders[-1] if folders else common_dir(git) / "hooks", name)
    return hook if hook.is_file() and os.access(hook, os.X_OK) else None


def run_hook(
    worktree: Worktree,
    hook: Path,
    head: str,
    run: RunConfined,
    *,
    staged: str | None = None,
    arguments: Sequence[str] = (),
    stdin: str = "",
) -> HookResult:
    """Run the hook with the branch at `head`. If a tree is `staged`, keep its edits to that."""
    folder, project = Path(worktree.hook_folder), Path(worktree.project)
    root, definitions = folder / project.name, _definitions(project, hook)
    remove_folder(folder)  # one that a kill left
    try:
        _make_repository(worktree, root / ".git", head)
        lines = [
            "set -e",
            f"cd {shlex.quote(str(root))}",
            f"git read-tree --reset -u {staged or head}",
            *_use_users_files(project, definitions),
            "before=$(git write-tree)",
            *_link_ignored_files(worktree),
            "set +e",
            f"printf %s {shlex.quote(stdin)} | {shlex.join([str(hook), *arguments])}",
            "code=$?",
            'git diff --name-only --no-renames -z "$before" > ../edited',
            'exit "$code"',
        ]
        (folder / "script").write_bytes(os.fsencode("\n".join(lines)))
        variables = [f"{name}={value}" for name, value in _variables(worktree).items()]
        code, output = run(shlex.join(["env", *variables, "sh", str(folder / "script")]), folder)
        edited = _take_edits(worktree, root, definitions) if staged and code is not None else []
        return HookResult(code, output, edited)
    finally:
        remove_folder(folder)


def _make_repository(worktree: Worktree, git_dir: Path, head: str) -> None:
    """Make a repository that reads the user's objects, and has their branches and settings."""
    git = worktree.project_git()
    common, branch = common_dir(git), f"refs/heads/{worktree.branch}"
    is_sha256 = len(head) > 40
    files = {
        "HEAD": f"ref: {branch}\n",
        branch: f"{head}\n",
        "packed-refs": git.text("for-each-ref", "--format=%(objectname) %(refname)"),
        "objects/info/alternates": f"{common / 'objects'}\n",
        "config": f"[core]\nrepositoryFormatVersion = {int(is_sha256)}\nbare = false\n"
        + ("[extensions]\nobjectFormat = sha256\n" if is_sha256 else ""),
    }
    for name in ("info/exclude", "info/attributes", "shallow"):
        if (common / name).is_file():
            files[name] = os.fsdecode((common / name).read_bytes()) + "\n" * name.startswith("info")
    for name, text in files.items():
        make_private_dir((git_dir / name).parent)
        (git_dir / name).write_bytes(os.fsencode(text))
    make_private_dir(git_dir / "info")
    Git(git_dir, git_dir).run("config", "--file=config", "include.path", str(common / "config"))


def _variables(worktree: Worktree) -> dict[str, str]:
    settings = filter_settings(worktree.project_git(), lambda command: f"({command}\n)")
    settings |= {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "gc.auto": "0"}
    # Git LFS installs a pre-push hook, but we push its files ourselves, outside the sandbox.
    variables = {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_LFS_SKIP_PUSH": "1", "GIT_EDITOR": ":"}
    # The sandbox has a cache of its own, but no network with which to install the hooks there.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    if (installed := Path(os.environ.get("PRE_COMMIT_HOME") or cache)).is_dir():
        variables["PRE_COMMIT_HOME"] = str(installed)
    return variables | git_guards.as_variables(settings.items())


def _definitions(project: Path, hook: Path) -> set[str]:
    """Name the files of the user's checkout that say what the hook does."""
    found = {name for name in os.listdir(project) if _DEFINITIONS.fullmatch(name)}  # noqa: PTH208
    # Husky's hook, in `.husky/_`, only starts its namesake in the folder above.
    to_read = [hook, hook.parent.parent / hook.name, *(project / name for name in found)]
    while to_read:
        if (file := to_read.pop()).is_file():
            with open_regular(file) as opened:
                words = set(_SCRIPT.findall(os.fsdecode(opened.read(_READ_BYTES)))) - found
            scripts = {
                word for word in words if not is_reserved(word) and _is_script(project, word)
            }
            found |= scripts
            to_read += [project / path for path in scripts if path.endswith(".sh")]
    return found


def _is_script(project: Path, path: str) -> bool:
    """A program among the dependencies is left to the worktree's own environment."""
    is_installed = re.search(r"(^|/)(node_modules|\.?venv)/", path)
    return not is_installed and os.path.isfile(project / path)  # noqa: PTH113 (it never raises)


def _use_users_files(project: Path, paths: Collection[str]) -> Iterator[str]:
    for path in sorted(paths):
        own, place = shlex.quote(str(project / path)), shlex.quote(f"./{path}")
        yield f'rm -rf {place}; mkdir -p "$(dirname {place})"; cp -p {own} {place}'
        yield f"git update-index --add --replace -- {place}"


def _link_ignored_files(worktree: Worktree) -> Iterator[str]:
    """Give the hook the dependencies, and whatever else the worktree has and git ignores."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    for path in (path.rstrip("/") for path in worktree.git().names("ls-files", "-z", *options)):
        if Path(path).name != "__pycache__":
            own, place = shlex.quote(str(Path(worktree.root, path))), shlex.quote(f"./{path}")
            yield f"[ -e {place} ] || ln -s {own} {place} 2> /dev/null || :"
            pattern = "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)
            yield f"printf '%s\\n' {shlex.quote(pattern)} >> .git/info/exclude"


def _take_edits(worktree: Worktree, root: Path, definitions: Collection[str]) -> list[str]:
    """Copy what the hook changed to the worktree. Links are followed on neither side."""
    listing, own, taken = root.parent / "edited", Path(worktree.root), []
    if root.is_symlink() or listing.is_symlink() or not listing.is_file():
        return []
    for path in os.fsdecode(read_regular(listing)).split("\0")[:-1]:
        file = root / path
        if is_reserved(path) or path in definitions or not has_real_folders(root, path):
            continue
        if file.is_file() and not file.is_symlink() and has_real_folders(own, path, create=True):
            mode = 0o755 if file.stat().st_mode & 0o100 else 0o644
            write_atomically(own / path, read_regular(file), mode=mode, sync=False)
            taken.append(path)
    return taken
