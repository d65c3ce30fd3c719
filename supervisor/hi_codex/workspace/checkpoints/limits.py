"""How much a checkpoint covers, and what is left out when there is more."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection
from enum import StrEnum

import msgspec

from hi_codex.workspace.tree_paths import folder_of, folders_above


class Limits(msgspec.Struct, frozen=True):
    file_bytes: int = 50 * 2**20
    tracked_files: int = 250_000
    # These two count the untracked files that one checkpoint sees for the first time.
    untracked_files: int = 5_000
    untracked_bytes: int = 500 * 2**20


class Reason(StrEnum):
    """Why a checkpoint does not cover a path."""

    IGNORED = "ignored"
    TOO_LARGE = "too_large"
    TOO_MANY = "too_many"  # past the limit on the number of files, or on their size together
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported"  # a pipe, socket or device, or a name that git cannot store


def crowded(paths: Collection[str], limit: int) -> set[str]:
    """Choose the folders to leave out, the fullest first, so that `limit` files remain. Each is
    narrowed to the subfolder with most of its files. A file at the top counts as a folder."""
    excess = len(paths) - limit
    if excess <= 0:
        return set()
    counts: Counter[str] = Counter()
    children: defaultdict[str, set[str]] = defaultdict(set)
    for entry, count in Counter([path[: path.rfind("/") + 1] or path for path in paths]).items():
        for one in (entry, *folders_above(entry)):
            counts[one] += count
            children[folder_of(one)].add(one)
    fullest = [(-counts[top], top) for top in children[""]]
    heapq.heapify(fullest)
    chosen = set()
    while excess > 0:
        entry = top = heapq.heappop(fullest)[1]
        while most := [one for one in children[entry] if 2 * counts[one] > counts[entry]]:
            entry = most[0]
        chosen.add(entry)
        count = counts[entry]
        excess -= count
        for one in (entry, *folders_above(entry)):
            counts[one] -= count
        heapq.heappush(fullest, (-counts[top], top))
    return chosen
