"""`hi-codex lessons`: what is pending and what is in force, to approve, edit or drop."""

import copy
import time
from dataclasses import replace

import typer

from hi_codex.channels import masker
from hi_codex.cli.options import ConfigFile, Directory, read_settings
from hi_codex.cli.output import complain, confirm, on_terminal, say
from hi_codex.cli.recaps import summary_options as shared
from hi_codex.errors import HiCodexError
from hi_codex.memory import consent, routes, rules
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.hosts import choose_host
from hi_codex.memory.ledger import Ledger, Lesson, Success
from hi_codex.memory.pages import load_status

_QUESTION = "Approve for this [p]roject or [g]lobally, [e]dit, [d]rop, or Enter to leave it"


def lessons(
    host: shared.HostName = None, directory: Directory = None, config: ConfigFile = None
) -> None:
    """List the lessons that are pending or in force, and approve, edit or drop them."""
    settings = read_settings(directory, config)
    command = shared.summarize_command(host, directory)
    context = MemoryContext(settings, masker(settings), choose_host(host), command=command)
    ledger = context.store.read()
    pending = rules.offered(ledger, context.project, context.now)
    listed = _show(ledger, pending, context)
    if not listed:
        say(f"There are no lessons here yet. {context.line()} looks for some in the last session.")
    elif on_terminal():
        for lesson in pending:
            _review(lesson.id, context)
        while start := _ask("\nTo change a lesson, type the start of its id. Enter ends"):
            if len(names := [name for name in listed if name.startswith(start)]) == 1:
                _review(names[0], context)
            else:
                complain(f'{len(names)} of the listed ids start with "{start}".')
    else:
        approve, drop = context.line("deep", "write"), context.line("forget", "ID")
        say(f"\nTo change them, run this in a terminal. Elsewhere, use {approve} or {drop}.")


def _show(ledger: Ledger, pending: list[Lesson], context: MemoryContext) -> list[str]:
    """Print the lessons that bear on this project, under their standing, and return their ids."""
    project = context.project
    stored = [
        success
        for success in ledger.successes
        if not success.scopes and success not in pending and success.route != "pending"
        if success.route != "project" or project in ledger.projects_of(success)
    ]
    groups = {"pending": pending} if pending else {}
    for lesson in [*rules.rules_of(ledger, ""), *rules.rules_of(ledger, project), *stored]:
        groups.setdefault(load_status(lesson, ledger, context), []).append(lesson)
    for heading, group in groups.items():
        say(f"{heading[0].upper()}{heading[1:]}:")
        for lesson in group:
            say(f"  {lesson.id}  {lesson.text}")
    for other in sorted({success.project for success in routes.pending(ledger)} - {project}):
        say(f"Lessons are also pending in {other}.")
    for line in context.set_aside_notes():
        say(line)
    return [lesson.id for group in groups.values() for lesson in group]


def _review(name: str, context: MemoryContext) -> None:
    """Ask about one lesson until it is settled. No lock is held while the user thinks."""
    ledger = context.store.read()
    if not (lesson := ledger.lessons.get(name)):
        say(f"{name} has been dropped.")
        return
    text = lesson.text
    rival = ledger.lessons.get(lesson.rival) if isinstance(lesson, Success) else None
    while True:
        say(f"\n{name}  {text}")
        if rival:
            say(f"Conflicts with: {rival.text}")
        if not lesson.scopes:
            say(f"Suggested: {'this project' if rules.suggested_scope(lesson) else 'globally'}")
        answer, context = _ask(_QUESTION), replace(context, now=time.time())
        try:
            match answer:
                case "e" | "edit":
                    text = consent.as_rule(_edited(text), context)
                    continue
                case "p" | "project":
                    _approve(lesson, text, context.project, rival, context)
                case "g" | "global" | "globally":
                    _approve(lesson, text, "", rival, context)
                case "d" | "drop":
                    say(consent.forget(context, consent.CommandRequest([name], yes=True)).text)
                case "":
                    say("Left as it was.")
                case _:
                    raise HiCodexError("Type p, g, e or d, or only Enter.")
            return
        except HiCodexError as error:
            complain(str(error))


def _approve(
    lesson: Lesson, text: str, scope: str, rival: Lesson | None, context: MemoryContext
) -> None:
    replacing = rival if rival and confirm("Drop the old one?", default=True) else None
    trial, candidate = context.store.read(), copy.deepcopy(lesson)
    candidate.text, trial.lessons[lesson.id] = text, candidate
    if replacing:
        trial.lessons.pop(replacing.id, None)
    displaced = rules.approve(trial, [(candidate, scope)], context.now)
    for rule in displaced:
        say(f"There is no room unless this rule is only stored from now on: {rule.text}")
    if not displaced or confirm("Go ahead?"):
        said = consent.approve(context, lesson, text, scope, replacing=replacing)
        say(said or "It was in force already.")


def _ask(question: str) -> str:
    return str(typer.prompt(question, default="", show_default=False, err=True)).strip().lower()


def _edited(text: str) -> str:
    from prompt_toolkit import prompt

    return prompt("Rule: ", default=text)
