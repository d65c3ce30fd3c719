"""The words by which a job is found."""

from hi_codex.records.run_record import RunRecord
from hi_codex.status.actions import Record
from hi_codex.status.disposal import disposal_of
from hi_codex.status.projects import plan_name
from hi_codex.status.status import Status


def search_text(record: Record, status: Status) -> str:
    """Return all that a search looks at, in lower case."""
    parts = [record.id, record.cwd, record.reason, status.label, status.outcome]
    parts += [disposal_of(record), *status.remaining]
    parts += (f"#{pull.number} {pull.url}" for pull in status.pull_requests)
    if isinstance(record, RunRecord):
        parts += [record.goal, record.batch, record.question.text if record.question else None]
    else:
        parts += ["batch", plan_name(record)]
    return " ".join(filter(None, parts)).casefold()


def matches(words: str, *texts: str) -> bool:
    """Tell whether each word is in one of the texts, which must be in lower case."""
    return all(any(word in text for text in texts) for word in words.casefold().split())
