"""How Codex measures text."""

MAX_MESSAGE_CHARACTERS = 1_048_576  # Codex refuses more

_BYTES_PER_TOKEN = 4  # Codex's own estimate


def estimate_tokens(size: int) -> int:
    """Estimate the tokens in `size` bytes that Codex has not counted."""
    return size // _BYTES_PER_TOKEN
