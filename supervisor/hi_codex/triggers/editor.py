"""The IDE extension and the desktop app put their context in front of the user's words."""

_CONTEXT_OPENING = r"\s*(?:##? [^\n]*:\r?\n|<[a-z][\w-]*[ >])"
_REQUEST_HEADING = r"(?m)^## My request(?: for Codex)?:[ \t]*\r?\n?"


def typed_words(prompt: str) -> str:
    """Return the prompt without an editor's context."""
    if "## My request" not in prompt:
        return prompt
    import re  # only now, because a hook waits for this on every prompt

    *context, words = re.split(_REQUEST_HEADING, prompt)
    return words.strip() if context and re.match(_CONTEXT_OPENING, prompt) else prompt
