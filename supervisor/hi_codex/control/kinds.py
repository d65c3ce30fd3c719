"""The two kinds of job as the server sees them, so that one route or page can serve both."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Generic, NamedTuple, TypeVar

from hi_codex.control.wire import Refusal
from hi_codex.jobs.batch_job import BatchJob
from hi_codex.jobs.branch_owner import Caller
from hi_codex.jobs.job import Job
from hi_codex.jobs.run_job import RunJob
from hi_codex.status.actions import ACTIONS, Action

J = TypeVar("J", bound=Job[Any], covariant=True)

SERVER = Caller(is_server=True)


class JobKind(NamedTuple, Generic[J]):
    name: str
    path: str  # of a job's page, which is also its path under /api
    make_job: Callable[[str, Caller], J]

    @property
    def actions(self) -> dict[str, Action]:
        return {name: one for name, one in ACTIONS.items() if self.name == "run" or one.of_batches}

    def find(self, job_id: str) -> J:
        """Return the job that has exactly this id, or refuse the request."""
        if not (job := self.make_job(job_id, SERVER)).exists():
            problem = f"There is no such {self.name}. It may have been pruned."
            raise Refusal(HTTPStatus.NOT_FOUND, problem)
        return job


RUNS = JobKind("run", "/runs/{id}", RunJob)
BATCHES = JobKind("batch", "/batches/{id}", BatchJob)
