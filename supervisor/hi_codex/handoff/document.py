"""Rendering a manifest as Markdown. Each list has a size limit; the user's words get the rest."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from hi_codex.file_format import FORMAT
from hi_codex.handoff import page
from hi_codex.handoff.checks import as_listed
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.handoff.page import UNKNOWN
from hi_codex.recap.facts import CommandResult
from hi_codex.recap.markdown import bullets, code, plain, verbatim
from hi_codex.shell_commands import only_reads
from hi_codex.text import cut_middle, one_line, plural

_SLACK = 100  # bytes kept free for a change of status
_SHORTEST_QUOTE = 200
_CHECKLIST = (
    "Read the goal and the later instructions in section 1. All of them still bind.",
    "Compare section 7 with `git status` and `git log -1`. The repository is right if they differ.",
    "Do not repeat what sections 2 and 6 show as done, or retry what section 4 rejects.",
    f"Treat `{UNKNOWN}` as not known, and check the model's account before you rely on it.",
    "Take the step in section 9.",
    "When the goal is met, run `hi-codex handoff close`.",
)


def render(manifest: HandoffManifest, most_history: int) -> str:
    sections = {
        page.GOAL: "",
        page.STATE: _state(manifest),
        page.ARCHITECTURE: _listed("In the model's account", manifest.architecture, 1_800),
        page.DECISIONS: _joined(
            _listed(page.HOLDING, manifest.decisions, 3_600),
            _listed(page.REJECTED, manifest.rejected, 2_400),
        ),
        page.FILES: _files(manifest),
        page.COMMANDS: _checks(manifest),
        page.TREE: _tree(manifest),
        page.RISKS: _risks(manifest),
        page.NEXT: plain(manifest.next_step),
        page.CHECKLIST: bullets(f"[ ] {item}" for item in _CHECKLIST),
        page.HISTORY: _history(manifest, most_history),
    }

    def whole() -> str:
        parts = (f"## {heading}\n\n{body or UNKNOWN}" for heading, body in sections.items())
        return _joined(f"# Handoff: {plain(manifest.title)}", _header(manifest), *parts) + "\n"

    sections[page.GOAL] = quoted(manifest.requests, page.MAX_BYTES - _SLACK - _size(whole()))
    return whole()


def quoted(requests: Sequence[str], room: int) -> str:
    """Quote the requests in `room` bytes. Cut the longest first, then drop the middle ones."""
    if not requests:
        return ""
    goal, *later = requests

    def text(longest: int, most: int) -> str:
        kept = [*later[: most // 2], *later[len(later) - (most + 1) // 2 :]]
        cut = most < len(later) or longest < max(map(len, requests))
        return _joined(
            "The goal, word for word:",
            verbatim(cut_middle(goal, longest)),
            "The user's later instructions, word for word and oldest first:" if kept else "",
            *(verbatim(cut_middle(request, longest)) for request in kept),
            "Some of this was cut for space. The handoff's manifest has it whole." if cut else "",
        )

    if _size(uncut := text(max(map(len, requests)), len(later))) <= room:
        return uncut
    counts = range(len(later) + 1)
    most = max(0, bisect_right(counts, room, key=lambda n: _size(text(_SHORTEST_QUOTE, n))) - 1)
    lengths = range(_SHORTEST_QUOTE, max(room, _SHORTEST_QUOTE + 1))
    fitting = bisect_right(lengths, room, key=lambda length: _size(text(length, most)))
    return text(lengths[max(0, fitting - 1)], most)


def _header(manifest: HandoffManifest) -> str:
    used, window = _count(manifest.context_tokens), _count(manifest.context_window)
    source = "facts from the session and git, with a model's account"
    if manifest.why_facts_only:
        source = f"facts only: {plain(one_line(manifest.why_facts_only, 300))}"
    fields = {
        "Status": manifest.status,
        "Session": code(manifest.session_id or UNKNOWN, 64),
        "Time": manifest.time,
        "Tokens": f"{used} in context, a window of {window}, {_count(manifest.tokens_spent)} spent",
        "Source": source,
        "Handoff": code(manifest.id),
        "Format": FORMAT,
    }
    return bullets(f"{name}: {value}" for name, value in fields.items())


def _state(manifest: HandoffManifest) -> str:
    done = [
        _of_session(manifest, number, step)
        for number, leg in enumerate(manifest.legs, 1)
        for step in leg.done
    ]
    plan = [f"[{'x' if step.done else ' '}] {one_line(step.text, 200)}" for step in manifest.plan]
    reply = cut_middle(manifest.last_reply, 800)
    if _size(verbatim(reply)) > 1_200:
        reply = cut_middle(manifest.last_reply, 250)
    return _joined(
        _listed("On record", filter(None, [manifest.outcome, *manifest.notes]), 1_000),
        _listed(f"{page.DONE}, in the model's account", done, 4_000),
        _list("Commands that may have changed something, oldest first", _actions(manifest), 2_500),
        _listed("The agent's plan", plan, 1_000),
        reply and f"The agent's last words:\n\n{verbatim(reply)}",
    )


def _files(manifest: HandoffManifest) -> str:
    named = [
        code(file.path)
        + (" **(does not exist)**" if file.path in manifest.missing_paths else "")
        + (file.role and f": {plain(file.role)}")
        for file in manifest.relevant
    ]
    edited = {change.path: change.kind for leg in manifest.legs for change in leg.files}
    lines = [f"{kind} {code(path)}" for path, kind in edited.items()]
    return _joined(_list("Named by the model", named, 1_800), _list("Edited", lines, 1_000))


def _actions(manifest: HandoffManifest) -> list[str]:
    """List the commands that may have changed something, so a fresh session repeats none."""
    checks = {each.command for leg in manifest.legs for each in leg.check_results()}
    return [
        _of_session(manifest, number, _command(result))
        for number, leg in enumerate(manifest.legs, 1)
        for result in leg.commands
        if result.command not in checks and not only_reads(result.command)
    ]


def _checks(manifest: HandoffManifest) -> str:
    latest: dict[str, str] = {}
    for number, leg in enumerate(manifest.legs, 1):
        edited_later = any(later.files for later in manifest.legs[number:])
        for result in leg.check_results():
            latest.pop(result.command, None)
            latest[result.command] = _of_session(manifest, number, _check(result, edited_later))
    supervised = {
        as_listed(check): "; hi-codex's last run of it "
        + ("timed out" if exit_code is None else f"gave exit {exit_code}")
        for check, exit_code in manifest.check_exits.items()
    }
    required = [
        latest.pop(check, f"{code(check, 300)}: the agent has not run it")
        + supervised.get(check, "")
        for check in dict.fromkeys(map(as_listed, manifest.checks))
    ]
    return _joined(
        _list("These must pass before the work is done", required, 1_000),
        _list("The latest result of each check, oldest first", latest.values(), 1_800),
    )


def _check(result: CommandResult, edited_later: bool) -> str:
    doubts = {
        "; the exit code is a later command's": result.hidden,
        "; files were edited since": result.outdated or edited_later,
    }
    return _command(result) + "".join(doubt for doubt, holds in doubts.items() if holds)


def _command(result: CommandResult) -> str:
    ending = f"exit {UNKNOWN if result.exit_code is None else result.exit_code}"
    runs = f" (last of {result.runs:,} runs, {result.failures:,} failed)" if result.runs > 1 else ""
    return f"{code(result.command, 200)}: {ending}{runs}"


def _tree(manifest: HandoffManifest) -> str:
    if (tree := manifest.tree) is None:
        return f"{UNKNOWN}: git gave no status here."
    files = [f"{dirty.kind} {code(path, 1_000)}" for path, dirty in tree.files.items()]
    return _joined(
        bullets([f"Branch: {code(tree.branch, 200)}", f"HEAD: {code(tree.head)}"]),
        _list(plural(len(files), "uncommitted file"), files, 2_000) or "Nothing is uncommitted.",
        _list("Latest commits", map(code, reversed(tree.commits)), 600),
    )


def _risks(manifest: HandoffManifest) -> str:
    stopped = "Cut short by the handoff. See what each did before you run it again"
    missing = "Named by the model, and not in the workspace"
    return _joined(
        _list(stopped, (code(command, 200) for command in manifest.cut_short), 1_000),
        _list(missing, map(code, manifest.missing_paths), 500),
        _listed("In the model's account", manifest.risks, 1_600),
    )


def _history(manifest: HandoffManifest, most: int) -> str:
    rows = [
        f"{entry.time}, session {code(entry.session_id or UNKNOWN, 64)}: {plain(entry.title)}"
        for entry in manifest.history[-most:]
    ]
    return _list(f"{plural(len(manifest.history), 'handoff')} so far, the latest last", rows, 1_400)


def _of_session(manifest: HandoffManifest, number: int, text: str) -> str:
    return f"(session {number}) {text}" if len(manifest.legs) > 1 else text


def _listed(label: str, sentences: Iterable[str], room: int) -> str:
    return _list(label, map(plain, sentences), room)


def _list(label: str, items: Iterable[str], room: int) -> str:
    """List as many of the last items as fit in `room` bytes."""
    lines = list(items)
    kept: list[str] = []
    for line in reversed(lines):
        if _size(line) + 3 <= room:
            room -= _size(line) + 3
            kept.append(line)
        elif kept:
            break
    more = f" ({len(lines) - len(kept):,} more in the manifest)" if len(kept) < len(lines) else ""
    return _joined(f"{label}{more}:", bullets(reversed(kept))) if lines else ""


def _count(tokens: int | None) -> str:
    return f"{tokens:,}" if tokens else UNKNOWN


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _size(text: str) -> int:
    return len(text.encode())
