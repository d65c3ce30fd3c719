"""The subcommands of `summarize`, the same from a shell, the prompt and the hook."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

import anyio.to_thread

from hi_codex.errors import HiCodexError
from hi_codex.memory import compaction, consent, deep, learning, queries, trigger
from hi_codex.memory.consent import Reply, Request
from hi_codex.memory.context import Desk
from hi_codex.recap.language import Language, language_of
from hi_codex.text import inert

_WAITING: dict[str, Callable[[Desk], Awaitable[str]]] = {  # for the model, or for Headroom
    "": learning.learn,
    "compact": compaction.compact,
    "deep chain": deep.chain,
    "deep check": deep.check,
    "deep verify": deep.verify,
}
_BLOCKING: dict[str, Callable[[Desk, Request], Reply]] = {
    "stats": lambda desk, _: Reply(queries.stats(desk)),
    "ledger": lambda desk, _: Reply(queries.error_ledger(desk)),
    "knowledge": lambda desk, request: Reply(queries.knowledge(desk, request.arguments)),
    "confirm": consent.confirm,
    "forget": consent.forget,
    "deep write": consent.deep_write,
}
_WITH_ARGUMENTS = ("knowledge", "confirm", "forget")


async def perform(words: Sequence[str], desk: Desk) -> Reply:
    """`words` follow the trigger, and may hold its options."""
    options = {word.partition("=")[0]: word.partition("=")[2] for word in words}
    name, arguments = trigger.subcommand([word for word in words if not trigger.is_option(word)])
    if arguments and name not in _WITH_ARGUMENTS:
        typed = " ".join([*name.split(), *arguments])
        raise HiCodexError(
            f'"{typed}" is no subcommand. These are: {", ".join(trigger.SUBCOMMANDS)}. '
            f'To give Codex a goal, use: hi-codex run "summarize {typed}"'
        )
    if "--commit" in options and name != "deep write":
        raise HiCodexError("--commit goes with `deep write`.")
    desk = replace(desk, no_model=desk.no_model or "--no-model" in options)
    if name in _WAITING:
        reply = Reply(await _WAITING[name](desk))
    else:
        yes = "--yes" in options or "-y" in options
        request = Request(arguments, yes, "--commit" in options, options.get("--shown", ""))
        reply = await anyio.to_thread.run_sync(_BLOCKING[name], desk, request)
    reply.text = inert("\n".join([reply.text.rstrip(), *desk.asides()]))
    return reply


def language_of_line(line: str) -> Language:
    return language_of(*line.split()[:2])


async def answer_line(line: str, desk: Desk) -> str:
    """Where nobody can be asked. A fault is an answer too."""
    desk = replace(desk, tr=language_of_line(line))
    try:
        reply = await perform(line.split()[1:], desk)
    except (HiCodexError, OSError) as error:
        return inert(str(error))
    if not reply.go_ahead:
        return reply.text
    said = "Nothing was changed yet. To go ahead, send: {line}"
    return f"{reply.text}\n{desk.tr(said, line=desk.line(*reply.go_ahead))}"
