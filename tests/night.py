"""The night that the README and the guide show: a small project, a scripted model and a terminal.

`python -m tests.night` types the README's commands again, and puts what they print into the README.
"""

import re
import time
from pathlib import Path

from hi_codex.demo.scripted_model import usage_limit
from tests.rig.stage import Stage
from tests.rig.terminal import Terminal

README = Path(__file__).parents[1] / "README.md"
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{7}")
TRANSCRIPT = re.compile(r"(?<=```console\n).*?(?=\n```)", re.DOTALL)
QUESTION = "Should a refund above the original charge be rejected or capped?"

_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "refunds.py": "def refund(charge):\n    return charge\n",
    "test_refunds.py": (
        "from refunds import refund\n\n\ndef test_partial():\n    assert refund(50, 20) == 20\n"
    ),
}
_PATCH = """\
*** Begin Patch
*** Update File: refunds.py
@@
-def refund(charge):
-    return charge
+def refund(charge, amount=None):
+    if amount is not None and amount > charge:
+        raise ValueError("A refund cannot exceed the charge.")
+    return charge if amount is None else amount
*** End Patch
"""


def model():
    """It loses its connection, meets a usage limit, asks a question and then does the work."""

    def steps():
        yield {"run": "cat refunds.py test_refunds.py", "tokens": 9_000}
        yield usage_limit(int(time.time()) + 1)
        question = {"title": QUESTION, "options": ["Reject it", "Cap it"]}
        yield {"call": "request_user_input_async", "args": {"questions": [question]}}
        yield {"say": "I will go on once you have chosen.", "tokens": 10_000}
        yield {"patch": _PATCH, "tokens": 11_000}
        while True:
            yield {"say": "refund() now takes an amount, and rejects one above the charge."}

    script = steps()
    return lambda request: next(script)


def commands_in(block):
    """Each command of a shell block, with the lines that a backslash joins to it."""
    return re.findall(r"(?:.*\\\n)*.+", block)


def readme_commands():
    return re.findall(r"^\$ ((?:.*\\\n)*.+)", TRANSCRIPT.search(README.read_text())[0], re.M)


class Reader:
    """Someone who types a page's commands into a terminal of 80 columns, in the small project."""

    def __init__(self, stage):
        self.stage = stage
        self.run_id = ""
        for name, text in _PROJECT.items():
            (stage.workspace / name).write_text(text)
        stage.run("sh", "-c", "git branch -M main && git add . && git commit -qm 'Add refunds'")

    def with_own_id(self, command):
        return RUN_ID.sub(self.run_id, command)

    def type(self, command):
        """Return the command's exit code and what it showed. The reader agrees to land."""
        line = self.with_own_id(command)
        terminal = Terminal(self.stage, "sh", "-c", line, columns=80, env={"PAGER": "cat"})
        if command.startswith("hi-codex land"):
            terminal.expect("[y/N]")
            terminal.enter("y")
        code = terminal.finish()
        if found := RUN_ID.search(terminal.text):
            self.run_id = found[0]
        return code, terminal.text


def record():
    with Stage(model(), sandbox="") as stage:
        reader, lines = Reader(stage), []
        for command in readme_commands():
            if command.startswith("hi-codex report"):
                stage.hi("wait")  # the night passes
            lines += [f"$ {reader.with_own_id(command)}", reader.type(command)[1], ""]
    transcript = "\n".join(lines).rstrip()
    README.write_text(TRANSCRIPT.sub(lambda _: transcript, README.read_text()))


if __name__ == "__main__":
    record()
