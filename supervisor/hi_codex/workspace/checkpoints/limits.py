"""How much a checkpoint covers, and what is left out when there is more."""

import heapq
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from enum import StrEnum

import msgspec

from hi_codex.workspace.tree_paths import folder_of, folders_above

MANY_FILES = 5_000
MOST_SPOOLED_UNTRACKED = 100_000  # a few seconds' worth
_LARGE_BYTES = 4 * 2**20
_MANY_SIBLINGS = 20


class Limits(msgspec.Struct, frozen=True):
    """Bounds on the files that one checkpoint has to read. The free space is always one more."""

    file_bytes: int = sys.maxsize
    untracked_files: int = sys.maxsize
    untracked_bytes: int = sys.maxsize


# What a launch stores before the first request, beside its spool. The rest is read-only until it
# is copied.
AT_LAUNCH = Limits(50 * 2**20, MANY_FILES, 32 * 2**20)


class Reason(StrEnum):
    """Why a checkpoint does not cover a path."""

    IGNORED = "ignored"
    TOO_LARGE = "too_large"  # for the free space, or for the limit on one file
    TOO_MANY = "too_many"  # past the limit on the number of files, or on their size together
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported"  # a pipe, socket or device, or a name that git cannot store


def heaviest(sizes: Mapping[str, int], limit: int) -> set[str]:
    """Choose what to leave out so that `limit` bytes remain: all large files, and then folders."""
    if sum(sizes.values()) <= limit:
        return set()
    small = {path: size for path, size in sizes.items() if size <= _LARGE_BYTES}
    return (sizes.keys() - small.keys()) | _fullest(small, limit)


def crowded(paths: Collection[str], limit: int) -> set[str]:
    """Choose the folders to leave out so that `limit` files remain."""
    return _fullest(dict.fromkeys(paths, 1), limit) if len(paths) > limit else set()


def in_few_paths(paths: Collection[str]) -> list[str]:
    """Name a folder in place of its entries, wherever many of them are among `paths`."""
    siblings = Counter(map(folder_of, paths))
    folders = {folder for folder, count in siblings.items() if folder and count > _MANY_SIBLINGS}
    every = {*paths, *folders}
    return sorted(path for path in every if every.isdisjoint(folders_above(path)))


def _fullest(weights: Mapping[str, int], limit: int) -> set[str]:
    """Choose the folders to leave out, the fullest first, so that a weight of `limit` remains.

    Each is narrowed to the subfolder with most of its weight. A file at the top counts as a folder.
    """
    excess = sum(weights.values()) - limit
    own: Counter[str] = Counter()
    for path, weight in weights.items():
        own[path[: path.rfind("/") + 1] or path] += weight
    counts: Counter[str] = Counter()
    children: defaultdict[str, set[str]] = defaultdict(set)
    for entry, count in own.items():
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
