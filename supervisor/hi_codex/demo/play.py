"""The demo: a small bug, the script of a model that mends it, and what it meets on the way."""

import functools
import json
import os
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hi_codex.demo.scripted_model import (
    Request,
    ScriptedModel,
    Step,
    answer_aside,
    audit_answer,
    is_audit,
    usage_limit,
)
from hi_codex.process.python import installed_command
from hi_codex.records.run_record import ExitCode
from hi_codex.workspace.git import git

_GOAL = "Make slugify handle accents and punctuation, and say so in the README"
_QUESTION = {
    "title": "What should a title with no Latin letters become?",
    "options": ["An empty slug", "The word untitled"],
}
_ANSWER = "The word untitled"
_TEST = f"{Path(sys.executable).name} -B -m unittest"
_INHERITED = ("LANG", "LC_ALL", "TERM", "COLORTERM", "NO_COLOR", "TZ", "SYSTEMROOT", "PYTHONPATH")
_FILES = {
    "README.md": "`slugify` turns a title into the last part of a web address.\n",
    "slug.py": 'def slugify(title):\n    return title.lower().replace(" ", "-")\n',
    "test_slug.py": """\
import unittest

from slug import slugify


class SlugTest(unittest.TestCase):
    def test_accents_are_dropped(self):
        self.assertEqual(slugify("Cr\\u00e8me br\\u00fbl\\u00e9e"), "creme-brulee")

    def test_punctuation_is_dropped(self):
        self.assertEqual(slugify("Hello, world!"), "hello-world")

    def test_spaces_are_joined(self):
        self.assertEqual(slugify("  one   two "), "one-two")
""",
}
_PATCH = """\
apply_patch <<'PATCH'
*** Begin Patch
*** Update File: slug.py
@@
+import re
+import unicodedata
+
+
 def slugify(title):
-    return title.lower().replace(" ", "-")
+    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore")
+    words = re.findall(r"[a-z0-9]+", plain.decode().lower())
+    return "-".join(words) or "untitled"
*** End Patch
PATCH"""
_README_LINE = "It drops accents and punctuation."
_README_PATCH = f"""\
apply_patch <<'PATCH'
*** Begin Patch
*** Update File: README.md
@@
 {_FILES["README.md"]}+{_README_LINE}
*** End Patch
PATCH"""
_NARRATIVE = {
    "title": "slugify now handles accents, punctuation and runs of spaces",
    "decisions": ["Normalize to NFKD rather than keep a table of accents."],
    "todos": ["Add a test for a title with no Latin letters."],
    "pitfalls": ["Replacing spaces alone leaves empty words."],
}


def _steps() -> Iterator[Step]:
    yield {"say": "I'll read the code first.", "run": "git grep -n slugify", "tokens": 95_000}
    yield {"call": "request_user_input_async", "args": {"questions": [_QUESTION]}, "tokens": 10_000}
    yield {"say": "I'll go on once you have chosen.", "tokens": 11_000}
    yield {"run": f"{_TEST} -v", "tokens": 12_000}
    yield {"drop": True}
    yield {"say": "Three tests fail. I'll normalize the text.", "run": _PATCH, "tokens": 14_000}
    yield usage_limit(int(time.time()) + 4)
    yield {"run": "git diff", "tokens": 15_000}
    yield {"run": _TEST, "tokens": 16_000}
    yield {"say": "All done. `slugify` now drops accents and punctuation.", "tokens": 16_500}
    yield {"say": "I left out the README. I'll add it now.", "run": _README_PATCH, "tokens": 17_000}
    reply = "`slugify` now drops accents and punctuation, and the README says so."
    while True:
        yield {"say": reply, "tokens": 17_500}


def _audit(request: Request) -> Step:
    """Judge by the diff that hi-codex has sent, as a real model would."""
    if f"+{_README_LINE}" in json.dumps(request["input"]):
        return audit_answer(request, done="Mended slugify, and described it in the README.")
    left = "The README does not say how accents and punctuation are handled."
    return audit_answer(request, verdict="partial", done="Mended slugify.", remaining=[left])


def play(codex: str) -> int:
    """Run hi-codex on a scratch stage, on this terminal, and return its exit code."""
    steps = _steps()

    def script(request: Request) -> Step:
        aside = _audit(request) if is_audit(request) else answer_aside(request, _NARRATIVE)
        return {"delay": 0.3, **(aside or next(steps))}

    # Codex refuses to set up its helper programs under the default temporary directory.
    parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    scratch = tempfile.TemporaryDirectory("", "hi-codex-demo-", parent, ignore_cleanup_errors=True)
    with scratch as root, ScriptedModel(script) as model:
        home, workspace = Path(root, "home"), Path(root, "slugs")
        extra = "model_context_window = 100000\nallow_login_shell = false"
        model.write_config(home / ".codex", extra=extra)
        environment = _environment(home, codex)
        _lay_out(workspace, environment)
        settings = {"retry": {"minTimeoutMs": 1500}, "handoff": {"enabled": False}}
        (config := home / "demo.json").write_text(json.dumps(settings))
        hi_codex = functools.partial(_run_hi_codex, workspace, environment)
        code = hi_codex("--once", _GOAL, "--until", _TEST, "--config", str(config))
        if code != ExitCode.NEEDS_INPUT:
            return code
        print(f'\nThe demo answers: hi-codex --resume --followup "{_ANSWER}"\n', file=sys.stderr)
        if code := hi_codex("--once", "--resume", "--followup", _ANSWER):
            return code
        print("\nThe demo shows how the run went: hi-codex show\n", file=sys.stderr)
        if code := hi_codex("show"):
            return code
        print("\nThe demo ends with what changed: hi-codex diff\n", file=sys.stderr)
        return hi_codex("diff")


def _run_hi_codex(workspace: Path, environment: dict[str, str], *words: str) -> int:
    command = installed_command(*words)
    with subprocess.Popen(command, cwd=workspace, env=environment) as run:
        try:
            return run.wait()
        except KeyboardInterrupt:  # it has had the same Ctrl-C, and is cleaning up
            return run.wait()


def _environment(home: Path, codex: str) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(home)),
        "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` may have put us
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "CODEX_HOME": str(home / ".codex"),
        "CODEX_BIN": codex,
        "CODEX_NOTIFY_DESKTOP": "false",
        "PAGER": "",
    }


def _lay_out(workspace: Path, environment: dict[str, str]) -> None:
    workspace.mkdir()
    for name, text in _FILES.items():
        (workspace / name).write_text(text)
    author = ("-c", "user.name=demo", "-c", "user.email=demo@example.invalid")
    for command in (("init",), ("add", "."), (*author, "commit", "-m", "Add slugify")):
        git(workspace, *command, env=environment)
