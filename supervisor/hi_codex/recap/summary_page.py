"""A summary as a page of Markdown."""

from collections.abc import Sequence

from hi_codex.recap.facts import CommandResult, Facts
from hi_codex.recap.language import Language, language_of_page
from hi_codex.recap.markdown import abridged, bullets, code, plain, verbatim
from hi_codex.recap.narrative import Narrative
from hi_codex.recap.overview import decisions, incompleteness, overview
from hi_codex.text import cut_middle, one_line

_MOST_FILES = 30
_MOST_COMMANDS = 12
_MOST_REQUESTS = 5
_MOST_STEPS = 12
_MOST_DECISIONS = 20
_REQUEST_CHARACTERS = 300
_REPLY_CHARACTERS = 2_000
_OUTCOMES = {
    "completed": "The last turn ended.",  # which, on old Codex, a failed one does too
    "failed": "The last turn failed.",
    "interrupted": "The last turn was interrupted.",
    "unfinished": "The turn had not ended at this point.",
}


def render(
    title: str,
    facts: Facts,
    narrative: Narrative | None,
    notes: Sequence[str],
    why_facts_only: str,
    *,
    partial: bool,
) -> str:
    """Write the page. A `partial` summary covers only part of its run or session."""
    narrated = narrative is not None
    narrative = narrative or Narrative(title)
    tr = language_of_page(title, narrative.language)
    requests = [plain(one_line(request, _REQUEST_CHARACTERS)) for request in facts.requests]
    files = [f"{tr(change.kind)} {code(change.path)}" for change in facts.files]
    steps = [f"[{'x' if step.done else ' '}] {plain(one_line(step.text))}" for step in facts.plan]
    sections = {
        "Asked": bullets(abridged(requests, _MOST_REQUESTS)),
        **_narrated_sections(facts, narrative, tr),
        "Plan": bullets(abridged(steps, _MOST_STEPS)),
        "Files": bullets(abridged(files, _MOST_FILES)),
        "Commands": bullets(_commands(facts.commands, tr)),
        "Last reply": facts.last_reply
        and verbatim(cut_middle(facts.last_reply, _REPLY_CHARACTERS)),
    }
    outcome = f"{tr(_OUTCOMES[facts.outcome])} {one_line(facts.failure, 300)}"
    opening = [*map(plain, notes or [outcome]), _work(facts, tr, partial), _setting(facts, tr)]
    parts = [f"# {plain(title)}", bullets([*opening, *incompleteness(facts.gaps, tr)])]
    parts += [f"## {tr(heading)}\n\n{body}" for heading, body in sections.items() if body]
    if not narrated:
        parts.append(tr("Facts only: {why}.", why=plain(tr(why_facts_only)).rstrip(".")))
    return "\n\n".join(parts) + "\n"


def render_narrative(facts: Facts, narrative: Narrative) -> str:
    """Write only the parts of the page that a model's narrative adds."""
    tr = language_of_page(narrative.title, narrative.language)
    sections = _narrated_sections(facts, narrative, tr)
    parts = (f"## {tr(heading)}\n\n{body}" for heading, body in sections.items() if body)
    return "\n\n".join([f"# {plain(narrative.title)}", *parts])


def _narrated_sections(facts: Facts, narrative: Narrative, tr: Language) -> dict[str, str]:
    decided = abridged([*map(plain, decisions(facts, narrative))], _MOST_DECISIONS)
    return {
        "Progress": bullets(_progress(facts, narrative, tr)),
        "Key decisions": bullets(decided),
        "To do": bullets(map(plain, narrative.todos)),
        "Pitfalls": bullets(map(plain, narrative.pitfalls)),
    }


def _progress(facts: Facts, narrative: Narrative, tr: Language) -> list[str]:
    """Describe the progress, if any steps are known. Other sections cover the rest in full."""
    seen = overview(facts, narrative, tr, whole=True)
    if not (facts.plan or narrative.tasks):
        return [*seen.blockers, *seen.next_steps] * bool(narrative.blockers or narrative.next_steps)
    return [*seen.tasks, *seen.blockers, *seen.next_steps, seen.pressure.capitalize()]


def _work(facts: Facts, tr: Language, partial: bool) -> str:
    results = [
        facts.commands_failed and tr("{count:,} failed", count=facts.commands_failed),
        facts.commands_unknown
        and tr("{count:,} with an unknown result", count=facts.commands_unknown),
    ]
    work = _joined(
        facts.turns and tr.counted(facts.turns, "turn"),
        tr.counted(facts.commands_run, "command") + (f" ({_joined(*results)})" * any(results)),
        tr("{files} changed", files=tr.counted(len(facts.files), "file")),
        facts.compactions and tr.counted(facts.compactions, "compaction"),
        tr.counted(facts.usage.total, "token"),
    )
    return tr("This part of the session: {work}", work=work) if partial else work


def _setting(facts: Facts, tr: Language) -> str:
    session = tr(
        "Session {id} in {folder}" if facts.cwd else "Session {id}",
        id=code(facts.session_id),
        folder=code(facts.cwd),
    )
    sandbox = facts.sandbox and tr("sandbox {mode}", mode=plain(one_line(facts.sandbox)))
    return _joined(session, plain(one_line(facts.model)), sandbox)


def _joined(*parts: str | int) -> str:
    return ", ".join(str(part) for part in parts if part)


def _commands(commands: Sequence[CommandResult], tr: Language) -> list[str]:
    """List the latest commands in order. Up to half of the places go first to failed ones."""
    failed = [index for index, result in enumerate(commands) if result.failures]
    by_priority = [*failed[-_MOST_COMMANDS // 2 :], *reversed(range(len(commands)))]
    chosen = list(dict.fromkeys(by_priority))[:_MOST_COMMANDS]
    lines = [_command(commands[index], tr) for index in sorted(chosen)]
    return [*lines, tr("and others")] if len(chosen) < len(commands) else lines


def _command(result: CommandResult, tr: Language) -> str:
    if result.exit_code is None:
        ending = tr("no exit code")
    elif result.found_nothing is True:
        ending = tr("found nothing")
    else:
        ending = tr("exit {code}", code=result.exit_code)
    failures = result.failures and tr("{count:,} failed", count=result.failures)
    history = f" ({_joined(tr.counted(result.runs, 'run'), failures)})" if result.runs > 1 else ""
    return f"{code(result.command)}: {ending}{history}"
