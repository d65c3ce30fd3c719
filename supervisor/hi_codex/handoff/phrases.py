"""The prompts that ask for a mode. The hook imports this on every prompt, so it imports nothing."""

PHRASES = {
    "write": ("hand off", "交接", "保存进度"),
    "continue": ("continue from handoff", "按交接继续"),
    "close": ("close handoff", "交接完成了，关掉"),
    "dump": ("context dump", "上下文转储"),
}
_REFUSALS = {
    *("n", "no", "nope", "no thanks", "no thank you", "not now", "not yet", "never mind"),
    *("don't", "don't continue", "do not continue", "stop", "cancel"),
    *("不", "否", "不了", "不要", "不用", "不用了", "不继续", "先不", "算了", "取消"),
}
_COURTESIES = {"thanks", "thank you", "sorry", "谢谢"}


def mode_asked_for(prompt: str) -> str | None:
    """Only the whole prompt counts, in any case and with or without its full stop."""
    words = "，".join(_clauses(prompt))
    return next((mode for mode, phrases in PHRASES.items() if words in phrases), None)


def is_refusal(answer: str) -> bool:
    """Tell whether the answer only refuses. "No, do step 3 first" takes the handoff over."""
    clauses = set(_clauses(answer)) - _COURTESIES
    return bool(clauses) and clauses <= _REFUSALS


def _clauses(prompt: str) -> list[str]:
    if len(prompt) > 100:
        return []
    clauses = prompt.lower().translate(str.maketrans("，.!。！’", ",,,,,'")).split(",")
    return [" ".join(clause.split()) for clause in clauses if clause.strip()]
