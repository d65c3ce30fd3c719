"""The report in words, for a terminal or a notice."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from hi_codex.recap.markdown import code, plain
from hi_codex.records.run_record import State
from hi_codex.status.projects import ProjectNames
from hi_codex.status.report import Entry, Need, Report, Result, Working
from hi_codex.status.status import Cause
from hi_codex.status.styles import style_of
from hi_codex.status.wording import pull_request_line
from hi_codex.text import duration, line_with_end, one_line, plural, visible

E = TypeVar("E", bound=Entry)

_MAX_TEXT = 1000
_MOST_DOUBTS = 3


class Item(NamedTuple):
    """One entry, in the parts that a narrow screen treats differently."""

    mark: str
    style: str
    title: str
    facts: str
    details: list[str]
    command: str
    is_question: bool = False


class Section(NamedTuple):
    heading: str
    items: list[Item]
    calls_for_action: bool


def sections_of(report: Report, *, with_projects: bool) -> list[Section]:
    """Return the sections that are not empty, the most urgent first."""
    everything = (*report.needs_you, *report.ready_to_land, *report.finished, *report.at_work)
    projects = ProjectNames(one.cwd for one in everything) if with_projects else None

    def section(
        heading: str, entries: Sequence[E], item_of: Callable[[E], Item], *, action: bool = False
    ) -> Section:
        items = [item_of(one)._replace(title=_title(one, projects)) for one in entries]
        return Section(f"{heading} ({len(items)})", items, action)

    sections = [
        section("Needs you", report.needs_you, _need, action=True),
        section("Ready to land", report.ready_to_land, _result, action=True),
        section("Finished", report.finished, _result),
        section("At work", report.at_work, lambda one: _working(one, report.until)),
    ]
    return [one for one in sections if one.items]


def headline(report: Report) -> str:
    needs = len(report.needs_you)
    counts = {
        "needs you" if needs == 1 else "need you": needs,
        "ready to land": len(report.ready_to_land),
        "finished": len(report.finished),
        "at work": len(report.at_work),
    }
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    return ", ".join(parts) or "Nothing needs you"


def totals_line(report: Report) -> str:
    totals, period = report.totals, duration((report.until - report.since).total_seconds())
    if not totals.runs:
        return f"No run was active in the last {period}."
    worked = _roughly(totals.seconds - totals.limited_seconds)
    return (
        f"Last {period}: {plural(totals.runs, 'run')}, {_count(totals.tokens)} tokens, "
        f"{worked} at work, {_roughly(totals.limited_seconds)} waiting for quota. "
        f"Cost: {totals.cost.text}."
    )


def whole_text(report: Report, *, with_projects: bool) -> str:
    """Write the report for a pipe, where there is no screen to fit."""
    lines = []
    for section in sections_of(report, with_projects=with_projects):
        lines.append(section.heading)
        for item in section.items:
            lines.append(f"{item.mark} {item.title} · {item.facts}")
            lines += [f"  {line}" for line in [*item.details, f"$ {item.command}"]]
        lines.append("")
    return "\n".join([*lines, totals_line(report)])


def as_markdown(report: Report) -> str:
    """Write the report for a notice. That is read away from the project, so entries name it."""
    blocks = []
    for section in sections_of(report, with_projects=True):
        blocks.append(f"**{section.heading}**")
        for item in section.items:
            # The mark and the dash keep a user's first word from being read as Markdown.
            details = [f"– {plain(text)}" for text in item.details]
            head = f"{item.mark} {plain(item.title)} · {item.facts}"
            blocks.append("  \n".join([head, *details, code(item.command, _MAX_TEXT)]))
    return "\n\n".join([*blocks, totals_line(report)])


def _title(entry: Entry, projects: ProjectNames | None) -> str:
    project = f"[{projects.of(entry.cwd)}] " if projects else ""
    kind = f"Task {entry.task}: " if entry.task else "Batch " if entry.batch else ""
    return one_line(project + kind + entry.title, _MAX_TEXT)


def _need(need: Need) -> Item:
    style = style_of(State.STOPPED, need.outcome)
    facts = style.word
    if need.holds_up:
        facts += f", holds up {plural(need.holds_up, 'task')}"
    options = "  ".join(f"({n}) {option}" for n, option in enumerate(need.options, 1))
    command = need.approval.command if need.approval else ""
    asked = command and f"It asks to run {code(visible(command))}."
    texts = (need.obstacle, asked, need.text, options)
    details = [line_with_end(text, _MAX_TEXT) for text in texts if text]
    details += [*_pull_requests(need), *_audited(need)]
    is_question = need.cause is Cause.QUESTION
    return Item(style.mark, style.colour, need.title, facts, details, need.command, is_question)


def _result(result: Result) -> Item:
    facts = [style_of(State.STOPPED, result.outcome).word, plural(result.files, "file")]
    if progress := result.progress:
        facts.insert(1, f"{progress.done}/{progress.total} tasks")
    if not result.verified:
        facts.append("not verified" if result.complete else "unfinished")
    if result.doubts:
        facts.append(plural(len(result.doubts), "doubt"))
    details = [f"Doubt: {one_line(text, _MAX_TEXT)}" for text in result.doubts[:_MOST_DOUBTS]]
    details = [*_pull_requests(result), *details, *_audited(result)]
    mark, style = ("✓", "green") if result.complete and not result.doubts else ("!", "yellow")
    return Item(mark, style, result.title, ", ".join(facts), details, result.command)


def _pull_requests(entry: Entry) -> list[str]:
    return [pull_request_line(pull) for pull in entry.pull_requests]


def _audited(entry: Entry) -> list[str]:
    lines = [*entry.done, *(f"Left: {point}" for point in entry.remaining)]
    return [one_line(line, _MAX_TEXT) for line in lines]


def _working(working: Working, now: datetime) -> Item:
    state = style_of(working.state, None).word
    if working.state is State.RUNNING:
        state += f" for {_roughly(working.seconds)}"
    if working.resume_at:
        state += f", again in {_roughly((working.resume_at - now).total_seconds())}"
    if progress := working.progress:
        state = f"{progress.done}/{progress.total} tasks, {state}"
    return Item("…", "cyan", working.title, state, _pull_requests(working), working.command)


def _roughly(seconds: float) -> str:
    return duration(round(seconds) if seconds < 60 else 60 * round(seconds / 60))


def _count(tokens: int) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1_000_000 else f"{tokens:,}"
