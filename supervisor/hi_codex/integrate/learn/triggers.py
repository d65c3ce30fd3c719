"""The hook's handler. Every prompt waits for it, so all but the match is loaded late."""

from hi_codex.triggers.editor import typed_words
from hi_codex.triggers.summarize import parse


def on_hook(payload: dict[str, str]) -> str | None:
    if parse(line := typed_words(payload.get("prompt", ""))) is None:
        return None
    from hi_codex.integrate.learn.reply import reply_to

    return reply_to(payload | {"prompt": line})
