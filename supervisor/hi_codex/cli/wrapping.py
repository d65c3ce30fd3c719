"""Breaking our sentences between words, where a terminal would break them inside one."""

import re
import textwrap

# A command in backticks, or one that ends the line. The terminal wraps it, so it is copied whole.
_COMMAND = re.compile(r"`[^`]+`|(?:^|(?<=: ))(?:\$ )?(?:hi-codex|git) .*[^.]$")
_VERBATIM = " " * 4  # opens a line of a diff or of a command's output
_GLUE = "\0"


def wrapped(text: str, width: int) -> str:
    """Wrap inert text between words. A broken line goes on at its own indent."""
    return "\n".join(_wrapped_line(line, width) for line in text.split("\n"))


def _wrapped_line(line: str, width: int) -> str:
    indent = " " * (len(line) - len(line.lstrip(" ")))
    if not 0 < width < len(line) or indent.startswith(_VERBATIM):
        return line
    glued = _COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), line.lstrip(" "))
    lines = textwrap.fill(
        glued,
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace(_GLUE, " ")
