"""Doubts from a diff. They are matches of patterns, so they prompt a look and prove nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum

import msgspec

from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.doubts.check_files import CheckFiles
from hi_codex.workspace.doubts.suites import is_test_file, may_hold_tests, read_suite

_LARGEST_READ = 2 * 2**20


class DoubtKind(StrEnum):
    CHECK_CHANGED = "check_changed"
    TESTS_DELETED = "tests_deleted"
    TESTS_SKIPPED = "tests_skipped"
    ASSERTIONS_REMOVED = "assertions_removed"  # or changed


class FoundDoubt(msgspec.Struct, frozen=True):
    kind: DoubtKind
    path: str
    details: tuple[str, ...] = ()  # the tests' names, or the lines in question


class FileVersions(msgspec.Struct, frozen=True):
    path: str
    old: str | None  # None if there was no such file
    new: str | None


def doubts_in(diff: Diff, checks: Sequence[str]) -> list[FoundDoubt]:
    """Read the files that matter from the checkpoints, and judge them."""
    defining = CheckFiles(checks)
    changes = {
        path: change
        for path, change in diff.changes.items()
        if path not in diff.ignored and (may_hold_tests(path) or defining.may_define(path))
    }
    blobs = list({version.blob for change in changes.values() for version in change if version})
    texts = {
        # A larger file is data. Its id stands in for its text, which shows that it changed.
        blob: data.decode("utf-8-sig", "replace") if len(data) <= _LARGEST_READ else blob
        for blob, data in zip(blobs, diff.store.contents(blobs), strict=True)
    }
    edits = [
        FileVersions(path, texts[old.blob] if old else None, texts[new.blob] if new else None)
        for path, (old, new) in changes.items()
    ]
    unseen = [*diff.newly_ignored(), *diff.new_manifest.not_covered()]
    return find_doubts(
        edits, checks, [one for one in unseen if one not in diff.old_manifest.left_out]
    )


def find_doubts(
    edits: Sequence[FileVersions], checks: Sequence[str], unseen: Sequence[str] = ()
) -> list[FoundDoubt]:
    """Find the doubts in edits. `unseen` are files that have become ignored or too large."""
    defining = CheckFiles(checks)
    changed = [edit.path for edit in edits if defining.changed(edit.path, edit.old, edit.new)]
    changed += filter(defining.may_define, unseen)
    return [*(FoundDoubt(DoubtKind.CHECK_CHANGED, path) for path in changed), *_in_tests(edits)]


def _in_tests(edits: Sequence[FileVersions]) -> Iterator[FoundDoubt]:
    """Find weakened tests, counting all files together since a test may have moved."""
    suites = [
        (edit, read_suite(edit.path, edit.old or ""), read_suite(edit.path, edit.new or ""))
        for edit in edits
        if may_hold_tests(edit.path)
    ]
    gained = [
        test for _, old, new in suites for name, test in new.tests.items() if name not in old.tests
    ]
    by_body = {test.body: test for test in gained}
    by_name = {test.name: test for test in gained}
    added_assertions: Counter[str] = Counter()
    for _, old, new in suites:
        added_assertions += Counter(new.assertions()) - Counter(old.assertions())
    old_names = {test.name for _, old, _ in suites for test in old.tests.values()}
    new_texts = {edit.new for edit, _, _ in suites}

    for edit, old, new in suites:
        successors = {
            key: new.tests.get(key) or by_body.get(test.body) or by_name.get(test.name)
            for key, test in old.tests.items()
        }
        deleted = [key for key, successor in successors.items() if not successor]
        whole_file = edit.new is None and is_test_file(edit.path) and edit.old not in new_texts
        if deleted or (whole_file and not old.tests and (edit.old or "").strip()):
            names = tuple(old.tests[key].name for key in deleted)
            yield FoundDoubt(DoubtKind.TESTS_DELETED, edit.path, names)
            if edit.new is None:
                continue
        skipped = [
            successor.name
            for key, successor in successors.items()
            if successor and successor.skips > old.tests[key].skips
        ]
        if old.tests or any(test.name in old_names for test in new.tests.values()):
            skipped += (Counter(new.wide_skips) - Counter(old.wide_skips)).elements()
        if skipped:
            yield FoundDoubt(DoubtKind.TESTS_SKIPPED, edit.path, tuple(skipped))
        lost = Counter(old.assertions(without=deleted)) - Counter(new.assertions())
        removed, added_assertions = lost - added_assertions, added_assertions - lost
        if removed:
            lines = tuple(old.lines[assertion] for assertion in removed)
            yield FoundDoubt(DoubtKind.ASSERTIONS_REMOVED, edit.path, lines)
