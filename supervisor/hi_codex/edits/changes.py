"""What a feature can put into a file. Each kind edits a draft, with no I/O, and can undo itself."""

import difflib
import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.edits.json_text import JsonText, Place, line_end_of

VACATED = "vacated"  # opens the one kind of mark that outlasts the uninstall


@dataclass
class FileDraft:
    """A file's text, with marks for the parts that hi-codex created and must later remove."""

    text: str
    marks: set[str]


class BaseChange(msgspec.Struct, frozen=True, tag_field="kind"):
    """A change to a file. Its methods raise `ValueError` for one that they cannot edit safely."""

    path: str

    @property
    def label(self) -> str:
        """Name the change for the user, apart from other changes to the same file."""
        raise NotImplementedError

    def apply(self, draft: FileDraft) -> None:
        raise NotImplementedError

    def revert(self, draft: FileDraft) -> None:
        raise NotImplementedError

    def edited_by_hand(self, draft: FileDraft) -> bool:
        return False


class OwnFile(BaseChange, frozen=True, tag="file"):
    """A whole file of ours, such as a skill or the shell function."""

    purpose: str
    text: str

    @property
    def label(self) -> str:
        return self.purpose

    def apply(self, draft: FileDraft) -> None:
        draft.text = self.text
        draft.marks.add(f"text {digest(self.text)}")

    def revert(self, draft: FileDraft) -> None:
        draft.text = ""
        draft.marks.add("file")

    def edited_by_hand(self, draft: FileDraft) -> bool:
        return draft.text not in ("", self.text) and f"text {digest(draft.text)}" not in draft.marks


class Block(BaseChange, frozen=True, tag="block"):
    """Lines between two markers in the user's file. The first marker holds their checksum."""

    name: str
    body: str
    version: int = 1
    comment: str = "# {}"  # "<!-- {} -->" in Markdown

    @property
    def label(self) -> str:
        return f"the {self.name} block"

    def apply(self, draft: FileDraft) -> None:
        text, line_end = draft.text, line_end_of(draft.text)
        opening = f">>> hi-codex {self.name} v{self.version} {digest(self.body)} >>>"
        closing = f"<<< hi-codex {self.name} <<<"
        lines = [self.comment.format(opening), self.body, self.comment.format(closing)]
        block = "\n".join(lines).replace("\n", line_end)
        if len(self._markers(block)) != 2:
            raise ValueError(f"the text for {self.label} holds one of its markers")
        if found := self._find(text):
            draft.text = text[: found[0].start()] + block + text[found[1].end() :]
            return
        if text and not text.endswith("\n"):
            draft.marks.add(f"line end after {digest(text)}")
            text += line_end
        gap = "\n" if text and line_end == "\n" else ""  # bash would run a blank line's CR
        draft.text = text + gap + block + line_end

    def revert(self, draft: FileDraft) -> None:
        if found := self._find(draft.text):
            before = draft.text[: found[0].start()]
            if draft.text[found[0].end()] == "\n":
                before = re.sub(r"(?<![^\n])\n\Z", "", before)
            draft.text = before + re.sub(r"\A\r?\n", "", draft.text[found[1].end() :])
            for line_end in ("\n", "\r\n"):
                if f"line end after {digest(draft.text.removesuffix(line_end))}" in draft.marks:
                    draft.text = draft.text.removesuffix(line_end)

    def edited_by_hand(self, draft: FileDraft) -> bool:
        if not (found := self._find(draft.text)):
            return False
        between = draft.text[found[0].end() : found[1].start()].replace("\r\n", "\n")
        return digest(between[1:-1]) not in found[0][0]

    def _markers(self, text: str) -> list[re.Match[str]]:
        opening = re.escape(self.comment.partition("{}")[0])
        marker = (
            rf"(?<![^\n\ufeff])[ \t]*{opening}(>>>|<<<) hi-codex {re.escape(self.name)} [^\r\n]*"
        )
        return list(re.finditer(marker, text))

    def _find(self, text: str) -> list[re.Match[str]]:
        markers = self._markers(text)
        if [marker[1] for marker in markers] not in ([], [">>>", "<<<"]):
            lines = ", ".join(str(text.count("\n", 0, each.start()) + 1) for each in markers)
            raise ValueError(f"the markers of {self.label} do not make one pair (line {lines})")
        return markers


class JsonEntry(BaseChange, frozen=True, tag="json"):
    """One key of ours in another program's JSON, such as a plugin's registration."""

    keys: tuple[str, ...]
    value: Any

    @property
    def label(self) -> str:
        return f"the entry {'.'.join(self.keys)}"

    def apply(self, draft: FileDraft) -> None:
        document = open_json(draft, self.keys[:-1], {})
        if self.keys[-1] not in document.get(self.keys[:-1]):
            document.add(self.keys[:-1], self.value, self.keys[-1])
        elif document.get(self.keys) != self.value:
            document.replace(self.keys, self.value)
        draft.text = document.text

    def revert(self, draft: FileDraft) -> None:
        if draft.text.strip() and (document := JsonText(draft.text)).get(self.keys) is not None:
            document.remove(self.keys)
            close_json(draft, document, self.keys[:-1])


def open_json(draft: FileDraft, keys: tuple[str, ...], empty: object) -> JsonText:
    """Parse the draft, and make sure that it has a container like `empty` at `keys`."""
    if not draft.text.strip():
        draft.marks.add(_container_mark(()))
        draft.text += "{\n}\n"
    document = JsonText(draft.text)
    for depth in range(len(keys) + 1):
        place, wanted = keys[:depth], empty if depth == len(keys) else {}
        if place and place[-1] not in document.get(place[:-1]):
            document.add(place[:-1], wanted, place[-1])
            draft.marks.add(_container_mark(place))
        elif type(document.get(place)) is not type(wanted):
            name = f'"{place[-1]}"' if place else "the file"
            raise ValueError(f"{name} must hold {'an object' if wanted == {} else 'a list'}")
    return document


def close_json(draft: FileDraft, document: JsonText, keys: tuple[str, ...]) -> None:
    """Take back the containers that `open_json` made, where they are empty again."""
    for place in (keys[:depth] for depth in range(len(keys), -1, -1)):
        if _container_mark(place) in draft.marks and not document.get(place):
            draft.marks.remove(_container_mark(place))
            if place:
                document.remove(place)
            else:
                document.text = document.text[: document.text.index("{")]
    draft.text = document.text


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:8]


def _container_mark(place: Place) -> str:
    return f"container /{'/'.join(map(str, place))}"


@dataclass
class FileEdit:
    path: Path  # with its links resolved
    before: str | None  # `None`: there is no such file
    after: str | None
    changes: list[BaseChange] = field(default_factory=list)

    def diff(self) -> str:
        return diff(self.before or "", self.after or "")


def diff(before: str, after: str) -> str:
    """Show the changed lines with no context, because an rc file is full of secrets."""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))
    return "\n".join(lines[2:]).encode(errors="replace").decode()
