"""The shape of the document, and reading one back as a person or an agent may have left it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hi_codex.handoff.tree import DETACHED, UNBORN, Tree, UncommittedFile

MAX_BYTES = 40_000
UNKNOWN = "UNKNOWN"
HEADINGS = (
    GOAL := "1. Goal and scope",
    STATE := "2. Verified current state",
    ARCHITECTURE := "3. Architecture and data flow",
    DECISIONS := "4. Decisions and rejected alternatives",
    FILES := "5. Relevant files and symbols",
    COMMANDS := "6. Verification commands and results",
    TREE := "7. Working-tree state",
    RISKS := "8. Risks and unknowns",
    NEXT := "9. The single next step",
    CHECKLIST := "10. Takeover checklist",
    HISTORY := "11. Handoff history",
)
HOLDING, REJECTED, DONE = "Decisions that hold", "Rejected, or tried and failed", "Already done"

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_FIELD = re.compile(r"^[-*] (\w+): *(.*)", re.MULTILINE)
_DIRTY = re.compile(r"^[-*] (added|changed|deleted) (.+)", re.MULTILINE)


@dataclass
class HandoffPage:
    header: dict[str, str]
    sections: list[tuple[str, str]]  # each heading, with the text under it

    @classmethod
    def parse(cls, text: str) -> "HandoffPage":
        """Split the text at its headings, except for those that a code block quotes."""
        parts: list[tuple[str, list[str]]] = [("", [])]
        for line, fence in _lines(text):
            if not fence and re.match(r"##\s", line):
                parts.append((" ".join(line[3:].split()), []))
            else:
                parts[-1][1].append(line)
        (_, top), *sections = ((heading, "\n".join(lines).strip()) for heading, lines in parts)
        return cls(_fields(top), sections)

    def section(self, heading: str) -> str:
        """Find a section by its number, because a person may reword the rest of its heading."""
        bodies = (body for each, body in self.sections if _number(each) == _number(heading))
        return "\n\n".join(bodies)

    def added(self) -> dict[str, str]:
        """Return the sections that someone has added to the eleven."""
        numbers = set(map(_number, HEADINGS))
        return {each: body for each, body in self.sections if _number(each) not in numbers}

    def requests(self) -> list[str]:
        """Return the user's words, which are the code blocks of the first section."""
        blocks: dict[int, list[str]] = {}
        for line, fence in _lines(self.section(GOAL)):
            if fence:
                blocks.setdefault(fence, []).append(line)
        return ["\n".join(lines[1:-1]) for lines in blocks.values()]

    def points(self, heading: str, label: str) -> list[str]:
        """Return the bullets that follow the line which starts with `label`."""
        pattern = rf"^{re.escape(label)}.*\n+((?:[-*] .*\n?)+)"
        found = re.search(pattern, self.section(heading), re.MULTILINE)
        return [line[2:] for line in found[1].splitlines()] if found else []

    def tree(self) -> Tree | None:
        fields = _fields(self.section(TREE))
        head = fields.get("HEAD", "")
        if head != UNBORN and not re.fullmatch(r"[0-9a-f]{7,64}", head):
            return None
        files = {
            _bare(path): UncommittedFile(kind) for kind, path in _DIRTY.findall(self.section(TREE))
        }
        return Tree(fields.get("Branch", DETACHED), head, files)


def _number(heading: str) -> str:
    return heading.partition(".")[0]


def _fields(text: str) -> dict[str, str]:
    return {name: _bare(value) for name, value in reversed(_FIELD.findall(text))}


def _bare(span: str) -> str:
    return span.strip().strip("`").strip()


def _lines(text: str) -> Iterator[tuple[str, int]]:
    """Yield each line with the number of the code block that it is in, or 0."""
    opening, count = "", 0
    for line in text.split("\n"):
        found = _FENCE.fullmatch(line)
        if found and not opening:
            opening, count = found[1], count + 1
            yield line, count
            continue
        yield line, count if opening else 0
        if found and found[1].startswith(opening) and not found[2].strip():
            opening = ""
