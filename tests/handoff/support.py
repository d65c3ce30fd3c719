"""What the tests of handoffs share."""

import functools
import json
import subprocess
import uuid
from pathlib import Path

import anyio
import msgspec

from hi_codex.config.handoff import Handoff
from hi_codex.handoff.page import HandoffPage
from hi_codex.handoff.write import write_handoff
from hi_codex.masking.masker import Masker
from tests.recap.records import SESSION, append, event, meta

GOAL = "Port the parser.\n\n## Rules\n```py\nkeep(<this>)\n```\n完成后告诉我"
SECRET = "ghp_" + "a1B2" * 9


class Teller:
    """Stands in for the side call, where a test is about what is done with its answer."""

    def __init__(self, **account):
        self.account = {"next_step": "Go on.", **account}

    async def ask(self, prompt, answer):
        self.prompt = prompt
        return msgspec.convert(self.account, answer)


def git(workspace, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    done = subprocess.run(
        ["git", *identity, *words], cwd=workspace, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def new_session(workspace, *lines, home=None, **fields):
    session = SESSION[:24] + uuid.uuid4().hex[:12]
    folder = (home or Path.home()) / ".codex/sessions/2026/12/25"
    rollout = folder / f"rollout-2026-12-25T16-38-41-{session}.jsonl"
    return append(rollout, meta(session, workspace, **fields), *lines)


def id_of(rollout):
    return rollout.stem[-36:]


def filled(tokens, window=100_000):
    used = {"total_tokens": tokens}
    info = {"total_token_usage": used, "last_token_usage": used, "model_context_window": window}
    return event("token_count", info=info)


def write(rollout, workspace, side_call=None, options=None, **more):
    job = functools.partial(write_handoff, mask=Masker(), side_call=side_call, **more)
    return anyio.run(job, rollout, workspace, options or Handoff())


def page_at(path):
    return HandoffPage.parse(path.read_text())


def injected(request):
    """What hooks added to a request."""
    messages = (item for item in request["input"] if item.get("role") == "developer")
    texts = (part["text"] for message in messages for part in message.get("content", []))
    return [text for text in texts if "hi-codex" in text and not text.startswith("<")]


def feed(stage, command, payload):
    """A command's stdout, given JSON on its stdin."""
    done = subprocess.run(
        command,
        input=json.dumps(payload),
        cwd=stage.workspace,
        env=stage.env,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
