"""Adding values to a settings file, which may have comments, and turning a switch on and back.

The text must be one that `config.document.read_document` accepts.
"""

import json
from collections.abc import Mapping

from hi_codex.config.load import KEYS
from hi_codex.edits.changes import BaseChange, FileDraft
from hi_codex.edits.json_text import Member, line_end_of, members_at, tokens


class Switch(BaseChange, frozen=True, tag="switch"):
    """A setting that we make true. Once we have, a value that the user gives it stands."""

    section: str
    spellings: tuple[str, ...]  # of its key; the first is the one that we write

    @property
    def label(self) -> str:
        return f"the setting {self.section}.{self.spellings[0]}"

    def apply(self, draft: FileDraft) -> None:
        if member := self._find(draft.text):
            if member.value[0] == "false" and not self._own_marks(draft):
                draft.text = _spliced(draft.text, *member.value.span(), "true")
                draft.marks.add(self._mark("flipped"))
            return
        if braces := _missing_braces(draft.text):
            draft.text += braces
            draft.marks.add(self._mark(f"appended {braces}"))
        entry = f'"{self.spellings[0]}": true'
        if section := self._section(draft.text):
            draft.text = _inserted(draft.text, section.value.start(), entry)
        else:
            whole = f'"{self.section}": {{{entry}}}'
            draft.text = _inserted(draft.text, tokens(draft.text)[0].start(), whole)
            draft.marks.add(self._mark("section"))
        draft.marks.add(self._mark("added"))

    def revert(self, draft: FileDraft) -> None:
        if (member := self._find(draft.text)) and member.value[0] == "true":
            if self._mark("flipped") in draft.marks:
                draft.text = _spliced(draft.text, *member.value.span(), "false")
            elif self._mark("added") in draft.marks:
                draft.text = _removed(draft.text, member)
                self._remove_what_held_it(draft)
        draft.marks -= self._own_marks(draft)

    def _remove_what_held_it(self, draft: FileDraft) -> None:
        section = self._section(draft.text)
        if section and self._mark("section") in draft.marks:
            inside = draft.text[section.value.end() : section.end - 1]
            draft.text = draft.text if inside.strip() else _removed(draft.text, section)
        for mark in draft.marks:
            if mark.startswith(prefix := self._mark("appended ")):
                draft.text = draft.text.removesuffix(mark.removeprefix(prefix))

    def _mark(self, what: str) -> str:
        return f"{self.label} {what}"

    def _own_marks(self, draft: FileDraft) -> set[str]:
        return {mark for mark in draft.marks if mark.startswith(self._mark(""))}

    def _section(self, text: str) -> Member | None:
        return _members(text, 0).get(self.section)

    def _find(self, text: str) -> Member | None:
        found = _members(text, 0)
        if section := found.get(self.section):
            inner = _members(text, section.value.start())
            found |= {f"{self.section}.{name}": member for name, member in inner.items()}
        names = (f"{self.section}.{spelling}" for spelling in self.spellings)
        return next(filter(None, map(found.get, names)), None)


def with_values(text: str, values: Mapping[str, object]) -> str:
    """Add values by their dotted keys, and keep every byte that is there.

    The file must lack each key, unless it is a list at the top level. That list is extended.
    """
    text += _missing_braces(text)
    for name, value in reversed([*values.items()]):  # each goes in front of the others
        section, _, key = name.rpartition(".")
        found, literal = _members(text, 0), json.dumps(value, ensure_ascii=False)
        if listed := found.get(name) or found.get(KEYS[name].attribute):
            text = _inserted(text, listed.value.start(), literal[1:-1])
        elif section in found and section:
            text = _inserted(text, found[section].value.start(), f'"{key}": {literal}')
        else:
            entry = f'"{section}": {{"{key}": {literal}}}' if section else f'"{key}": {literal}'
            text = _inserted(text, tokens(text)[0].start(), entry)
    return text


def _missing_braces(text: str) -> str:
    """Return what must be appended to a file that is empty or has only comments."""
    if tokens(text):
        return ""
    line_end = line_end_of(text)
    opening = line_end if text.lstrip("\ufeff") else ""  # it may end in a comment
    return f"{opening}{{{line_end}}}{line_end}"


def _members(text: str, start: int) -> dict[str, Member]:
    return {member.first[0].strip("\"'"): member for member in members_at(text, start)}


def _inserted(text: str, brace: int, member: str) -> str:
    """Insert an object's new first member, laid out like the one that was first."""
    rest = text[brace + 1 :]
    gap = rest[: len(rest) - len(rest.lstrip())]
    if _members(text, brace):
        return _spliced(text, brace + 1, brace + 1, f"{gap}{member},")
    indent = "  " if "\n" in gap else ""
    return _spliced(text, brace + 1, brace + 1, gap + indent + member)


def _removed(text: str, member: Member) -> str:
    """Remove a member and one comma, and keep every comment."""
    start = member.first.start()
    if not text[member.before.end() : start].strip():
        start = member.before.end()
    if member.after[0] == ",":
        return _spliced(_spliced(text, *member.after.span(), ""), start, member.end, "")
    text = _spliced(text, start, member.end, "")
    return _spliced(text, *member.before.span(), "") if member.before[0] == "," else text


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]
