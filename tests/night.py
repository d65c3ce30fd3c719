"""The work that the README and the guide show: a small project, a scripted model and a terminal.

`python -m tests.night` types the commands of both pages again, and puts what they print into the
pages. A `console` block has commands and their output, and an `sh` block has commands alone.
"""

import re
from pathlib import Path

from tests.rig.stage import Stage
from tests.rig.terminal import Terminal

README = Path(__file__).parents[1] / "README.md"
GUIDE = README.parent / "docs/guide.md"

_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{7}")
_BLOCK = re.compile(r"^```(console|sh)\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_COMMAND = r"((?:.*\\\n)*.+)"  # with the lines that a backslash joins to it
_TYPED = rf"^\$ (?=hi-codex){_COMMAND}"  # the view also puts `$` before the agent's commands
_VARYING = re.compile(  # ids, hashes, times of day and durations
    rf"{_RUN_ID.pattern}|\b[0-9a-f]{{7,}}\b|\d{{4}}-\d\d-\d\d \d\d:\d\d\S*|\b\d[\d.hm]*[sm]\b"
)
_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "pytest.ini": "[pytest]\n",
    "refunds.py": "def refund(charge):\n    return charge\n",
    "test_refunds.py": (
        "from refunds import refund\n\n\ndef test_partial():\n    assert refund(50, 20) == 20\n"
    ),
}
_DOCSTRING = '''\
@@ def refund(charge):
+    """Return the amount to pay back."""
     return charge
'''
_PARTIAL_REFUNDS = """\
@@
-def refund(charge):
-    return charge
+def refund(charge, amount=None):
+    if amount is not None and amount > charge:
+        raise ValueError("A refund cannot exceed the charge.")
+    return charge if amount is None else amount
"""
_QUESTION = {
    "title": "Should a refund above the original charge be rejected or capped?",
    "options": ["Reject it", "Cap it"],
}


def _patch(hunk):
    return f"*** Begin Patch\n*** Update File: refunds.py\n{hunk}*** End Patch\n"


_FIRST_RUN = [
    {"run": "cat refunds.py", "tokens": 8_000},
    {"patch": _patch(_DOCSTRING), "tokens": 9_000},
    {"say": "refund() now has a docstring."},
]
_NIGHT = [
    {"run": "cat refunds.py test_refunds.py", "tokens": 9_000},
    {"call": "request_user_input_async", "args": {"questions": [_QUESTION]}},
    {"say": "I will go on once you have chosen.", "tokens": 10_000},
    {"patch": _patch(_PARTIAL_REFUNDS), "tokens": 11_000},
    {"say": "refund() now takes an amount, and rejects one above the charge."},
]
SCRIPTS = {README: _NIGHT, GUIDE: [*_FIRST_RUN, *_NIGHT]}
_STARTS_AT = {README: "## One night", GUIDE: "## 2."}  # the installation above needs the network


class Reader:
    """Someone who types a page's commands into a terminal, in the small project."""

    def __init__(self, stage):
        self._stage, self._run_id = stage, ""
        stage.env["CODEX_WEBHOOK_URL"] = f"{stage.receiver.url}/hook"
        stage.verdicts = [{"verdict": "met", "done": "Partial refunds work, up to the charge."}] * 2
        for name, text in _PROJECT.items():
            (stage.workspace / name).write_text(text)
        stage.run("sh", "-c", "git branch -M main && git add . && git commit -qm 'Add refunds'")

    def follow(self, page):
        """Run the page's commands, and return the page with what they printed this time."""
        before, heading, rest = page.read_text(encoding="utf-8").partition(_STARTS_AT[page])
        return before + heading + _BLOCK.sub(self._follow_block, rest)

    def _follow_block(self, block):
        kind, text = block.groups()
        if kind == "sh":
            for command in re.findall(_COMMAND, text):
                self._type(command)
            return block[0]
        shown = map(self._type, re.findall(_TYPED, text, re.MULTILINE))
        return "```console\n{}\n```".format("\n\n".join(shown))

    def _type(self, command):
        """The command and its output. It must succeed, and the reader agrees to what it asks."""
        line = _RUN_ID.sub(self._run_id, command)
        if line.startswith("hi-codex report"):
            self._stage.hi("wait")  # the night passes
        terminal = Terminal(self._stage, "sh", "-c", line, columns=80, env={"PAGER": "cat"})
        if line.startswith(("hi-codex undo", "hi-codex land", "hi-codex discard")):
            terminal.expect("[y/N]")
            terminal.enter("y")
        assert terminal.finish() == 0, f"{line}\n{terminal.text}"
        if found := _RUN_ID.search(terminal.text):
            self._run_id = found[0]
        return f"$ {line}\n{terminal.text}".replace(str(self._stage.home), "/home/you")


def steady(text):
    """The text without what differs between two recordings, which moves the ends of lines too."""
    return _VARYING.sub("…", text).split()


if __name__ == "__main__":
    for page, script in SCRIPTS.items():
        with Stage(script, sandbox="") as stage:
            page.write_text(Reader(stage).follow(page), encoding="utf-8")
