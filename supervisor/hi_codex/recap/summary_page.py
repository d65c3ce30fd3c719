"""A summary as a page of Markdown."""

from collections.abc import Sequence

from hi_codex.recap.facts import CommandResult, Facts
from hi_codex.recap.language import ENGLISH
from hi_codex.recap.markdown import abridged, bullets, code, plain, verbatim
from hi_codex.recap.narrative import Narrative
from hi_codex.recap.overview import overview
from hi_codex.text import cut_middle, one_line, plural

_MOST_FILES = 30
_MOST_COMMANDS = 12
_MOST_REQUESTS = 5
_MOST_STEPS = 12
_REQUEST_CHARACTERS = 300
_REPLY_CHARACTERS = 2_000
_OUTCOMES = {
    "completed": "The last turn ended.",  # which, on old Codex, a failed one does too
    "failed": "The last turn failed.",
    "interrupted": "The last turn was interrupted.",
    "unfinished": "The turn had not ended at this point.",
}


def render(
    title: str, facts: Facts, narrative: Narrative | None, notes: Sequence[str], why_facts_only: str
) -> str:
    told = narrative or Narrative(title)
    requests = [plain(one_line(request, _REQUEST_CHARACTERS)) for request in facts.requests]
    files = [f"{change.kind} {code(change.path)}" for change in facts.files]
    steps = [f"[{'x' if step.done else ' '}] {plain(one_line(step.text))}" for step in facts.plan]
    sections = {
        "Asked": bullets(abridged(requests, _MOST_REQUESTS)),
        "Progress": bullets(_progress(facts, told)),
        "Key decisions": bullets(map(plain, told.decisions)),
        "To do": bullets(map(plain, told.todos)),
        "Pitfalls": bullets(map(plain, told.pitfalls)),
        "Plan": bullets(abridged(steps, _MOST_STEPS)),
        "Files": bullets(abridged(files, _MOST_FILES)),
        "Commands": bullets(_commands(facts.commands)),
        "Last reply": facts.last_reply
        and verbatim(cut_middle(facts.last_reply, _REPLY_CHARACTERS)),
    }
    parts = [
        f"# {plain(title)}",
        bullets([*map(plain, notes or [_outcome(facts)]), *_counts(facts)]),
    ]
    parts += [f"## {heading}\n\n{body}" for heading, body in sections.items() if body]
    if not narrative:
        parts.append(f"Facts only: {plain(why_facts_only).rstrip('.')}.")
    return "\n\n".join(parts) + "\n"


def _outcome(facts: Facts) -> str:
    return f"{_OUTCOMES[facts.outcome]} {one_line(facts.failure, 300)}"


def _progress(facts: Facts, told: Narrative) -> list[str]:
    """Only where steps are known. The other sections give the rest of a glance in full."""
    if not (facts.plan or told.tasks):
        return []
    seen = overview(facts, told, ENGLISH)
    return [*seen.tasks, *seen.blockers, *seen.next_steps, seen.pressure.capitalize()]


def _counts(facts: Facts) -> list[str]:
    failed = f" ({facts.commands_failed:,} failed)" if facts.commands_failed else ""
    work = [
        facts.turns and plural(facts.turns, "turn"),
        plural(facts.commands_run, "command") + failed,
        f"{plural(len(facts.files), 'file')} changed",
        facts.compactions and plural(facts.compactions, "compaction"),
        plural(facts.usage.total, "token"),
    ]
    setting = [
        f"Session {code(facts.session_id)}" + (facts.cwd and f" in {code(facts.cwd)}"),
        plain(one_line(facts.model)),
        facts.sandbox and f"sandbox {plain(one_line(facts.sandbox))}",
    ]
    return [", ".join(str(part) for part in line if part) for line in (work, setting)]


def _commands(commands: Sequence[CommandResult]) -> list[str]:
    """The latest, in order. Up to half of the places go first to those that failed."""
    failed = [index for index, result in enumerate(commands) if result.failures]
    chosen = set(failed[-_MOST_COMMANDS // 2 :])
    for index in reversed(range(len(commands))):
        if len(chosen) < _MOST_COMMANDS:
            chosen.add(index)
    lines = [_command(commands[index]) for index in sorted(chosen)]
    return [*lines, "and others"] if len(chosen) < len(commands) else lines


def _command(result: CommandResult) -> str:
    ending = "no exit code" if result.exit_code is None else f"exit {result.exit_code}"
    failures = f", {result.failures:,} failed" if result.failures else ""
    history = f" ({result.runs:,} runs{failures})" if result.runs > 1 else ""
    return f"{code(result.command)}: {ending}{history}"
