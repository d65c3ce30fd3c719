"""The subcommands of `summarize`, the same from a shell, the prompt and the hook."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

import anyio.to_thread

from hi_codex.errors import HiCodexError
from hi_codex.memory import compaction, consent, deep, learning, queries
from hi_codex.memory.consent import Reply, Request
from hi_codex.memory.context import MemoryContext
from hi_codex.recap.language import Language, language_of
from hi_codex.text import inert
from hi_codex.triggers import summarize as trigger

_ASYNC: dict[str, Callable[[MemoryContext], Awaitable[str]]] = {
    "": learning.learn,
    "compact": compaction.compact,
    "deep chain": deep.chain,
    "deep check": deep.check,
    "deep verify": deep.verify,
}
_BLOCKING: dict[str, Callable[[MemoryContext, Request], Reply]] = {
    "stats": lambda context, _: Reply(queries.stats(context)),
    "ledger": lambda context, _: Reply(queries.error_ledger(context)),
    "knowledge": lambda context, request: Reply(queries.knowledge(context, request.arguments)),
    "confirm": consent.confirm,
    "forget": consent.forget,
    "deep write": consent.deep_write,
}
_WITH_ARGUMENTS = ("knowledge", "confirm", "forget")


async def perform(words: Sequence[str], context: MemoryContext) -> Reply:
    """Run the subcommand in `words`, which follow the trigger and may hold its options."""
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
    context = replace(context, no_model=context.no_model or "--no-model" in options)
    if name in _ASYNC:
        reply = Reply(await _ASYNC[name](context))
    else:
        yes = "--yes" in options or "-y" in options
        request = Request(arguments, yes, "--commit" in options, options.get("--shown", ""))
        reply = await anyio.to_thread.run_sync(_BLOCKING[name], context, request)
    reply.text = inert("\n".join([reply.text.rstrip(), *context.asides()]))
    return reply


def language_of_line(line: str) -> Language:
    return language_of(*line.split()[:2])


async def answer_line(line: str, context: MemoryContext) -> str:
    """Answer a line where nobody can be asked. An error becomes the answer."""
    context = replace(context, tr=language_of_line(line))
    try:
        reply = await perform(line.split()[1:], context)
    except (HiCodexError, OSError) as error:
        return inert(str(error))
    if not reply.go_ahead:
        return reply.text
    said = "Nothing was changed yet. To go ahead, send: {line}"
    return f"{reply.text}\n{context.tr(said, line=context.line(*reply.go_ahead))}"
