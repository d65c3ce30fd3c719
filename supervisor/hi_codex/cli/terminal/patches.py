"""A job's changes, as a terminal, a pipe and the prompt get them."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator

from hi_codex.cli.output import say, say_json, tell
from hi_codex.cli.terminal.pager import page
from hi_codex.cli.terminal.parts import lines_of
from hi_codex.jobs.changes import ChangedFile, Changes, authors_in, notes_on
from hi_codex.jobs.proposals import Effect, Files
from hi_codex.jobs.run_job import RunJob
from hi_codex.text import plural, printable, visible

_LINES_AT_PROMPT = 500
_BOLD, _RED, _GREEN, _CYAN = 1, 31, 32, 36
_COLOURS_IN_HUNKS = {"+": _GREEN, "-": _RED, "@": _CYAN}


def show_changes(changes: Changes, *, stat: bool, as_json: bool) -> None:
    files = changes.files()
    if as_json:
        gaps = {printable(path): reason for path, reason in changes.not_covered.items()}
        apart, remarks = authors_in(changes)
        listed = [_as_json(one) | {"author": remarks.get(one.path, "run")} for one in files]
        others = {printable(path): author for path, author in apart.items()}
        return say_json({"files": listed, "notCovered": gaps, "apart": others})
    if not files:
        tell("No file was changed.")
    elif stat:
        say("\n".join(_stat_lines(files)))
    elif sys.stdout.isatty():
        page(for_terminal(changes.patch(binary=False), colour=not os.environ.get("NO_COLOR")))
    else:
        _write_exactly(changes.patch())
    if notes := _notes(changes, [] if stat else files):
        tell("\n".join(notes))
    return None


def diff_for_prompt(run_id: str, turn: int | None) -> str:
    """Return the start of the patch and the list of files, since the prompt has no pager."""
    changes = RunJob(run_id).changes(turn)
    patch = for_terminal(changes.patch(binary=False), colour=not os.environ.get("NO_COLOR"))
    shown = "".join(itertools.islice(patch, _LINES_AT_PROMPT))
    notes = [*_stat_lines(files)] if (files := changes.files()) else ["No file was changed."]
    if next(patch, None) is not None:
        whole = f"hi-codex diff {run_id}" + ("" if turn is None else f" --turn {turn}")
        notes.append(f"Only {_LINES_AT_PROMPT} lines are shown. For all of them: {whole}")
    return shown + "\n".join([*notes, *_notes(changes, [])])


def for_terminal(patch: Iterable[bytes], *, colour: bool) -> Iterator[str]:
    """Yield a patch's text, with no escape sequences but our own colours."""
    in_hunk, at_line_start, code = False, True, None
    for piece in patch:
        text = piece.decode(errors="replace")
        if at_line_start:  # a very long line comes in several pieces
            in_hunk = text.startswith("@@") or (in_hunk and not text.startswith("diff --git "))
            code = _COLOURS_IN_HUNKS.get(text[0]) if in_hunk else _BOLD
        at_line_start = text.endswith("\n")
        shown = visible(text.removesuffix("\n"))
        yield (f"\x1b[{code}m{shown}\x1b[m" if colour and code else shown) + "\n" * at_line_start


def _write_exactly(patch: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(patch)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stat_lines(files: list[ChangedFile]) -> Iterator[str]:
    for one in files:
        lines = "binary" if one.added_lines is None else f"+{one.added_lines} -{one.removed_lines}"
        lines = "ignored" if one.is_ignored else lines
        yield f"{one.kind:8}{lines:>12}  {visible(one.path)}"
    added = sum(one.added_lines or 0 for one in files)
    removed = sum(one.removed_lines or 0 for one in files)
    yield f"{plural(len(files), 'file')} changed, +{added:,} -{removed:,}"


def _as_json(file: ChangedFile) -> dict[str, object]:
    counts = {"addedLines": file.added_lines, "removedLines": file.removed_lines}
    return {"path": printable(file.path), "kind": file.kind, **counts, "ignored": file.is_ignored}


def _notes(changes: Changes, in_patch: list[ChangedFile]) -> list[str]:
    kinds = {one.path: one.kind.value for one in in_patch if one.is_ignored}
    ignored = Files(Effect.CHANGED, "Ignored files, whose content is not shown", [*kinds], kinds)
    return [*lines_of([ignored, *notes_on(changes)])]
