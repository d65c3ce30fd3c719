"""Our entry in Codex's hooks.json: one per event, shared by the features that want that event.

Codex keys the user's trust by a hook's position and content. So ours is appended, is the same for
every feature, and leaves an empty group behind if taking it out would move someone else's.
"""

import shlex
import subprocess
import sys

from hi_codex.codex.hooks import EMPTY_GROUP, find_hook, hook_group, hooks_file
from hi_codex.edits.changes import VACATED, BaseChange, FileDraft, close_json, open_json
from hi_codex.edits.json_text import JsonText
from hi_codex.integrate.features import Feature
from hi_codex.process.python import installed_command

ENTRY_POINT = " -m hi_codex hook"  # by which our hook is known, whichever Python runs it and how


def hook_command(feature: str = "") -> str:
    """Return the hook's command line, which exits 0 even after hi-codex has been removed."""
    command = installed_command("hook", *feature.split())
    if sys.platform == "win32":
        return subprocess.list2cmdline(command)
    return f"{shlex.join(command)} || true"


def codex_hooks(feature: Feature) -> list["CodexHook"]:
    path = str(hooks_file())
    return [CodexHook(path, event, hook_command()) for event in feature.events]


class CodexHook(BaseChange, frozen=True, tag="hook"):
    event: str
    command: str

    @property
    def label(self) -> str:
        return f"the {self.event} hook"

    @property
    def _keys(self) -> tuple[str, str]:
        return "hooks", self.event

    def apply(self, draft: FileDraft) -> None:
        if draft.text.startswith("\ufeff"):
            raise ValueError("it starts with a byte order mark, so Codex ignores all of it")
        document = open_json(draft, self._keys, [])
        groups = document.get(self._keys)
        group = hook_group(self.event, self.command)
        if found := self._find(document):
            place = (*self._keys, found[0], "hooks", found[1], "command")
            if document.get(place) != self.command:
                document.replace(place, self.command)
        elif vacated := [i for i, each in enumerate(groups) if self._vacated(draft, i, each)]:
            document.replace((*self._keys, vacated[0]), group)  # where it is trusted already
        else:
            document.add(self._keys, group)
        draft.text = document.text

    def revert(self, draft: FileDraft) -> None:
        if not draft.text.strip() or not (found := self._find(document := JsonText(draft.text))):
            return
        groups = document.get(self._keys)
        index, position = found
        if position + 1 < len(groups[index]["hooks"]):
            return  # the user's own hook follows it in its group; with no feature on, it is idle
        if position:
            document.remove((*self._keys, index, "hooks", position))
        elif index + 1 < len(groups):
            document.replace((*self._keys, index), EMPTY_GROUP)
            draft.marks.add(f"{VACATED} {self.event} {index}")
        else:
            document.remove((*self._keys, index))
        close_json(draft, document, self._keys)

    def _vacated(self, draft: FileDraft, index: int, group: object) -> bool:
        return group == EMPTY_GROUP and f"{VACATED} {self.event} {index}" in draft.marks

    def _find(self, document: JsonText) -> tuple[int, int] | None:
        """Return the index of our group, and that of our hook within it."""
        return find_hook(self.event, document.get(self._keys), ENTRY_POINT)
