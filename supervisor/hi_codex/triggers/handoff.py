"""The prompts that ask for a mode. The hook imports this on every prompt, so it stays light."""

from hi_codex.triggers.editor import typed_words

PHRASES = {
    "write": ("hand off", "交接", "保存进度"),
    "continue": ("continue from handoff", "按交接继续"),
    "refresh": ("refresh handoff", "刷新交接"),
    "close": ("close handoff", "交接完成了，关掉"),
    "dump": ("context dump", "上下文转储"),
}
OFFERS = ("continue", "refresh")  # the modes that end by asking whether to take the handoff over

_OTHER_WORDINGS = {
    "write": ("write handoff", "do handoff", "create handoff"),
    "continue": ("resume from handoff",),
    "close": ("关闭交接",),
    "dump": ("dump context",),
}
# These are written as `_compact` leaves them. Of two that start alike, the longer comes first.
_QUESTIONS = ("canyou", "couldyou", "wouldyou")
_BEFORE = (
    *("please", "pls", "now", "okay", "ok", "yes", "thanks", "lets", "goaheadand", "timeto"),
    *_QUESTIONS,
    *("请你", "请", "麻烦你", "麻烦", "帮我", "现在", "马上", "好的", "好", "先"),
)
_AFTER = ("please", "pls", "rightnow", "now", "thanks", "thankyou", "吧", "一下", "谢谢")
_PUNCTUATION = str.maketrans("", "", ",，、.。…!！-'’\"“”`")
_LONGEST = 100

_REFUSALS = {
    *("n", "no", "nope", "no thanks", "no thank you", "not now", "not yet", "never mind"),
    *("don't", "don't continue", "do not continue", "stop", "cancel"),
    *("不", "否", "不了", "不要", "不用", "不用了", "不继续", "先不", "算了", "取消"),
}
_COURTESIES = {"thanks", "thank you", "sorry", "谢谢"}


def mode_asked_for(prompt: str) -> str | None:
    """Return the mode that the whole prompt asks for, ignoring case, punctuation and courtesy."""
    if len(prompt := typed_words(prompt)) > _LONGEST:
        return None
    text = _compact(prompt)
    if any(question in text for question in _QUESTIONS):  # a bare "handoff?" asks what that is
        text = text.replace("?", "")
    while word := next(filter(text.startswith, _BEFORE), None):
        text = text.removeprefix(word)
    while word := next(filter(text.endswith, _AFTER), None):
        text = text.removesuffix(word)
    return _MODES.get(text)


def is_refusal(answer: str) -> bool:
    """Tell whether the answer only refuses. "No, do step 3 first" takes the handoff over."""
    if len(answer) > _LONGEST:
        return False
    parts = answer.lower().translate(str.maketrans("，.!。！’", ",,,,,'")).split(",")
    clauses = {" ".join(part.split()) for part in parts if part.strip()} - _COURTESIES
    return bool(clauses) and clauses <= _REFUSALS


def _compact(text: str) -> str:
    """Make "Close the hand-off." and "close handoff" the same."""
    words = text.lower().translate(_PUNCTUATION).split()
    return "".join(words[:1] + [word for word in words[1:] if word not in ("a", "the")])


_MODES = {
    _compact(phrase): mode
    for mode, phrases in (*PHRASES.items(), *_OTHER_WORDINGS.items())
    for phrase in phrases
}
