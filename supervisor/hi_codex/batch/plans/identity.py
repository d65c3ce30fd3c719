"""Knowing a task again in a later reading of its plan.

An id is often a place in the plan, or is renumbered, so a task is known by its title. Tasks that
share a title get one that also says where they stand, as in "Write tests (Importer)".
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from hi_codex.batch.plans.draft import Draft
from hi_codex.text import one_line

_MAX_TITLE, _MAX_PLACE = 200, 60
_DEPENDENCY = re.compile(r"\((?:depends on|blocked by)\b[^()]*\)")
_BOX = re.compile(r"\[.?\]")


class Traits(msgspec.Struct, frozen=True):
    """What a task is compared by."""

    names: frozenset[str] = frozenset()  # the identities of its title
    placed_names: frozenset[str] = frozenset()  # those that it would have beside a namesake
    lines: tuple[str, ...] = ()  # the identities of its lines
    open_steps: tuple[str, ...] = ()


def identity(title: str) -> str:
    """Reduce a title to what survives a change of case, emphasis, spacing or dependencies."""
    text = _DEPENDENCY.sub("", unicodedata.normalize("NFKC", title).casefold())
    return " ".join(re.sub(r"[*_`]", "", text).split()).rstrip(".")


def titles_and_traits(drafts: list[Draft]) -> list[tuple[str, Traits]]:
    """Give each task a title that no other has, where anything sets it apart."""
    plain = [one_line(draft.title, _MAX_TITLE) or draft.id for draft in drafts]
    placed = [
        [_placed(title, place) for place in _places(draft, before)]
        for draft, title, before in zip(drafts, plain, ["", *plain], strict=False)
    ]
    used = Counter(
        name
        for own in zip(plain, placed, strict=True)
        for name in {*map(identity, [own[0], *own[1]])}
    )
    described = []
    for draft, title, others in zip(drafts, plain, placed, strict=True):
        traits = Traits(
            frozenset(map(identity, [title, one_line(draft.written_title, _MAX_TITLE) or title])),
            frozenset(map(identity, others)),
            _lines(draft.text),
            tuple(map(_without_boxes, draft.open_steps)),
        )
        unique = (one for one in [title, *others] if used[identity(one)] == 1)
        described.append((next(unique, others[-1]), traits))
    return described


def _places(draft: Draft, before: str) -> list[str]:
    name = "" if draft.label[:1].isdigit() else draft.label  # a number may change
    return [*filter(None, [name, draft.heading]), f"after {before}" if before else "the first"]


def _placed(title: str, place: str) -> str:
    return f"{one_line(title, _MAX_TITLE - _MAX_PLACE - 3)} ({one_line(place, _MAX_PLACE)})"


def _without_boxes(text: str) -> str:
    return identity(_BOX.sub("", text))


def _lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_without_boxes, text.split("\n"))))


def match(
    present: Mapping[int, Traits],
    titles: Mapping[str, str],
    texts: Mapping[str, str],
    ids: Iterable[str],
) -> dict[str, int]:
    """Map those of the earlier `ids` that surely are in the plan to their keys in `present`."""
    by_name: dict[str, list[int]] = {}
    for key, traits in present.items():
        for name in traits.names | traits.placed_names:
            by_name.setdefault(name, []).append(key)
    earlier = Counter(map(identity, titles.values()))
    matches = {}
    for task_id in ids:
        name, lines = identity(titles[task_id]), _lines(texts[task_id])
        keys = by_name.get(name, [])
        if len(keys) > 1:
            keys = [key for key in keys if present[key].lines == lines[: len(present[key].lines)]]
        if earlier[name] == len(keys) == 1 and _asks_no_more(present[keys[0]], name, lines):
            matches[task_id] = keys[0]
    claims = Counter(matches.values())
    return {task_id: key for task_id, key in matches.items() if claims[key] == 1}


def _asks_no_more(traits: Traits, name: str, earlier_lines: tuple[str, ...]) -> bool:
    """A task with a new open box is not done, and namesakes may differ only in their details."""
    if name not in traits.names and not set(earlier_lines).issuperset(traits.lines[1:]):
        return False
    return all(any(line.endswith(step) for line in earlier_lines) for step in traits.open_steps)
