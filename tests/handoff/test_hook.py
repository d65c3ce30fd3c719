"""The hook as Codex calls it, on rollouts whose numbers the test chooses."""

import json
import sys

import pytest

from hi_codex.codex.tokens import context_fill
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import load_settings
from hi_codex.handoff.codex_host import Codex
from hi_codex.handoff.host import HostSession
from hi_codex.handoff.reminders import ContextFill, ReminderLevel, ReminderState
from hi_codex.handoff.replies import SessionMonitor
from tests.handoff.support import GOAL, Teller, feed, filled, id_of, new_session, page_at, write
from tests.recap.records import agent, append, command, event, user
from tests.rig.desktop import shown_notices, use_desktop
from tests.rig.stage import wait_for


class Hooked:
    def __init__(self, stage):
        self.stage = stage
        self.rollout = new_session(stage.workspace, user(GOAL), home=stage.home)
        self.document = stage.workspace / "docs/CODEX_HANDOFF.md"
        self.dump = stage.workspace / "docs/CODEX_HANDOFF.dump.md"
        stage.configure(summary={"mode": "facts"})

    def set(self, **options):
        (self.stage.codex_home / "codex-handoff.json").write_text(json.dumps(options))

    def at(self, tokens, prompt="go on", event="UserPromptSubmit", python=()):
        append(self.rollout, filled(tokens))
        payload = {
            "hook_event_name": event,
            "session_id": id_of(self.rollout),
            "transcript_path": str(self.rollout),
            "cwd": str(self.stage.workspace),
            "prompt": prompt,
        }
        entry = python or ("-m", "hi_codex")
        reply = feed(self.stage, [sys.executable, *entry, "hook", "handoff"], payload)
        assert wait_for(lambda: not self.stage.processes(), 90)
        return reply


@pytest.fixture
def hook(staged):
    return Hooked(staged([{"say": "unused"}]))


def test_reminders_rise_with_the_context_and_rest_after_a_handoff(hook):
    assert hook.at(59_999) == ""
    warning = hook.at(60_000)
    assert "Tokens now: 60,000. Handoff threshold: 75,000. Context window: 100,000." in warning
    assert hook.at(70_000) == "" and not hook.document.exists()
    append(
        hook.rollout, agent("I wrote docs/CODEX_HANDOFF.md."), command("cat docs/CODEX_HANDOFF.md")
    )
    assert "nearly full" in hook.at(75_000)
    assert page_at(hook.document).header["Status"] == "in_progress"
    hook.set(cooldown_minutes=0)
    assert hook.at(89_999) == ""
    assert "nearly full" in hook.at(90_000)
    assert "2 handoffs" in hook.document.read_text()


def test_the_quiet_path_loads_no_settings_and_still_sees_them_change(hook):
    probe = "import sys, hi_codex.__main__ as m; m.main(); print(*sys.modules)"
    assert "msgspec" in hook.at(1_000, python=("-c", probe)).split()
    loaded = set(hook.at(2_000, python=("-c", probe)).split())
    assert not loaded & {"msgspec", "socket", "subprocess", "platformdirs", "hi_codex.files"}
    hook.set(threshold_ratio=0.03)
    assert "Handoff threshold: 3,000." in hook.at(2_500)


def test_bad_settings_are_named_once(hook):
    hook.set(warn_ratio=80)
    assert '"warnRatio" must be' in hook.at(1_000)
    assert hook.at(1_000) == ""


def test_switched_off_it_acts_only_when_asked(hook):
    hook.set(enabled=False)
    assert hook.at(99_000) == hook.at(99_000, event="PreCompact") == ""
    assert not hook.document.parent.exists()
    assert str(hook.dump) in hook.at(99_000, "上下文转储")


def test_a_compaction_saves_a_dump_unless_a_handoff_is_fresh(hook):
    assert str(hook.document) in hook.at(70_000, "交接")
    assert hook.at(71_000, event="PreCompact") == "" and not hook.dump.exists()
    hook.at(30_000, event="PreCompact")  # the first has left that handoff behind
    assert page_at(hook.dump).requests() == [GOAL]
    assert "filling up" in hook.at(61_000), "a dump is no handoff"


def test_a_short_takeover_prompt_is_injected_whole(hook):
    hook.at(1_000, "hand off")
    assert GOAL in hook.at(1_000, "continue from handoff")


@pytest.mark.parametrize("by_skill", [False, True])
@pytest.mark.parametrize(
    ("answer", "joins"),
    [("No, thanks.", False), ("不用了。", False), ("yes", True), ("No, do step 3 first", True)],
)
def test_a_session_joins_the_chain_unless_the_user_says_no(hook, by_skill, answer, joins):
    hook.at(1_000, "hand off")
    asked = [user("continue from handoff")]
    hook.rollout = new_session(hook.stage.workspace, home=hook.stage.home)
    if by_skill:
        printed = hook.stage.hi("handoff", "continue", "--print").stdout
        asked.append(command("hi-codex handoff continue --print", text=printed))
    else:
        hook.at(1_000, "continue from handoff")
    append(hook.rollout, *asked, user(answer), user("Fix the README."), user("no"))
    hook.at(2_000, "hand off")
    carried = [GOAL, answer] if joins else []
    assert page_at(hook.document).requests() == [*carried, "Fix the README.", "no"]


def test_a_failed_mode_is_reported_to_the_model(hook):
    assert "There is no handoff at" in hook.at(1_000, "close handoff")


def test_a_subagent_is_left_alone(hook):
    source = {"subagent": "review"}
    hook.rollout = new_session(
        hook.stage.workspace, user(GOAL), home=hook.stage.home, source=source
    )
    assert hook.at(99_000) == "" and not hook.document.exists()


def test_a_session_does_not_take_the_name_of_one_that_mentions_it(hook, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(hook.stage.codex_home))
    session = HostSession(id_of(hook.rollout), hook.stage.workspace, hook.rollout)
    names = {session.id: "Port the parser", "another": f"Review {session.id}"}
    index = "".join(json.dumps({"id": id, "thread_name": names[id]}) + "\n" for id in names)
    (hook.stage.codex_home / "session_index.jsonl").write_text(index)
    assert Codex().title(session) == "Port the parser"


def test_hard_block_pauses_the_model_and_its_notice_stays(hook, dunst):
    use_desktop(hook.stage)
    named = {"id": id_of(hook.rollout), "thread_name": "Port the parser to Rust"}
    (hook.stage.codex_home / "session_index.jsonl").write_text(json.dumps(named) + "\n")
    assert "Pause" not in hook.at(76_000)
    hook.set(hard_block=True, notify_session_label_chars=4)
    assert "Pause: do not start" in hook.at(95_000)
    hook.set(notify=False, cooldown_minutes=0)
    assert "nearly full" in hook.at(120_000)
    assert {title: timeout == 0 for title, (_, timeout) in shown_notices().items()} == {
        "Port the p (01a2ae11): time to hand off": False,
        "Port (01a2ae11): time to hand off": True,
    }


def test_hard_block_pauses_every_message_until_the_user_hands_off(workspace, tmp_path_factory):
    (workspace / "codex-agent.json").write_text('{"handoff": {"hardBlock": true}}')
    rollout, jobs = new_session(workspace, user(GOAL)), []
    session, folder = (
        HostSession(id_of(rollout), workspace, rollout),
        tmp_path_factory.mktemp("state"),
    )

    def pauses(tokens):
        append(rollout, filled(tokens))
        monitor = SessionMonitor(Codex(), session, load_settings(workspace), folder)
        reply = monitor.remind(jobs.append)
        return reply is not None and "Pause" in reply.to_model

    assert not pauses(74_999) and pauses(75_000)
    write(rollout, workspace, Teller(blocked=True), status="in_progress")  # as the worker does
    assert pauses(75_100) and pauses(75_200) and jobs == ["BLOCK"]
    assert pauses(91_000) and jobs == ["BLOCK", "write"], "a new handoff, and no second notice"
    write(rollout, workspace, Teller(blocked=True))
    assert not pauses(91_100)
    assert pauses(106_000), "the user's handoff is out of date"


def test_the_reminder_and_the_notice_of_a_pause_each_keep_their_cooldown():
    fill = ContextFill(80_000, 100_000, Handoff())
    state = ReminderState(level=ReminderLevel.THRESHOLD, reminded_at=10_000, blocked_at=10_000)
    times = [10_000 + 60 * minutes for minutes in (9, 10, 30, -1)]
    assert [fill.due(state, now) for now in times] == [None, *[ReminderLevel.THRESHOLD] * 3]
    assert [fill.block_notice_due(state, now) for now in times] == [False, False, True, True]


def test_the_count_is_found_behind_noise_or_estimated(workspace):
    rollout = new_session(workspace, agent("x" * 4_000))
    assert context_fill(str(rollout)) == (rollout.stat().st_size // 4, None)
    noise = command("cat", text=filled(9).decode() * 2_000), event("token_count", info=None)
    append(rollout, filled(123), *noise, filled(456)[:-30])
    assert context_fill(str(rollout)) == (123, 100_000)
