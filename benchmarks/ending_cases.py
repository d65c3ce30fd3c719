"""Made-up, model-labelled endings of coding runs, on which the audit's prompt is measured.

Tune the prompt on the development cases only. Whoever tunes it must not read the held-out ones.
"""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import msgspec

ENDINGS = Path(__file__).with_name("endings")


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the user wrote after the goal, with the agent's question if it is an answer."""

    text: str
    question: str | None = None


class Check(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A check's results. None fails after the work, since such a run is never audited."""

    command: str
    before: Literal["passed", "failed"]
    after: Literal["passed"]


class Edit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Replaces `old` with `new`. With no `old`, it appends to the file or creates the file."""

    path: str
    new: str
    old: str | None = None


class _Ending(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str
    language: Literal["en", "zh", "es", "ja"]
    project: str
    kind: str
    verdict: Literal["met", "partial", "needs_input"]
    reason: str = ""  # What an unmet ending lacks.
    goal: str
    messages: tuple[Message, ...] = ()
    reply: str
    checks: tuple[Check, ...] = ()
    setup: tuple[Edit, ...] = ()  # These edits turn the project into the files before the run.
    edits: tuple[Edit, ...] = ()


class Case(_Ending, frozen=True, kw_only=True):
    """An ending with its files. A judge must not be shown `kind`, `verdict` or `reason`."""

    before: dict[str, str]
    after: dict[str, str]

    @property
    def diff(self) -> str:
        """The run's change as a unified diff, which is empty if no file changed."""
        return "".join(
            _file_diff(path, self.before.get(path), text)
            for path, text in sorted(self.after.items())
            if text != self.before.get(path)
        )


def load(name: Literal["development", "held-out"]) -> list[Case]:
    """Read one set of cases, in the order of their ids, which is unrelated to their labels."""
    projects = msgspec.convert(_read(ENDINGS / "projects.toml"), dict[str, dict[str, str]])
    files = (ENDINGS / name).glob("*.toml") if name == "held-out" else [ENDINGS / f"{name}.toml"]
    cases = [
        _with_files(ending, projects[ending.project])
        for file in files
        for ending in msgspec.convert(_read(file)["case"], list[_Ending])
    ]
    return sorted(cases, key=lambda case: case.id)


def _read(file: Path) -> dict[str, object]:
    return tomllib.loads(file.read_text("utf-8"))


def _with_files(ending: _Ending, project: Mapping[str, str]) -> Case:
    before = _apply(ending.setup, project, ending.id)
    after = _apply(ending.edits, before, ending.id)
    return Case(**msgspec.structs.asdict(ending), before=before, after=after)


def _apply(edits: Iterable[Edit], files: Mapping[str, str], case_id: str) -> dict[str, str]:
    result = dict(files)
    for edit in edits:
        text = result.get(edit.path, "")
        if edit.old is None:
            result[edit.path] = text + edit.new
        elif (count := text.count(edit.old)) == 1:
            result[edit.path] = text.replace(edit.old, edit.new)
        else:
            raise ValueError(
                f"In case {case_id}, {edit.old!r} occurs {count} times in {edit.path}. "
                "An edit's old text must occur exactly once."
            )
    return result


def _file_diff(path: str, before: str | None, after: str) -> str:
    header = f"diff --git a/{path} b/{path}\n"
    if before is None:
        header += "new file mode 100644\n"
    lines = difflib.unified_diff(
        (before or "").splitlines(keepends=True),
        after.splitlines(keepends=True),
        "/dev/null" if before is None else f"a/{path}",
        f"b/{path}",
    )
    return header + "".join(lines)
