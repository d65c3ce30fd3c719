"""The jobs of CI on a commit, and the part of a log that says why one failed."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec

from hi_codex.github.client import GitHub, GitHubError
from hi_codex.records.pull_request import CiState
from hi_codex.text import inert, tail

JobState = Literal["pending", "passed", "skipped", "failed", "unfinished"]

_CONCLUSIONS: dict[str | None, JobState] = {
    "success": "passed",
    **dict.fromkeys(("neutral", "skipped"), "skipped"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("pending", None), "pending"),
}
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_ERROR_LINE = re.compile(r"^##\[error\].*", re.MULTILINE)
_MOST_MASKED = 500_000  # characters, which is far more than is kept


class CiJob(NamedTuple):
    key: str  # a job that is run again gets a new one
    name: str
    state: JobState  # `unfinished` if it was cancelled or awaits a person, which no fix can change
    summary: str = ""
    log_path: str = ""


class _App(msgspec.Struct):
    slug: str = ""


class _Output(msgspec.Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _CheckRun(msgspec.Struct):
    id: int
    name: str
    conclusion: str | None
    output: _Output
    app: _App | None = None


class _CheckRuns(msgspec.Struct):
    check_runs: list[_CheckRun]


class _Status(msgspec.Struct):
    id: int
    context: str
    state: str
    description: str | None = None


class _Statuses(msgspec.Struct):
    statuses: list[_Status]


def jobs_on(github: GitHub, commit: str) -> list[CiJob]:
    """List the latest check runs, and the statuses that other services report."""
    pages = github.pages(f"commits/{commit}/check-runs", _CheckRuns)
    runs = [run for page in pages for run in page.check_runs]
    latest = {run.name: run.id for run in sorted(runs, key=lambda run: run.id)}
    jobs = [
        _job(run) for run in runs if run.conclusion != "cancelled" or latest[run.name] == run.id
    ]
    for page in github.pages(f"commits/{commit}/status", _Statuses):
        jobs += (
            CiJob(f"status {one.id}", one.context, _state(one.state), one.description or "")
            for one in page.statuses
        )
    return jobs


def ci_state(jobs: Sequence[CiJob]) -> CiState:
    """Sum the jobs up. CI has passed only if some job has really run."""
    states = {job.state for job in jobs}
    if "pending" in states:
        return "pending"
    if states & {"failed", "unfinished"}:
        return "failed"
    return "passed" if "passed" in states else "none"


def why_failed(github: GitHub, job: CiJob, mask: Callable[[str], str], limit: int) -> str:
    """Return the masked end of the job's log, up to its last error, or else the job's summary."""
    log = ""
    with contextlib.suppress(GitHubError):  # it has expired, or the token may not read it
        log = github.text(job.log_path) if job.log_path else ""
    log = inert(_TIMESTAMP.sub("", log))
    if errors := list(_ERROR_LINE.finditer(log)):  # only the clean-up follows
        log = log[: errors[-1].end()]
    text = log.strip() or inert(job.summary).strip() or "GitHub has no log of this job."
    return tail(mask(tail(text, _MOST_MASKED)), limit)


def _state(conclusion: str | None) -> JobState:
    return _CONCLUSIONS.get(conclusion, "unfinished")


def _job(run: _CheckRun) -> CiJob:
    summary = "\n".join(filter(None, [run.output.title, run.output.summary, run.output.text]))
    has_log = run.app and run.app.slug == "github-actions"  # whose jobs have their check's id
    log_path = f"actions/jobs/{run.id}/logs" if has_log else ""
    return CiJob(f"check {run.id}", run.name, _state(run.conclusion), summary, log_path)
