"""`deep chain`, `deep check` and `deep verify`: a second look at a session and at the lessons."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, TypeVar

import anyio.to_thread
import msgspec

from hi_codex.codex.side_call import SideCallError
from hi_codex.errors import HiCodexError
from hi_codex.memory.analysis import Analysis, analyze
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.ledger import Ledger, Lesson
from hi_codex.memory.naming import model_line
from hi_codex.memory.pages import entry, save_with_pages
from hi_codex.memory.store import archive_of
from hi_codex.recap.markdown import bullets, code
from hi_codex.recap.narrative import ask_about, described

T = TypeVar("T", bound=msgspec.Struct)

CAUSES = {
    "PROC": "a gap in the process",
    "ASSU": "a wrong assumption",
    "ENVR": "the environment",
    "TOOL": "misuse of a tool",
    "KNOW": "missing knowledge",
}
_MOST_VERIFIED = 10
_URL = re.compile(r"https?://[!#-;=?-~]{4,300}")
_CHAIN = "Trace cause and effect in a coding agent's session: what led to each failure, and on."
_CHECK = """\
The [report] entry at the end of the record is a report on this session. Challenge it: list each \
claim that the rest of the record contradicts or does not support, and anything weighty that it \
leaves out. Quote the evidence."""
_VERIFY = """\
Each [lesson] entry was drawn from a coding agent's sessions. Search the web for documentation \
that confirms or refutes it, and give only addresses that you have opened. A lesson about one \
project or one machine is unverifiable. Put no private name or path in a search."""


class Chains(msgspec.Struct):
    chains: Annotated[list[list[str]], described("Each from its root cause to its outcome.")]


class Challenge(msgspec.Struct):
    claim: str
    evidence: str


class Challenges(msgspec.Struct):
    challenges: list[Challenge]


class WebVerdict(msgspec.Struct):
    id: str
    verdict: Literal["confirmed", "refuted", "unverifiable"]
    urls: list[str]


class WebVerdicts(msgspec.Struct):
    verdicts: list[WebVerdict]


async def chain(context: MemoryContext) -> str:
    analysis = await anyio.to_thread.run_sync(analyze, context)
    lines = list(_chains(analysis))
    answer, remarks = await _ask(context, analysis, _CHAIN, [], Chains)
    if answer:
        lines += [" → ".join(map(model_line, links)) for links in answer.chains if links]
    return "\n".join([bullets(lines) or analysis.tr("Nothing failed in this session."), *remarks])


async def check(context: MemoryContext) -> str:
    analysis = await anyio.to_thread.run_sync(analyze, context)
    ledger = await anyio.to_thread.run_sync(context.store.read)
    archive = anyio.Path(archive_of(analysis.project, analysis.session_id))
    if analysis.session_id not in ledger.sessions or not await archive.is_file():
        raise HiCodexError(f"This session has no report to check yet. {context.line()} makes one.")
    lines = list(_doubts(analysis, ledger))
    report = f"[report] {context.mask(await archive.read_text('utf-8', 'replace'))}"
    answer, remarks = await _ask(context, analysis, _CHECK, [report], Challenges)
    for challenge in answer.challenges if answer else ():
        lines.append(f"{model_line(challenge.claim)}: {model_line(challenge.evidence)}")
    text = bullets(lines) or analysis.tr("The transcript bears the report out.")
    return "\n".join([text, *remarks])


async def verify(context: MemoryContext) -> str:
    """Check lessons against the web. Only this call may search, and it gets no transcript."""
    tr, ledger = context.tr, await anyio.to_thread.run_sync(context.store.read)
    lessons = _to_verify(ledger, context.project)
    if not lessons:
        return tr("There is no lesson to verify.")
    side_call, why = context.side_call(None)
    if not side_call:
        raise HiCodexError(f"`deep verify` searches the web through the model, and {why}.")
    side_call.may_search = True
    record = "\n".join(f"[lesson] {lesson.id} {lesson.text}" for lesson in lessons)
    try:
        answer = await ask_about(side_call, _VERIFY, record, WebVerdicts, mask=context.mask)
    except SideCallError as error:
        raise HiCodexError(f"Nothing was verified, as the call failed: {error}") from None
    if not side_call.searches:  # its addresses would come from its memory
        return tr(
            "Nothing was verified: the model made no web search. Its provider may offer none."
        )
    return await anyio.to_thread.run_sync(_keep_verdicts, context, lessons, answer.verdicts)


def _chains(analysis: Analysis) -> Iterator[str]:
    tr, findings = analysis.tr, analysis.findings
    fixes = {success.mends: success.text for success in findings.successes.values()}
    for found in findings.errors.values():
        error = found.error
        links = [tr(CAUSES[error.cause]), f"{error.symptom} ×{found.count}"]
        if error.id in fixes:
            links.append(fixes[error.id].rstrip(".。"))
        yield " → ".join([*links, tr("resolved") if found.resolved else tr("unresolved")])


def _doubts(analysis: Analysis, ledger: Ledger) -> Iterator[str]:
    tr, name, facts = analysis.tr, analysis.session_id, analysis.stretch.facts
    for found in analysis.findings.errors.values():
        error, symptom = ledger.lessons.get(found.error.id), found.error.symptom
        reported = error.sightings.get(name) if error else None
        if not reported:
            if found.error.id not in ledger.declined_ids():
                yield tr("The report leaves out {symptom}.", symptom=symptom)
        elif (reported.count, reported.resolved) != (found.count, found.resolved):
            yield tr("The report is out of date on {symptom}.", symptom=symptom)
    if facts.outcome == "completed" and all(step.done for step in facts.plan):
        for program in analysis.findings.failing_builds:
            yield tr("The work reads as done, but {program} last failed.", program=code(program))
        if facts.files and not facts.commands_run:
            yield tr("Files were changed, and no command was run to check them.")


async def _ask(
    context: MemoryContext, analysis: Analysis, task: str, entries: list[str], answer: type[T]
) -> tuple[T | None, list[str]]:
    """Return the model's answer, or a remark that says why there is none."""
    side_call, why = context.side_call(analysis.rollout, analysis.stretch.facts.model)
    if side_call:
        record = "\n".join([analysis.stretch.transcript, *entries])
        try:
            return await ask_about(side_call, task, record, answer, mask=context.mask), []
        except SideCallError as error:
            why = f"the call to the model failed: {error}"
    why = model_line(analysis.tr(why)).rstrip(".")
    return None, ["> " + analysis.tr("Facts only: {why}.", why=why)]


def _to_verify(ledger: Ledger, project: str) -> list[Lesson]:
    """Pick the rules and this project's warm lessons, with those never verified first."""
    lessons = [
        lesson
        for lesson in ledger.lessons.values()
        if lesson.text
        if lesson.tier == "hot" or (lesson.tier == "warm" and project in ledger.projects_of(lesson))
    ]
    lessons.sort(key=lambda lesson: (bool(lesson.verdict), lesson.tier != "hot", -lesson.touched))
    return lessons[:_MOST_VERIFIED]


def _keep_verdicts(context: MemoryContext, asked: list[Lesson], verdicts: list[WebVerdict]) -> str:
    by_id = {verdict.id: verdict for verdict in verdicts}
    with context.store.locked() as ledger:
        lessons = [ledger.lessons[each.id] for each in asked if each.id in ledger.lessons]
        for lesson in lessons:
            answer = by_id.get(lesson.id) or WebVerdict(lesson.id, "unverifiable", [])
            lesson.urls = list(filter(_URL.fullmatch, answer.urls))
            lesson.verdict = answer.verdict if lesson.urls else "unverifiable"
        faults = save_with_pages(ledger, context, [context.project])
    return "\n".join([*(entry(lesson, ledger, context) for lesson in lessons), *faults])
