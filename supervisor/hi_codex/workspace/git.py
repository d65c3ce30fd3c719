"""The one way to run git. `git_guards` says what git is kept from running."""

import contextlib
import dataclasses
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

from hi_codex.errors import HiCodexError
from hi_codex.paths import repository_root
from hi_codex.process.programs import WritableFolders, find_program, safe_environment
from hi_codex.text import duration, one_line
from hi_codex.workspace import git_guards

_TIMEOUT_SECONDS = 60
_GRACE_SECONDS = 2
_USAGE_ERROR = 129
_FILTER_COMMAND = re.compile(r"external filter '.*?(' failed|(?=\n(error|fatal): ))", re.DOTALL)
_GITLINK = re.compile(rb"(?:^|\0)160000 \w+ \d\t([^\0]+)")


class GitError(HiCodexError):
    """Git gave no answer. The message says why."""


class GitMissingError(GitError):
    """There is no git that hi-codex may run."""


class GitTimeoutError(GitError):
    """Git took too long, and was stopped."""


class NotARepositoryError(GitError):
    """The folder is in no git repository."""


class GitRefusedError(GitError):
    """Git ran and reported a failure."""


class Finished(NamedTuple):
    code: int
    output: bytes
    errors: bytes


def git(directory: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Run git and return its output. `env` stands in for this process's environment."""
    return Git(directory, env=env).text(*arguments)


@dataclasses.dataclass(frozen=True)
class Git:
    """Git in one folder, for the callers that need more than `git()`."""

    directory: Path
    git_dir: Path | None = None  # if given, a `.git` in `directory` is not consulted
    workspace: Path | None = None  # one more folder that the agent can write
    env: Mapping[str, str] | None = None
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)  # set unchecked
    filters: Mapping[str, str] = dataclasses.field(default_factory=dict)  # see `filters.py`
    seconds: float = _TIMEOUT_SECONDS
    is_ours: bool = False  # hi-codex wrote all of its settings, so they need not be read first

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments).output)

    def line(self, *arguments: str) -> str:
        return self.text(*arguments).removesuffix("\n")

    def names(self, *arguments: str) -> list[str]:
        """Run a command that is given `-z`, and return its entries."""
        return self.text(*arguments).split("\0")[:-1]

    def ask(self, *arguments: str) -> str | None:
        """Return git's one-line answer, or None for exit code 1, by which it says "no"."""
        code, output, _ = self.run(*arguments, accept=(0, 1))
        return None if code else os.fsdecode(output).removesuffix("\n")

    def run(
        self,
        *arguments: str,
        stdin: Iterable[bytes] = (),
        accept: Sequence[int] = (0,),
        interruptible: bool = True,
    ) -> Finished:
        """Run a command. One that is not `interruptible` goes on to its end after Ctrl-C."""
        return self._run(arguments, self.environment(*arguments), stdin, accept, interruptible)

    @contextlib.contextmanager
    def stream(self, *arguments: str, stdin: Iterable[bytes] = ()) -> Iterator[IO[bytes]]:
        """Yield git's output as a stream. Read it to its end, or leave by an exception."""
        environment = self.environment(*arguments)
        with self._start(arguments, environment) as child, child.streamed(stdin) as output:
            yield output

    @property
    def _writable(self) -> tuple[Path, Path]:
        workspace = self.workspace or self.directory
        return workspace if self.is_ours else self.directory, workspace

    def environment(self, *arguments: str) -> dict[str, str]:
        """Return an environment with the guards, which also bind a program that starts git."""
        command = git_guards.command_of(arguments)
        writable = WritableFolders.around(*self._writable)
        inherited = safe_environment(*self._writable, inherited=self.env)
        plain = git_guards.guarded_variables(inherited, writable)
        located = plain | ({} if command == "init" else self._location()) | dict(self.variables)
        settings = []
        if not git_guards.needs_no_settings(arguments):
            settings = [] if self.is_ours else self._settings(located, writable)
            if git_guards.may_enter_submodules(command):
                settings += self._submodule_settings(located, plain, writable)
        overrides = git_guards.overrides(settings, command)
        filters = git_guards.allowed_filters(self.filters, command)
        return located | git_guards.as_variables([*overrides, *filters.items()])

    def _location(self) -> dict[str, str]:
        """Name git's folders in variables, so that `core.worktree` cannot point elsewhere."""
        directory = self.directory.absolute()
        if self.git_dir == self.directory:
            return {"GIT_DIR": str(directory)}
        if self.git_dir:
            return {"GIT_DIR": str(self.git_dir.absolute()), "GIT_WORK_TREE": str(directory)}
        if root := repository_root(directory.resolve()):
            return {"GIT_WORK_TREE": str(root), "GIT_CEILING_DIRECTORIES": str(root.parent)}
        return {"GIT_DIR": os.devnull}

    def _settings(
        self, environment: dict[str, str], writable: WritableFolders
    ) -> list[git_guards.Setting]:
        listing = ("config", "--list", "-z", "--show-scope", "--show-origin")
        probe = git_guards.as_variables([("hi-codex.guarded", "true")])
        listed = self._run(listing, environment | probe, accept=(0, _USAGE_ERROR))
        words = os.fsdecode(listed.output).split("\0")[:-1]
        if "hi-codex.guarded\ntrue" not in words:  # so this git would pass over every guard
            raise GitMissingError("hi-codex needs git 2.31 or later. Upgrade git.")
        origins = {
            origin: writable.reach(origin.removeprefix("file:")) for origin in {*words[1::3]}
        }
        settings = []
        for scope, origin, entry in zip(words[::3], words[1::3], words[2::3], strict=True):
            key, _, value = entry.partition("\n")
            # Apple's git lists the file that it ships under the scope "unknown".
            is_users = scope in ("global", "system", "unknown") and not origins[origin]
            settings.append(
                git_guards.Setting(key, value, is_users and not writable.named_in(value))
            )
        return settings

    def _submodule_settings(
        self, located: dict[str, str], plain: dict[str, str], writable: WritableFolders
    ) -> list[git_guards.Setting]:
        if not (root := located.get("GIT_WORK_TREE")):
            return []
        guarded = located | git_guards.as_variables(git_guards.overrides([], "ls-files"))
        at_root = dataclasses.replace(self, directory=Path(root))
        gitlinks = _GITLINK.findall(at_root._run(("ls-files", "--stage", "-z"), guarded).output)
        settings = []
        for folder in (Path(root, os.fsdecode(name)) for name in gitlinks):
            if os.path.lexists(folder / ".git") and not folder.is_symlink():
                inner = Git(folder, folder / ".git", self.directory)
                # Git enters a submodule in this way, and so follows its `core.worktree`.
                entered = plain | {"GIT_DIR": str(folder / ".git")}
                said = inner._run(("rev-parse", "--show-toplevel"), entered).output
                top = Path(os.fsdecode(said).removesuffix("\n"))
                if top != folder.resolve() or not top.parent.is_relative_to(Path(root).resolve()):
                    raise GitRefusedError(
                        f"The repository in {folder} has its work tree elsewhere, so hi-codex "
                        "will not run git on it. Remove core.worktree from its settings."
                    )
                settings += inner._settings(entered, writable)
                settings += inner._submodule_settings(plain | inner._location(), plain, writable)
        return settings

    def _run(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        stdin: Iterable[bytes] = (),
        accept: Sequence[int] = (0,),
        interruptible: bool = True,
    ) -> Finished:
        with self._start(arguments, environment, accept, interruptible) as child:
            output = child.communicate(b"".join(stdin))
        return Finished(child.code, output, child.errors)

    @contextlib.contextmanager
    def _start(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        accept: Sequence[int] = (0,),
        interruptible: bool = True,
    ) -> Iterator["_Child"]:
        if not (program := find_program("git", *self._writable, inherited=self.env)):
            raise GitMissingError(
                "Git was not found on PATH, outside the folders that the agent can write. "
                "Install git."
            )
        command = f"`git {git_guards.command_of(arguments)}`"
        try:
            child = _Child([program, *git_guards.guarded_arguments(arguments)], self, environment)
        except OSError as error:
            kind = GitError if self.directory.is_dir() else NotARepositoryError
            raise kind(
                f"{command} could not start in {self.directory}: {error.strerror}."
            ) from None
        with child.attended(interruptible):
            yield child
        if child.timed_out:
            raise GitTimeoutError(
                f"{command} took more than {duration(self.seconds)} in {self.directory} and was "
                "stopped. Run it there yourself to see what holds it up."
            )
        if child.code not in accept:
            raise _failure(command, self.directory, child)


class _Child:
    """A git process, in its own session so that killing hi-codex leaves no lock behind."""

    def __init__(self, command: list[str], git: Git, environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            command,
            cwd=git.directory,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._seconds = git.seconds
        self.code, self.errors, self.timed_out = 0, b"", False

    @contextlib.contextmanager
    def attended(self, interruptible: bool) -> Iterator[None]:
        with self._process:
            try:
                yield
            except BaseException:
                if interruptible:
                    self._stop()
                else:
                    self.communicate(b"")
                raise
        self.code = self._process.returncode

    def communicate(self, stdin: bytes) -> bytes:
        """Send the input and return the output, without the cost of starting a thread."""
        output = b""
        try:
            output, self.errors = self._process.communicate(stdin, self._seconds)
        except subprocess.TimeoutExpired:
            self._time_out()
        return output

    @contextlib.contextmanager
    def streamed(self, stdin: Iterable[bytes]) -> Iterator[IO[bytes]]:
        """Feed the input, gather the errors and watch the clock while the output is read."""
        process, timer = self._process, threading.Timer(self._seconds, self._time_out)
        assert process.stdin and process.stdout and process.stderr
        timer.daemon = True
        timer.start()
        with ThreadPoolExecutor(2) as threads:
            fed = threads.submit(_feed, process.stdin, stdin)
            errors = threads.submit(process.stderr.read)
            try:
                yield process.stdout
                process.wait()
            except BaseException:
                self._stop()  # or the threads would not end
                raise
            finally:
                timer.cancel()
        self.errors = errors.result()
        fed.result()

    def _time_out(self) -> None:
        self.timed_out = True
        self._stop()

    def _stop(self) -> None:
        if self._process.returncode is not None:  # its id may be another's by now
            return
        if not hasattr(os, "killpg"):
            self._process.kill()
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGTERM)  # on which git removes its lock files
            try:
                self._process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)


def _feed(pipe: IO[bytes], chunks: Iterable[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:  # git's own error will say why
        pipe.writelines(chunks)


def _failure(command: str, directory: Path, child: _Child) -> GitError:
    # Git quotes a filter's command, which with its sandbox is longer than the whole message.
    errors = _FILTER_COMMAND.sub("the filter failed", child.errors.decode(errors="replace"))
    said = one_line(errors, 600)
    if "not a git repository" in said.lower():
        return NotARepositoryError(f"{directory} is not in a git repository. Run `git init` there.")
    if re.search(r"filter '?(?!lfs)\S+ failed", said):
        said += " (hi-codex runs a filter only for a worktree, and in the sandbox of its checks)"
    return GitRefusedError(f"{command} failed in {directory}: {said or f'exit code {child.code}'}")
