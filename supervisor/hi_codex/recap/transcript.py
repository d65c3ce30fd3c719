"""A session as text for a model to read: masked, and cut from the middle to a fixed size."""

import re
from collections import deque

from hi_codex.masking.masker import Mask
from hi_codex.text import cut_middle, inert

MAX_CHARACTERS = 120_000
MAX_OUTPUT_CHARACTERS = 2_000
MAX_MESSAGE_CHARACTERS = 20_000

_MARK_ROOM = 100
_LABEL_ROOM = 10
_EDGE = 2**16  # far more than is shown of a text's start or end, and than any secret is long
_PATCH_BODY = re.compile(r"\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)", re.DOTALL)

# A text, or the two ends of a huge one and the length of what lay between them.
Trimmed = str | tuple[str, int, str]


def trimmed(text: str) -> Trimmed:
    """Keep only what `excerpt` would need of `text`, which saves memory until it is shown."""
    unseen = len(text) - 2 * _EDGE
    return text if unseen <= 0 else (text[:_EDGE], unseen, text[-_EDGE:])


def excerpt(text: Trimmed, limit: int, mask: Mask) -> str:
    """Make the text inert, mask it and then cut it. Any other order could leak a secret."""
    if isinstance(kept := trimmed(text) if isinstance(text, str) else text, str):
        return cut_middle(mask(inert(kept)), limit)
    start, unseen, end = kept
    return cut_middle(mask(inert(start)) + " " * unseen + mask(inert(end)), limit)


def without_patch(command: str) -> str:
    return _PATCH_BODY.sub("[patch]", command) if "*** Begin Patch" in command else command


class SessionTranscript:
    """A transcript in bounded memory, which masks only the entries that it keeps."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._head: list[str] = []
        self._head_size = 0
        # The size that each will roughly have, its label, its text, and a command's output.
        self._tail: deque[tuple[int, str, Trimmed, Trimmed | None]] = deque()
        self._tail_size = 0
        self._left_out = 0

    def said(self, label: str, text: str) -> None:
        self._add(min(len(text), MAX_MESSAGE_CHARACTERS), label, trimmed(text), None)

    def ran(self, command: str, code: int | None, output: str) -> None:
        label = "command, no exit code" if code is None else f"command, exit {code}"
        size = len(command) + len(output)
        if size <= MAX_OUTPUT_CHARACTERS:  # as most are
            self._add(size, label, command, output)
            return
        size = min(len(command), MAX_OUTPUT_CHARACTERS) + min(len(output), MAX_OUTPUT_CHARACTERS)
        self._add(size, label, trimmed(command), trimmed(output))

    def text(self) -> str:
        tail = deque(self._rendered(*entry[1:]) for entry in self._tail)
        left_out, size = self._left_out, self._head_size + sum(len(entry) + 1 for entry in tail)
        while size > MAX_CHARACTERS - _MARK_ROOM:
            size -= len(tail.popleft()) + 1
            left_out += 1
        mark = [f"[… {left_out:,} entries cut …]"] if left_out else []
        return "\n".join([*self._head, *mark, *tail])

    def _add(self, size: int, label: str, text: Trimmed, output: Trimmed | None) -> None:
        if self._head_size < MAX_CHARACTERS // 3:  # the end matters more than the start
            self._head.append(self._rendered(label, text, output))
            self._head_size += len(self._head[-1]) + 1
            return
        self._tail.append((size + _LABEL_ROOM, label, text, output))
        self._tail_size += size + _LABEL_ROOM
        while self._head_size + self._tail_size > MAX_CHARACTERS:
            self._tail_size -= self._tail.popleft()[0]
            self._left_out += 1

    def _rendered(self, label: str, text: Trimmed, output: Trimmed | None) -> str:
        if output is None:
            return f"[{label}] {excerpt(text, MAX_MESSAGE_CHARACTERS, self._mask)}".rstrip()
        command, result = (excerpt(at, MAX_OUTPUT_CHARACTERS, self._mask) for at in (text, output))
        return f"[{label}] {command}\n{result}".rstrip()
