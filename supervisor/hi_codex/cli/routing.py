"""Telling a command from a goal."""

from collections.abc import Callable, Mapping

from hi_codex.cli.commands import COMMANDS, SYNONYMS
from hi_codex.cli.near_misses import id_in
from hi_codex.errors import HiCodexError

_HELP = ("help", "--help", "-h")
PLACE_OPTIONS = {"-C", "--cd", "--config"}  # they may stand before any command

Options = Mapping[str, bool]  # whether each takes a value


def command_first(words: list[str], options_of: Callable[[str], Options]) -> list[str]:
    """Move the command to the front of the words, or leave them as they are for a goal.

    `options_of` imports a command, so it is called only if the words could be read either way.
    """
    if words and words[0] in _HELP:
        return _help_about(words[1:]) or words
    words = _without_synonym(words)
    end = words.index("--") if "--" in words else len(words)
    if not (end and words[0].startswith("-") and {*words[:end]} & {*COMMANDS, "help"}):
        return words
    leading, position = _leading_options(words[:end], options_of("run"))
    name, rest = "".join(words[position:end][:1]), words[position + 1 : end]
    if name == "help" and leading <= PLACE_OPTIONS:
        return _help_about(rest) or words
    if name not in COMMANDS:
        return words
    # `-s MODE run the tests` and `--resume retry` are messages for Codex.
    if leading <= PLACE_OPTIONS or (name != "run" and leading <= options_of(name).keys()):
        return [name, *rest, *words[:position], *words[end:]]
    return words


def _without_synonym(words: list[str]) -> list[str]:
    """Replace a word such as `status` by its command, if only an id and options follow it."""
    leading, at = _leading_options(words, dict.fromkeys(PLACE_OPTIONS, True))
    word, *rest = words[at:] or [""]
    if word not in SYNONYMS or not leading <= PLACE_OPTIONS:
        return words
    after_id = rest[1:] if rest and id_in(rest[0]) else rest
    is_goal = after_id and not after_id[0].startswith("-")
    return words if is_goal else [*words[:at], SYNONYMS[word], *rest]


def _leading_options(words: list[str], options: Options) -> tuple[set[str], int]:
    """Return the names of the leading options, and the position of the first other word."""
    names, position = set(), 0
    while position < len(words) and (word := words[position]).startswith("-") and word != "-":
        names.add(word.partition("=")[0] if word.startswith("--") else word[:2])
        position += 2 if options.get(word) else 1
    return names, position


def _help_about(topic: list[str]) -> list[str] | None:
    """Turn `help TOPIC` into a command line. Return None for a goal such as `help me test`."""
    if not topic or topic[0] in _HELP:
        return ["--help"]
    if len(topic) == 1 and topic[0] in SYNONYMS:
        return [SYNONYMS[topic[0]], "--help"]
    if topic[0] in COMMANDS and len(topic) <= 2:
        return [*topic, "--help"]
    if len(topic) == 1:
        raise HiCodexError(
            f'"{topic[0]}" is not a command, and `hi-codex --help` lists those. To send these '
            f"words to Codex as a goal: hi-codex run help {topic[0]}"
        )
    return None
