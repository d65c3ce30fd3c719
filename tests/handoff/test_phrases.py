import pytest

from hi_codex.triggers.handoff import PHRASES, mode_asked_for

IDE = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py: a.py\n\n## My request for Codex:\n"
TYPED = {
    "write": [
        *("handoff", "Hand-off", "hand off please", "Please hand off.", "handoff now!"),
        *("ok, let's hand off now, thanks", "Can you hand off?", "write a handoff", '"hand off"'),
        *("请交接", "现在交接一下吧", "好的，保存进度。", f"{IDE}handoff\n"),
        "\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\nhand off",
        '<in-app-browser-context source="ui">\n</in-app-browser-context>\n## My request:\nhand off',
    ],
    "continue": [
        "continue from the hand-off, please",
        "Now continue from hand off",
        "请按交接继续",
    ],
    "refresh": ["refresh the handoff please"],
    "close": ["please close the handoff now", "交接完成了, 关掉", "交接完成了，关掉吧"],
    "dump": ["context dump now", "please dump the context"],
}
ORDINARY = [
    *("", "please", "now", "ok thanks", "好的", "handoff?", "handoffs", "handoff.py", "hands off"),
    *("don't hand off now", "no handoff please", "please fix the handoff", "the handoff"),
    *("hand off the parser to Sam", "can you explain handoff?", "hand off when the tests pass"),
    *("close handoff.md", "continue", "continue from handoff and skip step 2", "/docs/handoff"),
    *("不要交接", "交接是什么", "先别交接", "交接？", f"{IDE}why does hand off fail", "# hand off"),
]


@pytest.mark.parametrize("mode", TYPED)
def test_a_trigger_works_as_people_type_it(mode):
    assert {text: mode_asked_for(text) for text in TYPED[mode]} == dict.fromkeys(TYPED[mode], mode)
    assert {mode_asked_for(f" {phrase.upper()}。\n") for phrase in PHRASES[mode]} == {mode}


def test_a_sentence_that_mentions_one_is_an_ordinary_message():
    mentions = [f"why does {phrase} fail" for phrases in PHRASES.values() for phrase in phrases]
    assert [text for text in (*ORDINARY, *mentions) if mode_asked_for(text)] == []
