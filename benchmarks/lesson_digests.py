"""What a reader needs of each rollout to label its lessons. None of the lessons' rules is used.

python -m benchmarks.lesson_digests ROLLOUT ...
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hi_codex import shell_commands
from hi_codex.codex import events
from hi_codex.masking.masker import Masker
from hi_codex.recap.sessions import events_of

_COMMANDS_AFTER = 3  # that are shown after a failure, not counting those that only read
_REPEATS = 2  # of one program's same failure
_TEMPLATE = "You **MUST** consider the user input"  # what follows is a stock prompt of Spec Kit
_COMPLAINT = re.compile(r"(?i)error|fail|fatal|denied|not (?:found|recognized|permitted)|no such")


def digest(rollout: Path) -> Iterator[str]:
    """Yield the user's messages, each failed command with its error, and what followed it."""
    mask, seen, to_show, wants_a_read, edited = Masker(), Counter[str](), 0, False, False
    for event in events_of(rollout):
        match event:
            case events.UserMessage(text):
                text = text.rpartition("My request for Codex:")[2].partition(_TEMPLATE)[0]
                seen[text] += 1
                if seen[text] == 1:
                    yield f"USER {_ends(mask(text), 400)}"
            case events.FilesChanged() if to_show and not edited:
                edited = True
                yield "  (edit)"
            case events.CommandFinished(_, command, code, output):
                reads, line = shell_commands.only_reads(command), _ends(mask(command), 170)
                missing = re.search(r"(\S+): command not found", output)
                if event.failed or (missing and missing[1] in command):
                    if command == "apply_patch":
                        continue
                    lines = output.strip().splitlines() or [""]
                    error = next(filter(_COMPLAINT.search, lines), lines[-1])
                    key = shell_commands.main_program(command) + re.sub(r"\S*[\d/]\S*", "", error)
                    seen[key] += 1
                    if seen[key] <= _REPEATS:
                        yield f"  exit {code}: {line} => {_ends(mask(error), 150)}"
                        to_show = max(to_show, _COMMANDS_AFTER * (not reads))
                        wants_a_read, edited = reads, False
                elif wants_a_read or (to_show and not reads):
                    yield f"  {'ok' if code == 0 else '?'}: {line}"
                    to_show, wants_a_read, edited = max(to_show - (not reads), 0), False, False


def _ends(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} … {text[-limit // 3 :]}"


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        print(f"=== {path.parent.name}/{path.name}", *digest(path), sep="\n")
