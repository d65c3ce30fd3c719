"""Knowing whether a path still leads to the same folder."""

import os
from pathlib import Path


class WatchedFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._handle = os.scandir(path)  # while it is open, no new folder can get the same inode
        self._identity = path.stat()

    def is_lost(self) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), self._identity)
        except OSError:
            return True

    def close(self) -> None:
        self._handle.close()
