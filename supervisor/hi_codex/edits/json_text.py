"""Edits to someone else's JSON that leave every other byte as it was."""

import json
import re
from typing import Any, NamedTuple

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_GAP = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int  # of its key, if it has one
    value_start: int
    end: int


class JsonText:
    """Taking out what `add` put in gives back the same text. Invalid JSON is a `ValueError`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.get(())

    def get(self, place: Place) -> Any:
        """Return the value at `place`, or None if there is none."""
        value = json.loads(
            self.text.removeprefix("\ufeff"),
            object_pairs_hook=_without_repeats,
            parse_constant=_refuse,
        )
        for key in place:
            if value is None:
                break
            if isinstance(key, str) and not isinstance(value, dict):
                raise ValueError(f'there is no object where "{key}" belongs')
            value = value.get(key) if isinstance(key, str) else value[key]
        return value

    def add(self, place: Place, value: object, key: str | None = None) -> None:
        """Append to the array at `place`, or under `key` to the object."""
        start, members = self._members(place)
        indent = self._indent(len(place) + 1)
        label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        at = members[-1].end if members else start + 1
        self._splice(at, at, ("," if members else "") + indent + label + self._dump(value, indent))

    def replace(self, place: Place, value: object) -> None:
        member = next(each for each in self._members(place[:-1])[1] if each.key == place[-1])
        self._splice(member.value_start, member.end, self._dump(value, self._indent(len(place))))

    def remove(self, place: Place) -> None:
        start, members = self._members(place[:-1])
        index = [member.key for member in members].index(place[-1])
        if index + 1 < len(members):
            self._splice(members[index].start, members[index + 1].start, "")
        else:
            self._splice(members[index - 1].end if index else start + 1, members[index].end, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def _members(self, place: Place) -> tuple[int, list[_Member]]:
        """Return where the container at `place` opens, and what it holds."""
        if place:
            siblings = self._members(place[:-1])[1]
            start = next(each.value_start for each in siblings if each.key == place[-1])
        else:
            start = self._skip(0)
        members: list[_Member] = []
        at = start + 1
        while self.text[at := self._skip(at)] not in "]}":
            key, value_start = len(members), at
            if self.text[start] == "{":
                key, key_end = _DECODER.raw_decode(self.text, at)
                value_start = self._skip(key_end)
            members.append(_Member(key, at, value_start, self._end_of(value_start)))
            at = members[-1].end
        return start, members

    def _end_of(self, start: int) -> int:
        return _DECODER.raw_decode(self.text, start)[1]

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at

    def _indent(self, depth: int) -> str:
        """Return a line break and `depth` steps of indentation, in the file's own style."""
        step = re.match(r"[\s\ufeff]*[{[]\s*\n([ \t]+)", self.text)  # of the first member
        return line_end_of(self.text) + (step[1] if step else "  ") * depth

    def _dump(self, value: object, indent: str) -> str:
        text = json.dumps(value, indent=self._indent(1).lstrip("\r\n"), ensure_ascii=False)
        if text in ("{}", "[]"):  # opened up, to be laid out well once it is filled
            text = "\n".join(text)
        return text.replace("\n", indent)


def line_end_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON value")
