"""Requests to GitHub's REST API. `gh` makes them, so hi-codex never sees the user's token."""

import contextlib
import email.parser
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from email.message import Message
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.process.programs import find_program
from hi_codex.records.pull_request import Repository
from hi_codex.text import one_line
from hi_codex.workspace.git import Git

T = TypeVar("T")

_SECONDS = 60
_NOT_SIGNED_IN = 4  # gh's exit code
_SECONDARY_LIMIT_SECONDS = 60  # the least wait that GitHub asks for when it names none
_ESCAPES_FLAG = "--allow-escape-sequences"  # a new gh needs it for a log, and an old one lacks it
_RESPONSE = re.compile(rb"HTTP/\S+ (\d+)[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")
_VARIABLES = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    **dict.fromkeys(("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"), ""),
}


class GitHubError(HiCodexError):
    """GitHub or `gh` refused, and would refuse again."""


class NotFoundError(GitHubError):
    """GitHub has no such thing, or hides it from this user."""


class GitHubAwayError(HiCodexError):
    """GitHub is out of reach, or asks us to wait."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds  # how long it has asked us to wait


class _Response(NamedTuple):
    status: int
    headers: Message
    body: bytes


class _Named(msgspec.Struct):
    url: str


class _Problem(msgspec.Struct):
    message: str = ""
    errors: list[dict[str, object] | str] = []


class GitHub:
    """One repository. By default it is the one that `gh` takes for the project."""

    def __init__(
        self, project: Path, repository: Repository | None = None, *, seconds: float = _SECONDS
    ) -> None:
        if not (program := find_program("gh", project)):
            raise GitHubError(
                "This needs GitHub's `gh`, which was not found. Install it and run `gh auth login`."
            )
        self._program, self._project, self._seconds = program, project, seconds
        self._environment = Git(project).environment("gh") | _VARIABLES
        self._earlier: dict[str, _Response] = {}
        self.repository = repository or self._default_repository()

    def get(self, path: str, kind: type[T], **query: object) -> T:
        """Read a path below the repository's own, or a whole one if it starts with a slash."""
        return _decoded(self._get(self._endpoint(path, query)), kind)

    def pages(self, path: str, kind: type[T], **query: object) -> Iterator[T]:
        for page in range(1, 1000):
            response = self._get(self._endpoint(path, {**query, "per_page": 100, "page": page}))
            yield _decoded(response, kind)
            if 'rel="next"' not in response.headers.get("Link", ""):
                return

    def all(self, path: str, kind: type[T], **query: object) -> list[T]:
        pages = self.pages(path, list[kind], **query)  # type: ignore[valid-type]
        return [item for page in pages for item in page]

    def send(self, method: str, path: str, kind: type[T], **fields: object) -> T:
        options = (f"--method={method}", "--input=-")
        body = msgspec.json.encode(fields)
        return _decoded(self._request(self._endpoint(path, {}), *options, stdin=body), kind)

    def text(self, path: str) -> str:
        endpoint = self._endpoint(path, {})
        try:
            response = self._request(endpoint)
        except GitHubAwayError as error:
            if _ESCAPES_FLAG not in str(error):
                raise
            response = self._request(endpoint, _ESCAPES_FLAG)
        return response.body.decode("utf-8-sig", errors="replace")

    def _endpoint(self, path: str, query: Mapping[str, object]) -> str:
        whole = path[1:] if path.startswith("/") else f"repos/{self.repository.name}/{path}"
        return f"{whole}?{urlencode(query)}" if query else whole

    def _get(self, endpoint: str) -> _Response:
        """Ask only for what has changed, since an answer of "nothing" costs no rate limit."""
        earlier = self._earlier.get(endpoint)
        tag = earlier.headers.get("ETag") if earlier else None
        response = self._request(endpoint, *([f"--header=If-None-Match: {tag}"] if tag else []))
        if earlier and response.status == 304:
            # A full last page stays the same when a new page comes after it.
            is_full = earlier.body[:1] == b"[" and len(_decoded(earlier, list[msgspec.Raw])) == 100
            response = self._request(endpoint) if is_full else earlier
        self._earlier[endpoint] = response
        return response

    def _request(self, endpoint: str, *options: str, stdin: bytes = b"") -> _Response:
        host = f"--hostname={self.repository.host}"
        done = self._run("api", "--include", host, *options, endpoint, stdin=stdin)
        found = _RESPONSE.match(done.stdout)
        if not found or (done.returncode and int(found[1]) < 300):
            raise GitHubAwayError(f"GitHub gave no answer: {_said(done)}")
        headers = email.parser.BytesHeaderParser().parsebytes(found[2])
        response = _Response(int(found[1]), headers, done.stdout[found.end() :])
        if response.status >= 400:
            raise _failure(response)
        return response

    def _run(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                [self._program, *arguments],
                cwd=self._project,
                env=self._environment,
                input=stdin,
                capture_output=True,
                timeout=self._seconds,
                start_new_session=True,  # or Ctrl-C would look like an outage
            )
        except subprocess.TimeoutExpired:
            raise GitHubAwayError("GitHub did not answer in time.") from None
        except OSError as error:
            raise GitHubError(f"`gh` could not start: {error}") from None
        if done.returncode == _NOT_SIGNED_IN:
            raise GitHubError("`gh` is not signed in to GitHub. Run `gh auth login`.")
        return done

    def _default_repository(self) -> Repository:
        done = self._run("repo", "view", "--json=url")
        if done.returncode:
            raise GitHubError(f"`gh repo view` found no repository for this project: {_said(done)}")
        address = urlsplit(msgspec.json.decode(done.stdout, type=_Named).url)
        return Repository(address.netloc, address.path.strip("/"))


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(done.stderr.decode(errors="replace"), 400)


def _decoded(response: _Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:  # such as a proxy's own page
        raise GitHubAwayError(f"GitHub's answer could not be read: {error}") from None


def _failure(response: _Response) -> HiCodexError:
    status, headers, problem = response.status, response.headers, _Problem()
    with contextlib.suppress(GitHubAwayError):
        problem = _decoded(response, _Problem)
    details = (
        one if isinstance(one, str) else one.get("message") or f"{one.get('field')} is invalid"
        for one in problem.errors
    )
    said = one_line(": ".join(map(str, [problem.message, *details])), 400)
    message = f"GitHub answered with HTTP {status}. {said}".strip()
    if (after := headers.get("Retry-After", "")).isdigit():
        return GitHubAwayError(message, int(after))
    reset = headers.get("X-RateLimit-Reset", "")
    if status in (403, 429) and headers.get("X-RateLimit-Remaining") == "0" and reset.isdigit():
        return GitHubAwayError(message, max(1, int(reset) - time.time() + 1))
    if status == 429 or "rate limit" in said.lower():
        return GitHubAwayError(message, _SECONDARY_LIMIT_SECONDS)
    if status >= 500 or status == 408:
        return GitHubAwayError(message)
    if status == 401:
        return GitHubError(f"{message} (To sign in again, run `gh auth login`.)")
    return NotFoundError(message) if status in (404, 410) else GitHubError(message)
