"""What a person sends is what Codex gets, through every front end and in every state.

A seeded player steers one real run. Codex's model and the check each wait until the player lets
them go on, so the player always knows what the run is doing, and so what each command must do.
"""

import html
import itertools
import json
import queue
import random
import time
from collections import Counter

import pytest

from hi_codex.codex.events import SUPERVISOR_MARK
from hi_codex.demo.scripted_model import usage_limit
from tests.control import slack_stand_in
from tests.control.support import HANG, eventually, start_run
from tests.rig.stage import said

CHECK = "touch checking; until test -e go; do sleep 0.05; done; rm checking go"
OPTIONS = ["7 days", "None, delete them all"]
FRONT_ENDS = ("terminal", "api", "page", "slack")
PHASES = ("working", "checking", "paused", "asking", "stopped", "failed", "complete")
COMMANDS = ("follow-up", "answer", "choice", "stale answer", "retry", "abort")
FITTING = {"retry": ("working", "paused", "stopped", "failed"), "abort": PHASES[:3]}
FITTING |= {"follow-up": PHASES, "answer": ("asking",), "choice": ("asking",), "stale answer": ()}
REPLIES = {
    "complete": {"say": "Done. Want me to add tests too?"},
    "asking": {
        "say": "NEEDS INPUT: How many days?\n1. {}\n2. {}\n\nI recommend 1.".format(*OPTIONS)
    },
    "paused": usage_limit(int(time.time()) + 7200),
    "failed": {"http": 401, "body": {"error": {"message": "Incorrect API key provided"}}},
}


class FrontEnds:
    """Each method sends one command, and returns whether it was accepted, and the words."""

    def __init__(self, stage, server, slack, run_id):
        self.stage, self.server, self.slack_app, self.id = stage, server, slack, run_id
        self.keys = map(str, itertools.count())

    def terminal(self, kind, question, text, repeat):
        words = {"retry": ["retry", self.id], "abort": ["stop", self.id]}
        result = self.stage.hi(*words.get(kind, ["send", self.id, text]))
        accepted = ("Codex has", "queued", "resuming", "is trying again", "has stopped")
        return result.code == 0 and any(one in result.stderr for one in accepted), result.stderr

    def api(self, kind, question, text, repeat):
        path, body = {
            "follow-up": ("continue", {"text": text}),
            "choice": ("answer", {"id": question, "option": 2}),
            "retry": ("retry", {}),
            "abort": ("abort", {}),
        }.get(kind, ("answer", {"id": question, "text": text}))
        headers = {"idempotency-key": next(self.keys)}
        return self._post(f"/api/runs/{self.id}/{path}", repeat, json=body, headers=headers)

    def page(self, kind, question, text, repeat):
        path, form = {
            "follow-up": ("continue", {"text": text}),
            "choice": ("continue", {"question": question, "option": 2}),
            "retry": ("retry", {}),
            "abort": ("abort", {}),
        }.get(kind, ("continue", {"question": question, "text": text}))
        address = f"/runs/{self.id}/{path}?once={next(self.keys)}"
        return self._post(address, repeat, data=form, headers={"accept": "text/plain"})

    def _post(self, path, repeat, **request):
        """A repeat stands for a lost reply, so only its answer counts."""
        answer = [self.server.api.post(path, **request) for _ in range(1 + repeat)][-1]
        return answer.is_success, answer.text

    def slack(self, kind, question, text, repeat):
        card = eventually(self.slack_app.cards)[0]
        box = {"action_id": "hi-codex:answer", "block_id": f"{self.id} {question}", "value": text}
        button = {"action_id": f"hi-codex:{kind}", "value": self.id}
        if kind == "choice":
            button["action_id"] = f"hi-codex:option {question} 2"
        payload = slack_stand_in.block_action(card, box if "answer" in kind else button)
        payload = (
            slack_stand_in.reply(card, html.escape(text, quote=False))
            if kind == "follow-up"
            else payload
        )
        words = self.slack_app.ask(payload)["text"]
        if repeat:
            self.slack_app.deliver(payload)
        return "Nothing was done" not in words, words


class Player:
    def __init__(self, seed):
        self.chance, self.requests, self.request = random.Random(seed), queue.SimpleQueue(), None
        self.expected, self.tried, self.question = ["mend the parser"], Counter(), 0

    def model(self, request):
        self.requests.put(reply := queue.SimpleQueue())
        return reply.get()

    def settle(self, *, attempts=0):
        """Wait until the run waits for the player. A pause counts once it follows `attempts`."""

        def phase():
            record = self.record = self.read_record()
            if not self.requests.empty():
                self.request = self.requests.get()
            if self.request:
                return record["state"] == "WAITING" and "working"
            if record["state"] == "VERIFYING":
                return (
                    self.file("checking").exists() and not self.file("go").exists() and "checking"
                )
            if record["state"] == "USAGE_LIMITED":
                return record["attempts"] > attempts and "paused"
            ended = {"needs_input": "asking", "verified": "complete"}
            return not record["summarizing"] and ended.get(record["outcome"], record["outcome"])

        self.phase = eventually(phase)
        self.question = self.record["question"]["id"] if self.phase == "asking" else self.question

    def read_record(self):
        """Read the original, by which commands are judged. Its copy is written a moment earlier."""
        (plan,) = self.stage.home.glob(".local/state/hi-codex/runs/*/plan.json")
        return json.loads(plan.read_text())["record"]

    def file(self, name):
        return self.stage.workspace / name

    def heard(self):
        texts = said(self.stage.turns[-1])
        return [text for text in texts if not text.startswith(SUPERVISOR_MARK)]

    def go_on(self, towards):
        """Let the model or the check finish."""
        if self.phase == "checking":
            self.file("go").touch()
            eventually(lambda: not self.file("go").exists())
        else:
            self.answer_request(REPLIES[towards])
        self.settle()

    def answer_request(self, step):
        if self.request:
            self.request.put(step)
        self.request = None

    def command(self, kind, front_end):
        phase, attempts, number = self.phase, self.record["attempts"], self.tried.total()
        self.tried[phase, kind] += 1
        print(phase, kind, front_end)  # a failure shows the steps that led to it
        # Only the terminal reads a number as a choice, and only its answers name no question.
        text = "2" if kind in ("answer", "choice") else f'Message {number}: <é> & "2"'
        text = "2 days" if (kind, front_end) == ("answer", "terminal") else text
        question = self.question - (kind == "stale answer")
        repeat, heard = self.chance.random() < 0.4, len(self.heard())
        accepted, words = getattr(self.front_ends, front_end)(kind, question, text, repeat)
        if (phase, kind) == ("working", "retry") and "(running)" in words:
            self.tried[phase, kind] -= 1  # its start was noticed late, so it is not silent yet
            return self.settle()
        assert accepted == (phase in FITTING[kind]), (phase, kind, front_end, words)
        if not accepted:
            assert "Nothing was done" in words or "already ended" in words or "at work" in words
            return None
        goes_on = kind != "follow-up" or phase not in PHASES[:3]
        if phase == "asking" and (kind, front_end) == ("follow-up", "page"):
            self.expected.append(text)  # it is no answer, so it waits behind the question
            goes_on = False
        elif phase == "asking" or (phase, kind) == ("stopped", "follow-up"):
            # An answer goes first, and so does a message that replaces the stopped turn.
            self.expected.insert(heard, OPTIONS[1] if kind == "choice" else text)
        elif kind == "follow-up":
            self.expected.append(text)
        if goes_on and kind == "abort":
            eventually(lambda: self.read_record()["outcome"])
            self.file("checking").unlink(missing_ok=True)
        if goes_on:
            self.answer_request(HANG)  # to a Codex that is being ended
        return self.settle(attempts=attempts if goes_on else 0)

    def front_ends_for(self, kind):
        named_question = kind == "stale answer" or (
            kind in COMMANDS[1:3] and self.phase != "asking"
        )
        # These two take a finished run up again, as documented, where a button would be refused.
        is_lenient = (kind, self.phase) == ("retry", "complete")
        return FRONT_ENDS[2:] if is_lenient else FRONT_ENDS[named_question:]

    def step(self):
        """Try a command that is new in this phase, or else move towards a phase that has one."""
        untried = {
            phase: [kind for kind in COMMANDS if not self.tried[phase, kind]] for phase in PHASES
        }
        if kinds := untried[self.phase]:
            staying = [kind for kind in kinds if self.phase not in FITTING[kind]]
            kind = self.chance.choice(staying or kinds)
        elif self.phase in PHASES[:2] and untried["stopped"]:
            kind = "abort"
        elif self.phase in PHASES[:2]:
            if self.phase == "checking" and self.tried["checking", "follow-up"] < 3:
                self.command("follow-up", "page")
            wanted = [phase for phase in REPLIES if untried[phase]] or ["complete"]
            return self.go_on(self.chance.choice(wanted))
        else:
            kind = {"asking": "answer", "complete": "follow-up"}.get(self.phase, "retry")
        return self.command(kind, self.chance.choice(self.front_ends_for(kind)))


@pytest.mark.parametrize("seed", [1])
def test_each_accepted_message_reaches_the_model_once_unchanged_and_in_order(
    with_app, slack, serve, seed
):
    player = Player(seed)
    settings = {"until": [CHECK], "checkFirst": False, "budget": {"maxTurns": 500}}
    stage = player.stage = with_app(player.model, settings | {"summary": {"mode": "model"}})
    server = serve(stage)
    player.front_ends = FrontEnds(stage, server, slack, start_run(stage))
    eventually(lambda: stage.turns)
    player.settle()
    for _ in range(300):
        is_covered = len(+player.tried) == len(PHASES) * len(COMMANDS)
        if is_covered and player.phase == "complete":
            break
        player.step()
        assert player.heard() == player.expected[: len(player.heard())]
    assert is_covered
    assert player.heard() == player.expected
