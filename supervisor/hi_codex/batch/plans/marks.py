"""What the mark in a box, or a word beside a task, says about whether the task is to be done."""

import re

from hi_codex.batch.plans.draft import Status

_OPEN = (
    r"to[ -]?do|open|pending|ready|new|planned|backlog|not[ _-](?:yet )?(?:started|done)|wip|doing"
    r"|started|in[ _-]?progress|partial(?:ly done)?|queued|incomplete|未开始|待办|进行中"
)
_DONE = r"done|completed?|finished|closed|passed|merged|shipped|已?完成"
_CALLED_OFF = (
    r"cancell?ed|skipped|deferred|postponed|dropped|abandoned|obsolete|superseded|descoped"
    r"|won['’]?t[ _-]?(?:do|fix|implement)|will not (?:do|fix)|not (?:doing|needed|applicable)"
    r"|no longer (?:needed|required)|out[ -]of[ -]scope|on[ _-]hold|n/a|已?取消|已?跳过"
)
_LEFT_OUT = rf"{_CALLED_OFF}|skip|blocked|removed|rejected"
STATUS_WORD = rf"(?i:{_OPEN}|{_DONE}|{_LEFT_OUT})"
_WORDS = {Status.OPEN: _OPEN, Status.DONE: _DONE, Status.LEFT_OUT: _LEFT_OUT}
_SIGNS = {Status.OPEN: "☐/⏳🔄🚧", Status.DONE: "xXхХ×✓✔✅√☑☒"}

# The word has to stand apart from the title, unlike that of "Report skipped rows".
_APART = r"(?:^|[(\[（]|\s[-–—]+\s|[—❌⏭⏸🚫]\ufe0f?|\s\*\*)[\s*_]{0,4}"
_REMARK_END = r"(?=[*_]{0,2}(?:[)\]）:：]|\.?$|\s[-–—(]))"
_WHY = r"(?=[*_]{0,2},? (?:to|until|by|because|for now|per|see|as|since)\b)"
_CALLED_OFF_REMARK = re.compile(
    rf"{_APART}(?P<word>(?i:{_CALLED_OFF})|SKIP|BLOCKED|REMOVED)(?:{_REMARK_END}|{_WHY})"
)
_DONE_REMARK = re.compile(
    rf"[✅✔✓]\ufe0f?(?:[\s*(]{{0,4}}(?i:{_DONE})\b[*)]{{0,3}})?"
    rf"|[(\[（](?i:{_DONE})[)\]）]|\s[-–—]\s\**(?i:{_DONE})\**$|\s\**(?:DONE|COMPLETED?)\**$"
)
_NOT_NOW_HEADING = re.compile(
    rf"[\W\d]*(?:(?:{_CALLED_OFF}|blocked|future|later|someday|icebox|non-goals|post-completion)"
    r"(?: (?:tasks|items|work|ideas|enhancements|improvements|features|considerations))?"
    rf"\W*(?:$|[(:/–—-])|.*[(\[](?:{_CALLED_OFF})[)\]])|~~.*~~$",
    re.IGNORECASE,
)
_CODE = re.compile(r"`[^`]*`")


def status_of_word(word: str) -> Status | None:
    found = (one for one, words in _WORDS.items() if re.fullmatch(words, word, re.IGNORECASE))
    return next(found, None)


def status_of_mark(mark: str) -> Status | None:
    """Return None for a mark that people use in several ways, such as `-`."""
    if not mark:
        return Status.OPEN
    return next((one for one, signs in _SIGNS.items() if mark in signs), status_of_word(mark))


def calling_off(title: str) -> str:
    """Return the words with which a title calls its task off, if it does."""
    found = _CALLED_OFF_REMARK.search(_CODE.sub("code", title))
    return found["word"] if found else ""


def says_done(title: str) -> bool:
    return bool(_DONE_REMARK.search(_CODE.sub("code", title)))


def without_done(title: str) -> str:
    return _DONE_REMARK.sub("", title).strip()


def is_not_for_now(heading: str) -> bool:
    return bool(_NOT_NOW_HEADING.match(heading))
