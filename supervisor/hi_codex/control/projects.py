"""Short names for projects, by which two with the same folder name can be told apart."""

from collections import Counter, defaultdict
from pathlib import PurePath


class ProjectNames:
    """The folders of the listed runs, from which their short names are made."""

    def __init__(self) -> None:
        self._namesakes: defaultdict[str, Counter[str]] = defaultdict(Counter)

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
