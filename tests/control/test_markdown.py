"""What a model wrote, as HTML."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.control.pages.highlighting import highlighted, lexer_for_file
from hi_codex.control.pages.markdown import code_spans, ending, inline_markdown, markdown
from hi_codex_notifiers.markdown import to_plain

PIECES = [
    *"<>\"'&*`|[]()!#-:~\\\n ",
    "<script>",
    "```html\n",
    "|-|\n",
    "&#x202e;",
    "中。",
    "- [x] ",
]
OUR_TAGS = re.compile(
    r"</?(p|br /|hr /|h[3-6]|[uo]l|li|em|strong|s|code|pre|span|blockquote|t(able|head|body|[rhd]))"
    r'( (class|start|data-label)="[^"<>]*")*>'
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("- [x] done", '<li class="task done">done</li>'),
        ("1. [ ] open", '<li class="task">open</li>'),
        ("![a chart](/x.png)", 'a chart <span class="dim">(/x.png)</span>'),
        ("[a.py](file:///w/解析.py)", 'a.py <span class="dim">(file:///w/解析.py)</span>'),
        ("> [!WARNING]\n> Slow", "<strong>Warning</strong>"),
        ("**注意：**这个", "<strong>注意：</strong>这个"),
        ("**/*.py and **/*.js", "**/"),
        ("|a|\n|-:|\n|1|", '<td class="right" data-label="a">1</td>'),
        ("```py\nimport os\n```", '<span class="keyword">import</span>'),
        ("```text\n**as is**\n```", "**as is**"),
    ],
)
def test_markdown_does_not_show_raw(source, expected):
    assert expected in markdown(source)


@pytest.mark.parametrize(
    "text",
    ["__main__.py", "call __init__ first", "src/*.py and tests/*.py", "a/**/b/**/c", "2*3*4"],
)
def test_a_name_loses_no_character_to_emphasis(text):
    assert inline_markdown(f"{text} _is_ **so**") == f"{text} <em>is</em> <strong>so</strong>"
    assert to_plain(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\nOne.\r\n\r\nTwo?", "\nOne.\r\n\r\nTwo?"),
        ("```\n" + "code\n\n" * 9 + "```\nWhich?\n- a\n- b", "Which?\n- a\n- b"),
        ("word " * 999 + "Which?", "word " * 40 + "wo… " + "word " * 38 + "Which?"),
    ],
)
def test_a_long_question_is_shown_by_its_end(text, expected):
    assert ending(text) == expected


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_text_becomes_a_tag_of_its_own(text):
    for rendered in (markdown(text), markdown(text, quoting=True), inline_markdown(text)):
        assert not re.search("[<>\u202e]", OUR_TAGS.sub("", rendered))


@given(st.lists(st.text("<&\"'#\\ \tif(x)", max_size=12)), st.sampled_from(["a.py", "a.html", "a"]))
def test_highlighting_keeps_every_character(lines, name):
    shown = highlighted(lines, lexer_for_file(name))
    assert [html.unescape(OUR_TAGS.sub("", line)) for line in shown] == lines


def test_backticks_in_a_status_line_are_code_and_all_else_is_text():
    assert code_spans("by `a <b>` & <i>") == "by <code>a &lt;b&gt;</code> &amp; &lt;i&gt;"
