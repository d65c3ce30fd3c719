"""How full a session's context is. A hook imports this on every prompt, so it loads only `json`."""

import json
import os

from hi_codex.codex.sizes import estimate_tokens

_TAILS = (2**16, 2**20, 2**24)  # tried in turn, as a huge output may follow the last count

Fill = tuple[int, int | None]  # the tokens in the context, and the window if it is known


def context_fill(rollout: str) -> Fill:
    """Read a rollout's last count. If it has none, estimate the tokens from its size."""
    try:
        with open(rollout, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
            size = file.seek(0, os.SEEK_END)
            for length in _TAILS:
                file.seek(max(0, size - length))
                if fill := _last_fill(file.read(length)):
                    return fill
                if length >= size:
                    break
    except FileNotFoundError:  # Codex has yet to write it
        return 0, None
    return estimate_tokens(size), None


def _last_fill(tail: bytes) -> Fill | None:
    end = len(tail)
    while (at := tail.rfind(b'"last_token_usage"', 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, at) + 1
        try:
            match json.loads(tail[end : tail.index(b"\n", at)])["payload"]["info"]:
                case {"last_token_usage": {"total_tokens": int(tokens)}, **rest}:
                    window = rest.get("model_context_window")
                    return tokens, window if isinstance(window, int) else None
        except (ValueError, KeyError, TypeError):  # the line is torn, or another kind of record
            continue
    return None
