"""Plans in JSON: Taskmaster's `tasks.json`, with or without tags, and Ralph's `prd.json`."""

import bisect
import json
import re
import textwrap
from typing import Any, NamedTuple

from hi_codex.batch.plans.draft import Draft, Edit, PlanError, Reading, Status, Warnings
from hi_codex.batch.plans.marks import status_of_word
from hi_codex.batch.plans.order import require_usable_ids
from hi_codex.edits.json_text import members_at
from hi_codex.text import first_of, inert, one_line

_DEFAULT_TAG = "master"
_START = re.compile(r'\s*(?:\{\s*["}/]|\[\s*\{)')
_LISTS = ("userStories", "user_stories", "stories", "tasks", "features")
_DEPENDENCIES = ("dependencies", "dependsOn", "depends_on", "blockedBy")
_FLAGS = ("passes", "completed", "done")
_TITLES = ("title", "name", "description")
_NOT_FOR_THE_AGENT = {
    *("id", "title", "status", "previousStatus", "priority", "subtasks", "parentId"),
    *("parentTaskId", "created", "updated", "createdAt", "updatedAt", "branchName", "complexity"),
    *("recommendedSubtasks", "expansionPrompt", *_FLAGS, *_DEPENDENCIES),
}
_RANKS = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_ID = re.compile(r"\w[\w.+-]{0,39}")


class _Node(NamedTuple):
    """A value, and where it stands in the plan's text."""

    value: Any
    start: int
    end: int


class _Document:
    def __init__(self, text: str) -> None:
        self._text = text
        self._line_ends = [found.end() for found in re.finditer(r"\r\n?|\n", text)]
        try:
            self.root = _Node(json.loads(text), 0, len(text))
        except json.JSONDecodeError as error:
            problem = f"This is not valid JSON: {error.msg.removesuffix(' at')}."
            raise PlanError(self.line_at(error.pos), problem) from None
        except (RecursionError, ValueError):
            raise PlanError(
                1, "This JSON is nested too deeply, or has too long a number."
            ) from None

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_ends, offset) + 1

    def members(self, node: _Node) -> dict[Any, _Node]:
        """Return the members of an object by key, or those of an array by index."""
        if not isinstance(node.value, dict | list):
            return {}
        members = {}
        for index, one in enumerate(members_at(self._text[node.start : node.end], 0)):
            key = json.loads(one.first[0]) if isinstance(node.value, dict) else index
            start, end = node.start + one.value.start(), node.start + one.end
            members[key] = _Node(node.value[key], start, end)
        return members


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def tag_heading(tag: str) -> str:
    """The first line of the preamble, by which a batch remembers which tag it was made from."""
    return f"# Taskmaster's tag {_plain(tag)}"


def find_json_tasks(text: str) -> dict[str, list[Draft]]:
    """Find the tasks alone, by tag. A plan that is not Taskmaster's has the empty tag."""
    document = _Document(text)
    return {tag: _drafts(document, node, Warnings()) for tag, node in _lists(document).items()}


def read_json(text: str, current_tag: str, warnings: Warnings) -> Reading:
    document = _Document(text)
    lists = _lists(document)
    tag = _choose_tag(document, lists, current_tag, warnings)
    require_usable_ids(drafts := _drafts(document, lists[tag], warnings))
    entries = lists[tag].value
    _name_dependencies(drafts, entries)
    ranks = {draft: _rank(entry) for draft, entry in zip(drafts, entries, strict=True)}
    drafts.sort(key=ranks.__getitem__)
    # Ralph does one story after another. Its stories run otherwise only if each says what it needs.
    has_graph = all(entry.keys() & _DEPENDENCIES for entry in entries[1:])
    if not tag and not (has_graph and any(draft.named for draft in drafts)):
        for stage, draft in enumerate(drafts):
            draft.stage = stage
    root = document.root.value
    about = root if isinstance(root, dict) else {}
    if tag:
        holder = about if isinstance(about.get("tasks"), list) else about[tag]
        about = holder["metadata"] if isinstance(holder.get("metadata"), dict) else {}
    fields = _fields({key: one for key, one in about.items() if one is not entries})
    return Reading(f"{tag_heading(tag) if tag else ''}\n\n{fields}".strip(), drafts, tag=tag)


def _lists(document: _Document) -> dict[str, _Node]:
    root, members = document.root, document.members(document.root)
    if isinstance(root.value, list) and _any_has(root.value, "passes"):
        return {"": root}
    for key in _LISTS:
        if (node := members.get(key)) and isinstance(node.value, list):
            if key == "tasks" and not _any_has(node.value, "passes"):
                if _any_has(node.value, "status") or _any_has(node.value, "title"):
                    is_taskmasters = _any_has(node.value, "dependencies")
                    return {_DEFAULT_TAG if is_taskmasters else "": node}
            else:
                return {"": node}
    tagged = {
        tag: document.members(node)["tasks"]
        for tag, node in members.items()
        if tag and isinstance(tag, str) and isinstance(node.value, dict)
        if isinstance(node.value.get("tasks"), list)
    }
    if not tagged:
        raise PlanError(
            1,
            "This JSON is neither Taskmaster's tasks.json, whose `tasks` have a title and a "
            "status, nor Ralph's prd.json, which has `userStories`.",
        )
    return tagged


def _any_has(entries: list[Any], key: str) -> bool:
    return any(isinstance(entry, dict) and key in entry for entry in entries)


def _choose_tag(
    document: _Document, lists: dict[str, _Node], current: str, warnings: Warnings
) -> str:
    with_work = [
        tag
        for tag, node in lists.items()
        if any(isinstance(one, dict) and _status(one)[0] is Status.OPEN for one in node.value)
    ]
    choices = (current, _DEFAULT_TAG, *(with_work or lists))
    tag = next(choice for choice in choices if choice in lists)
    if others := [_plain(other) for other in with_work if other != tag]:
        problem = (
            f"Other tags have open tasks: {', '.join(first_of(others, 8))}. To choose one, run "
            "`task-master use-tag NAME`."
        )
        line = document.line_at(lists[tag].start)
        if tag not in (current, _DEFAULT_TAG):
            raise PlanError(
                line, f'"{_plain(tag)}" is not the only tag that could be meant. {problem}'
            )
        warnings.add(line, f'Only the tag "{_plain(tag)}" is read. {problem}')
    return tag


def _status(entry: dict[str, Any]) -> tuple[Status, str]:
    """Return the entry's status, and the doubt about it, if there is one."""
    word = _plain(entry.get("status") or "pending")
    flag = next((key for key in _FLAGS if key in entry), "")
    status, passes = status_of_word(word), entry.get(flag) if flag else None
    if passes is True:
        return Status.DONE, ""
    if passes not in (False, None):
        return Status.LEFT_OUT, f"`{flag}` is neither true nor false, so the task is left out."
    if word == "review":
        return Status.DONE, 'A task with the status "review" counts as done.'
    if status is Status.DONE and passes is False:
        return Status.OPEN, f'The status is "{word}" but `{flag}` is false, so the task will run.'
    if status is None or status is Status.LEFT_OUT:
        return Status.LEFT_OUT, f'A task with the status "{word}" is left out.'
    return status, ""


def _drafts(document: _Document, tasks: _Node, warnings: Warnings) -> list[Draft]:
    drafts = []
    for place, node in document.members(tasks).items():
        entry, line = node.value, document.line_at(node.start)
        if not isinstance(entry, dict) or not (title := _title(entry)):
            raise PlanError(line, "This task has no title. Write it as an object with a `title`.")
        if not _ID.fullmatch(task_id := _plain(entry.get("id", place + 1)).lstrip("#")):
            raise PlanError(line, "This task's id is not a number or one short word. Change it.")
        status, doubt = _status(entry)
        if doubt:
            warnings.add(line, doubt)
        members = document.members(node)
        parts = document.members(members["subtasks"]).values() if "subtasks" in members else ()
        subtasks = [part for part in parts if isinstance(part.value, dict)]
        steps = [part for part in subtasks if _status(part.value)[0] is Status.OPEN]
        texts = [title, _fields(entry, title), *(_subtask(part.value) for part in parts)]
        drafts.append(
            Draft(
                id=task_id,
                title=title,
                line=line,
                text="\n\n".join(filter(None, texts)),
                status=status,
                label=task_id,
                parts=[f"{task_id}.{part.value.get('id')}" for part in subtasks],
                open_steps=[_title(step.value) for step in steps],
                ticks=[edit for one in (node, *steps) for edit in _ticks(document, one, tasks)],
            )
        )
    return drafts


def _ticks(document: _Document, task: _Node, tasks: _Node) -> list[Edit]:
    members, done = document.members(task), dict.fromkeys(_FLAGS, "true") | {"status": '"done"'}
    edits = [
        Edit(members[key].start, members[key].end, done[key]) for key in done if key in members
    ]
    if edits or not members:
        return edits
    key = "status" if _any_has(tasks.value, "status") else "passes"
    end = max(member.end for member in members.values())
    return [Edit(end, end, f', "{key}": {done[key]}')]


def _name_dependencies(drafts: list[Draft], entries: list[Any]) -> None:
    by_name = {part: draft for draft in drafts for part in draft.parts}
    by_name |= {draft.id: draft for draft in drafts}
    for draft, entry in zip(drafts, entries, strict=True):
        if draft.status is not Status.OPEN:
            continue
        for key in entry.keys() & _DEPENDENCIES:
            listed = entry[key] if isinstance(entry[key], list) else filter(None, [entry[key]])
            for name in map(_plain, listed):
                if not (other := by_name.get(name)):
                    raise PlanError(
                        draft.line,
                        f"Task {draft.id} depends on {name}, but no task has that id. "
                        f"Remove it from `{key}`.",
                    )
                if name not in draft.parts:
                    draft.named.append(other)
        # A subtask may wait for a subtask of another task, which Taskmaster writes as "3.2".
        for part in entry["subtasks"] if isinstance(entry.get("subtasks"), list) else ():
            needs = part.get("dependencies") if isinstance(part, dict) else None
            for name in map(_plain, needs if isinstance(needs, list) else ()):
                other = by_name.get(name) if "." in name else None
                if other and other is not draft and other.status is Status.OPEN:
                    draft.named.append(other)


def _rank(entry: dict[str, Any]) -> float:
    priority = _plain(entry.get("priority", "")).lower()
    number = re.fullmatch(r"p?(-?\d+(?:\.\d+)?)", priority)
    return float(number[1]) if number else _RANKS.get(priority, 2 if "status" in entry else 1e9)


def _title(entry: dict[str, Any]) -> str:
    texts = (_text(entry[key]) for key in _TITLES if isinstance(entry.get(key), str))
    return " ".join(next(filter(None, texts), "").split())


def _subtask(entry: Any) -> str:
    if not isinstance(entry, dict):
        return f"- [ ] {_text(entry)}"
    status, title = _status(entry)[0], _title(entry)
    if status is not Status.OPEN:
        return f"- [x] {title}" if status is Status.DONE else f"- Leave out: {title}"
    return f"- [ ] {title}\n{textwrap.indent(_fields(entry, title), '  ')}".rstrip()


def _fields(entry: dict[str, Any], title: str = "") -> str:
    """Write out every field that may tell the agent something, whatever its name."""
    fields = []
    for key, value in entry.items():
        if value and value != title and key not in _NOT_FOR_THE_AGENT:
            name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", _plain(key)).capitalize()
            listed = (f"\n- {_text(one)}" for one in value) if isinstance(value, list) else None
            fields.append(f"{name}:{''.join(listed) if listed else ' ' + _text(value)}")
    return "\n\n".join(fields)


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return inert(text.encode(errors="replace").decode()).strip()  # JSON can spell half a character


def _plain(value: object) -> str:
    return one_line(_text(value))
