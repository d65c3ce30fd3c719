"""The one installer: plan the features' changes without touching anything, then apply the plan."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from hi_codex.edits import user_files
from hi_codex.edits.changes import VACATED, Block, FileDraft, FileEdit, JsonEntry, OwnFile, diff
from hi_codex.edits.settings_text import Switch
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_atomically, write_json
from hi_codex.integrate.codex_hook import CodexHook
from hi_codex.integrate.features import FEATURES, Feature, for_another_host, installs_folder

Change = OwnFile | CodexHook | JsonEntry | Block | Switch
Overrule = Callable[[Change, str], bool]  # given a hand-edited change and a diff: go ahead?


class InstallState(msgspec.Struct):
    """The record of what to undo. All features have one record, since they share files."""

    format: int = FORMAT
    changes: dict[str, list[Change]] = {}  # by feature
    marks: dict[str, set[str]] = {}  # by file or folder: what hi-codex made there


def state_file() -> Path:
    return Path(installs_folder(), "state.json")


def read_state() -> InstallState:
    remedy = "Delete it, then enable each feature again: what is installed will be found."
    return read_optional_json(state_file(), InstallState, remedy=remedy) or InstallState()


def installed_features() -> list[Feature]:
    """List the features that are on or half installed, including those for other agents."""
    recorded = read_state().changes
    known = [each for each in FEATURES.values() if each.enabled or each.name in recorded]
    return [*known, *(for_another_host(name) for name in recorded if name not in FEATURES)]


class InstallPlan:
    def __init__(self, features: Sequence[Feature], *, enable: bool) -> None:
        self.features, self.enable = features, enable
        self._files: dict[Path, FileEdit] = {}
        self._found, self._state = read_state(), read_state()

    @classmethod
    def to_enable(
        cls, installs: Mapping[Feature, Sequence[Change]], overrule: Overrule
    ) -> "InstallPlan":
        """Plan the changes in the order given. An earlier install's other changes stay."""
        plan = cls(list(installs), enable=True)
        for feature, changes in installs.items():
            for change in changes:
                plan._draft(change, change.apply, overrule)
            recorded = [*plan._state.changes.get(feature.name, []), *changes]
            plan._state.changes[feature.name] = [*{_key(each): each for each in recorded}.values()]
        return plan

    @classmethod
    def to_disable(cls, features: Sequence[Feature], overrule: Overrule) -> "InstallPlan":
        plan = cls(features, enable=False)
        for feature in features:
            recorded = plan._state.changes.pop(feature.name, [])
            shared = {_key(each) for changes in plan._state.changes.values() for each in changes}
            for change in reversed(recorded):
                if _key(change) not in shared:
                    plan._draft(change, change.revert, overrule)
        return plan

    @property
    def backups(self) -> Path:
        """Return the folder for backups. Features that change together use the first one's."""
        return Path(self.features[0].folder, "backups")

    @property
    def edits(self) -> list[FileEdit]:
        return [edit for edit in self._files.values() if edit.after != edit.before]

    @property
    def is_empty(self) -> bool:
        switched = all(feature.enabled == self.enable for feature in self.features)
        return not self.edits and switched and self._state == self._found

    def apply(self) -> None:
        """Apply the plan. If it is cut short, the files still work and a rerun finishes it."""
        self._check_unchanged()
        switches = [Path(feature.switch) for feature in self.features]
        if self.enable:
            self._save_state()
            self._write_files()
            for switch in switches:
                write_atomically(switch, b"")
        else:
            for switch in switches:
                switch.unlink(missing_ok=True)
            self._write_files()
            self._forget_what_is_gone()
            self._save_state()

    def _draft(self, change: Change, step: Callable[[FileDraft], None], overrule: Overrule) -> None:
        path = Path(os.path.realpath(change.path))
        with _refusing(change):
            if path not in self._files:
                text = user_files.read_text(path)
                self._files[path] = FileEdit(path, text, text)
            edit = self._files[path]
            draft = FileDraft(edit.after or "", set(self._state.marks.get(str(path), ())))
            by_hand = change.edited_by_hand(draft)
            step(draft)
            if by_hand and not overrule(change, diff(edit.after or "", draft.text)):
                return
        if draft.text != (edit.after or ""):
            if not user_files.is_writable(path):
                raise HiCodexError(
                    f"{path} is read-only, so nothing was changed. Make it writable, or make this "
                    f"change where it is generated:\n{diff(edit.after or '', draft.text)}"
                )
            if edit.after is None:
                draft.marks.add("file")
                missing = (folder for folder in path.parents if not folder.exists())
                self._state.marks |= {str(folder): {"folder"} for folder in missing}
            edit.after = None if not draft.text and "file" in draft.marks else draft.text
            edit.changes.append(change)
        if draft.marks or str(path) in self._state.marks:
            self._state.marks[str(path)] = draft.marks

    def _check_unchanged(self) -> None:
        changed = [
            edit.path for edit in self.edits if user_files.read_text(edit.path) != edit.before
        ]
        if changed or read_state() != self._found:
            raise HiCodexError(
                f"{(changed or [state_file()])[0]} changed after the plan was made, so nothing "
                "was written. Run the command again."
            )

    def _write_files(self) -> None:
        for edit in self.edits:
            user_files.write(edit, self.backups)

    def _forget_what_is_gone(self) -> None:
        in_use = {_key(each)[0] for changes in self._state.changes.values() for each in changes}
        for name in sorted(self._state.marks.keys() - in_use, reverse=True):
            marks = self._state.marks[name]
            if "folder" in marks:
                with contextlib.suppress(OSError):  # it holds something else by now
                    Path(name).rmdir()
                if any(Path(path).is_relative_to(name) for path in in_use):
                    continue
            self._state.marks[name] = {mark for mark in marks if mark.startswith(VACATED)}
        self._state.marks = {name: marks for name, marks in self._state.marks.items() if marks}

    def _save_state(self) -> None:
        if self._state != self._found:
            write_json(state_file(), self._state)


def purge(feature: Feature) -> None:
    """Remove a disabled feature's backups and logs, and the state once no feature needs it."""
    if Path(feature.folder).exists():
        shutil.rmtree(feature.folder)
    if not read_state().changes:
        state_file().unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            state_file().parent.rmdir()


def fault_of(change: Change) -> str | None:
    """Say how the file differs from what `change` would make of it, if it does."""
    try:
        text = user_files.read_text(Path(change.path)) or ""
        draft = FileDraft(text, read_state().marks.get(_key(change)[0], set()))
        if change.edited_by_hand(draft):
            return "edited by hand"
        change.apply(draft)
    except (ValueError, RecursionError, OSError) as error:
        return f"unreadable ({error})"
    return None if draft.text == text else "missing or outdated"


def _key(change: Change) -> tuple[str, str]:
    return os.path.realpath(change.path), change.label


@contextlib.contextmanager
def _refusing(change: Change) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        kind = "it is not valid JSON: " if type(error) is not ValueError else ""
        raise HiCodexError(
            f"Cannot edit {change.path}: {kind}{error}. Nothing was changed. "
            "Mend the file, then run the command again."
        ) from None
