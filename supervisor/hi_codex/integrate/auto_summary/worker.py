"""The detached worker: one summary of what is new in a session, which it saves and sends."""

import functools
from pathlib import Path

import anyio

from hi_codex.channels import masker, open_dispatcher
from hi_codex.codex.launch import CodexLaunch, wait_until_still
from hi_codex.codex.rollout_files import start_of
from hi_codex.codex.sessions import identify, is_helper, session_start_time
from hi_codex.codex.side_call import side_call_for
from hi_codex.config.load import Settings, settings_after_work
from hi_codex.errors import HiCodexError
from hi_codex.integrate.auto_summary.last import note_summary
from hi_codex.integrate.auto_summary.triggers import FEATURE
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.masking.masker import Masker
from hi_codex.recap.saved import save_page
from hi_codex.recap.summary import TOO_BRIEF, Summary, summarize_new
from hi_codex.records.store import run_store

# A rollout, how far to read it, and its project's settings.
_Job = tuple[Path, int | None, Settings]


def main(trigger: str, directory: str, *details: str) -> None:
    log = DebugLog(FEATURE, Masker(set()))
    with log.catching(f"{trigger}: sent nothing"):
        find = _after_wrapper if trigger == "wrapper" else functools.partial(_after_hook, trigger)
        rollout, end, settings = find(directory, *details)
        log.mask = masker(settings)
        if summary := anyio.run(_send, rollout, end, settings, log):
            note_summary(summary.facts.session_id, trigger, summary.title)
            log.note(f"{trigger}: summarized bytes {summary.start}-{summary.end} of {rollout.name}")
        else:
            log.note(f"{trigger}: sent nothing: there is nothing new in {rollout.name}")


def _after_wrapper(
    directory: str, interface: str, mode: str, session_id: str, started: str, ended: str
) -> _Job:
    launch = CodexLaunch(
        directory, interface, mode == "resume", session_id, float(started), float(ended)
    )
    # First, so that the work is on record even if its session is never found.
    settings = settings_after_work(Path(directory), launch.started)
    rollout = launch.rollout(run_store.run_of_session)
    if (session := identify(rollout)) and Path(session.cwd).resolve() != settings.directory:
        settings = settings_after_work(Path(session.cwd), launch.started)  # resumed from elsewhere
    return rollout, None, settings


def _after_hook(event: str, directory: str, path: str, size: str) -> _Job:
    rollout = Path(path)
    if not (session := identify(rollout)) or is_helper(session):
        raise HiCodexError(f"{rollout.name} is not a session that a person started")
    settings = settings_after_work(Path(directory), session_start_time(session.id))
    if event == "PreCompact":  # Codex works on, and what it adds belongs to the next summary
        return rollout, start_of(rollout) + int(size), settings
    wait_until_still(rollout)
    return rollout, None, settings


async def _send(
    rollout: Path, end: int | None, settings: Settings, log: DebugLog
) -> Summary | None:
    if settings.doubt:
        names = ", ".join(settings.needing_trust)
        log.note(f"left out {names} of the project, as {settings.doubt}")
    if settings.config.summary.mode == "off":
        raise HiCodexError("summary.mode is off")
    mask, side_call = masker(settings), side_call_for(settings, rollout)
    async with open_dispatcher(settings, mask, log.note) as dispatcher:

        def deliver(summary: Summary, *, again: bool = False) -> None:
            if summary.brief:  # the cursor stays, so a later summary covers it
                raise HiCodexError(TOO_BRIEF)
            save_page(summary.facts.session_id, summary.markdown, again=again)
            dispatcher.post(summary.notification(), *summary.audiences())

        return await summarize_new(
            rollout,
            mask=mask,
            side_call=side_call,
            deliver=deliver,
            end=end,
            only_narrated=side_call is not None,
        )
