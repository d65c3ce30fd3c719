"""Edits to someone else's JSON that leave every other byte as it was."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*(?s:.*?)\*/)|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
    r"|[][{}:,]|[^][{}:,\s\ufeff/]+"
)


class Member(NamedTuple):
    """The tokens of one member of an object or an array."""

    before: re.Match[str]  # the opening bracket or a comma
    first: re.Match[str]  # its key, if it has one
    value: re.Match[str]  # the first token of its value
    end: int
    after: re.Match[str]  # a comma or the closing bracket


class JsonText:
    """JSON text in which `remove` exactly reverses `add`. Invalid JSON is a `ValueError`."""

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
        at = max((member.end for member in members.values()), default=start + 1)
        self._splice(at, at, ("," if members else "") + indent + label + self._dump(value, indent))

    def replace(self, place: Place, value: object) -> None:
        member = self._members(place[:-1])[1][place[-1]]
        self._splice(member.value.start(), member.end, self._dump(value, self._indent(len(place))))

    def remove(self, place: Place) -> None:
        start, by_key = self._members(place[:-1])
        members, index = list(by_key.values()), list(by_key).index(place[-1])
        if index + 1 < len(members):
            self._splice(members[index].first.start(), members[index + 1].first.start(), "")
        else:
            self._splice(members[index - 1].end if index else start + 1, members[index].end, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def _members(self, place: Place) -> tuple[int, dict[str | int, Member]]:
        """Return where the container at `place` opens, and its members by key or index."""
        opening = self._members(place[:-1])[1][place[-1]].value if place else tokens(self.text)[0]
        members = enumerate(members_at(self.text, opening.start()))
        keyed = {json.loads(one.first[0]) if opening[0] == "{" else at: one for at, one in members}
        return opening.start(), keyed

    def _indent(self, depth: int) -> str:
        """Return a line break and `depth` steps of indentation, in the file's own style."""
        step = re.match(r"[\s\ufeff]*[{[]\s*\n([ \t]+)", self.text)  # of the first member
        return line_end_of(self.text) + (step[1] if step else "  ") * depth

    def _dump(self, value: object, indent: str) -> str:
        text = json.dumps(value, indent=self._indent(1).lstrip("\r\n"), ensure_ascii=False)
        if text in ("{}", "[]"):  # opened up, to be laid out well once it is filled
            text = "\n".join(text)
        return text.replace("\n", indent)


def tokens(text: str, start: int = 0) -> list[re.Match[str]]:
    """Split valid JSON or JSON5 into tokens, without its comments."""
    return [token for token in _TOKEN.finditer(text, start) if not token["comment"]]


def members_at(text: str, start: int) -> Iterator[Member]:
    """Yield the members of the object or array that opens at or after `start`."""
    found, depth, first = tokens(text, start), 0, 0
    for index, token in enumerate(found):
        if depth == 1 and token[0] in (",", "}", "]"):
            value_at = 3 if found[0][0] == "{" else 1  # an object's follows a key and a colon
            if len(own := found[first:index]) > value_at:
                yield Member(own[0], own[1], own[value_at], own[-1].end(), token)
            first = index
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth <= 0:
            break


def line_end_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON value")
