"""What a task's session is told. It never gets the text of another task."""

from collections.abc import Sequence

from hi_codex.records.saved_batch import SavedBatch
from hi_codex.text import one_line, plural

_MOST_TITLES = 200  # or the late tasks of a long plan would start with a full context


def goal_of(saved: SavedBatch, task_id: str, done: Sequence[str]) -> str:
    """Write a task's goal, whose first line becomes a commit's subject.

    `done` has the titles of the finished tasks, oldest first.
    """
    titles = [f"- {one_line(title, 200)}" for title in done[-_MOST_TITLES:]]
    if earlier := len(done) - len(titles):
        titles.insert(0, f"- ({plural(earlier, 'earlier task')})")
    sections = {
        "About the plan": saved.preamble,
        "Already done": "\n".join(titles),
        "Your task": saved.texts[task_id],
    }
    return "\n\n".join(
        [
            saved.titles[task_id],
            "This is one task of a plan. Other sessions do the others, so do this one alone. "
            "Do not tick it in the plan.",
            *(f"## {name}\n\n{text.strip()}" for name, text in sections.items() if text.strip()),
        ]
    )
