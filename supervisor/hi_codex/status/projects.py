"""Short names for projects and plans, which tell those of the same name apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from hi_codex.records.batch_record import BatchRecord


class ProjectNames:
    """The folders of the listed jobs, from which their short names are made."""

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self._namesakes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for folder in folders:
            self.count(folder, 1)

    def count(self, folder: str, runs: int) -> None:
        self._namesakes[folder.rpartition("/")[2]][folder] += runs

    def of(self, folder: str) -> str:
        """Return the shortest end of the path that no other project's path has."""
        parts, namesakes = PurePath(folder).parts, +self._namesakes[folder.rpartition("/")[2]]
        others = [PurePath(other).parts for other in namesakes if other != folder]
        for length in range(1, len(parts)):
            if all(other[-length:] != parts[-length:] for other in others):
                return str(PurePath(*parts[-length:]))
        return folder


def plan_name(batch: BatchRecord) -> str:
    """Return the plan's path from the batch's project, or as it is if it lies elsewhere."""
    plan = PurePath(batch.plan)
    return str(plan.relative_to(batch.cwd)) if plan.is_relative_to(batch.cwd) else batch.plan
