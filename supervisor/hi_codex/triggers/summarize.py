"""The word that asks for a report, and the grammar of its subcommands.

A hook runs this on every prompt, so it imports nothing.
"""

WORDS = ("summarize", "总结")
SUBCOMMANDS = {
    "stats": "统计",
    "ledger": "台账",
    "knowledge": "知识库",
    "forget": "遗忘",
    "compact": "压缩",
    "confirm": "确认",
    "deep chain": "深度 链",
    "deep verify": "深度 验证",
    "deep check": "深度 自检",
    "deep write": "深度 写入",
}
ID_LENGTH = 8

_OPTIONS = ("--yes", "-y", "--commit", "--no-model", "--shown")
_LONGEST_LINE = 500
_LONGEST_QUERY = 3  # words; more make a sentence, such as "summarize knowledge gaps in the team"


def parse(line: str) -> list[str] | None:
    """Return the words after the trigger, if the line is only the trigger and a subcommand."""
    if len(line) > _LONGEST_LINE or "\n" in line.strip():
        return None
    first, *words = line.split() or [""]
    if first.lower().lstrip("$/") not in WORDS:  # as Codex and Claude Code call a skill
        return None
    name, arguments = subcommand([word for word in words if not is_option(word)])
    return words if _takes(name, arguments) else None


def subcommand(words: list[str]) -> tuple[str, list[str]]:
    """Return the subcommand's English name, or "" if there is none, and the remaining words."""
    for name, chinese in SUBCOMMANDS.items():
        for spelling in (name.split(), chinese.split(), [chinese.replace(" ", "")]):
            if [word.lower() for word in words[: len(spelling)]] == spelling:
                return name, words[len(spelling) :]
    return "", words


def is_option(word: str) -> bool:
    return word.partition("=")[0] in _OPTIONS


def _takes(name: str, arguments: list[str]) -> bool:
    match name:
        case "knowledge":
            return len(arguments) <= _LONGEST_QUERY
        case "confirm":
            return all(word[0].isdigit() for word in arguments)
        case "forget":
            return all(len(w) == ID_LENGTH and not w.strip("0123456789abcdef") for w in arguments)
    return not arguments
