"""A run as one Slack message, and an event as a reply under it."""

from collections.abc import Sequence

import msgspec

from hi_codex.codex.events import Question
from hi_codex.control.catalog import Row
from hi_codex.control.wording import compact
from hi_codex.masking.masker import Mask
from hi_codex.recap.markdown import plain
from hi_codex.records.approvals import Approval, Decision
from hi_codex.records.run_record import ENDED, RETRYABLE, State
from hi_codex.status.actions import ACTIONS, Verb
from hi_codex.status.approvals import LABELS, decisions_for, heading_of, notes_on
from hi_codex.status.status import Status
from hi_codex.status.wording import parts_of, question_lines
from hi_codex.text import duration, one_line, plural
from hi_codex.times import local_time
from hi_codex_notifiers import Notification, block_kit
from hi_codex_notifiers.block_kit import Block, Message
from hi_codex_notifiers.markdown import escape
from hi_codex_notifiers.notification import masked

# Tells our buttons from a webhook's links, whose clicks also reach the app.
BUTTON_PREFIX = "hi-codex:"
OPTION, ANSWER, SEND_NOW = (f"{BUTTON_PREFIX}{name}" for name in ("option", "answer", "send-now"))
DECIDE = f"{BUTTON_PREFIX}decide"
_MOST_OPTIONS = 25  # as buttons; Codex is shown the numbers, so any other can be typed


def card(
    row: Row, status: Status, project: str, mask: Mask, base_url: str, *, steerable: bool
) -> Message:
    """Make the run's message. It omits what changes with each step, to need few updates."""
    lines = [plain(row.note)] if row.state in (*ENDED, *RETRYABLE) else []
    if row.question:
        lines = [plain(line) for line in [row.obstacle, *question_lines(row.question)] if line]
    if status.need:
        lines += (f"Left: {plain(point)}" for point in status.remaining)
    if row.resume_at:
        lines.append(f"Again at {local_time(row.resume_at.timestamp())}.")
    lines.append(f"{status.next.purpose}: `{status.next.text}`")
    style, page = status.style, f"{base_url}/runs/{row.id}"
    title = f"{style.emoji} {style.label}: {row.goal}"
    asked = {"question": {"text": row.question.text}} if row.question else {}
    notification = Notification(row.id, "", "", title, "\n".join(lines), {}, data=asked)
    facts = [project, plural(row.turns, "turn")]
    if row.state in ENDED:
        facts += [f"{plural(row.files_changed, 'file')} changed", duration(row.active_seconds)]
        facts += filter(None, [f"{compact(row.tokens)} tokens", row.disposal])
    footer = f"{escape(mask(' · '.join(facts)))} · <{page}|{row.id}>"
    blocks: list[Block] = []
    if steerable and status.verbs:
        buttons = [_verb_button(verb, row) for verb in _bare_verbs(status, row)]
        if row.queued and row.state in RETRYABLE:
            buttons.append(_button("Send the queued message now", SEND_NOW, row.id))
        blocks += _approval_blocks(row.id, row.approval, mask) if row.approval else []
        blocks += _answer_blocks(row.id, row.question, mask) if row.question else []
        blocks += [{"type": "actions", "elements": buttons}] if buttons else []
        footer += " · Reply in the thread to send Codex a message."
    if steerable and (links := [_link_button(name, page) for name in status.actions]):
        blocks.append({"type": "actions", "elements": links})
    blocks.append({"type": "context", "elements": [block_kit.mrkdwn_text(footer)]})
    return block_kit.message_for(masked(notification, mask), blocks)


def reply(event: Notification, mask: Mask, mentions: Sequence[str]) -> Message:
    """Make a reply for the thread. Slack notifies only the people that a reply mentions."""
    if event.type.startswith("run."):  # the card above already has the goal
        event = msgspec.structs.replace(event, title=str(event.data.get("label") or event.title))
    event = msgspec.structs.replace(event, data={"question": event.data.get("question")})
    names = " ".join(f"<@{escape(user)}>" for user in mentions)
    footer = [{"type": "section", "text": {"type": "mrkdwn", "text": names}}] if names else []
    return block_kit.message_for(masked(event, mask), footer)


def _bare_verbs(status: Status, row: Row) -> list[Verb]:
    """Leave Continue out where, having no text, it would be refused or be a second Retry."""
    continues = not row.question and Verb.RETRY not in status.verbs
    return [verb for verb in status.verbs if continues or verb is not Verb.CONTINUE]


def _is_shown_whole(approval: Approval, mask: Mask) -> bool:
    """Tell whether Slack shows all of the command. Nobody may approve what a mask hides."""
    return approval.is_exact and all(
        mask(one) == one for one in (approval.command, approval.folder)
    )


def _approval_blocks(run_id: str, approval: Approval, mask: Mask) -> list[Block]:
    """Show the request in blocks that Slack takes literally, with a button for each decision."""

    def literal(text: str, kind: str = "rich_text_section") -> Block:
        return {"type": kind, "elements": [{"type": "text", "text": mask(text)}]}

    decisions, blocks = decisions_for(approval), list[Block]()
    if approval.command:
        heading, notes = heading_of(approval), notes_on(approval)
        if not _is_shown_whole(approval, mask):
            decisions.remove(Decision.ONCE)
            notes.append("Part of the command is hidden here, so approve it on the run's page.")
        parts = [literal(heading), literal(approval.command, "rich_text_preformatted")]
        blocks.append({"type": "rich_text", "elements": [*parts, *map(literal, notes)]})
    buttons = [_button(LABELS[one], f"{DECIDE} {approval.id} {one}", run_id) for one in decisions]
    return [*blocks, {"type": "actions", "elements": buttons}]


def _answer_blocks(run_id: str, question: Question, mask: Mask) -> list[Block]:
    """Make a button for each option, and a text box. Their ids name the question."""
    asked, blocks = question.id, list[Block]()
    for part in parts_of(question):
        buttons = [
            _button(mask(question.options[number - 1]), f"{OPTION} {asked} {number}", run_id)
            | ({"style": "primary"} if number == part.chosen else {})
            for number in part.numbers
            if number <= _MOST_OPTIONS
        ]
        if buttons and question.parts:
            label = block_kit.plain_text(mask(one_line(part.text, 200)), block_kit.MAX_CONTEXT)
            blocks.append({"type": "context", "elements": [label]})
        blocks += [{"type": "actions", "elements": buttons}] if buttons else []
    box = {
        "type": "input",
        "block_id": f"{run_id} {asked}",  # a new id also empties the box
        "dispatch_action": True,
        "label": block_kit.plain_text("Your answer", block_kit.MAX_LABEL),
        "element": {
            "type": "plain_text_input",
            "action_id": ANSWER,
            "dispatch_action_config": {"trigger_actions_on": ["on_enter_pressed"]},
        },
    }
    return [*blocks, box]


def _button(label: str, action_id: str, run_id: str) -> Block:
    text = block_kit.plain_text(label.strip() or "…", block_kit.MAX_LABEL)
    return {"type": "button", "action_id": action_id, "text": text, "value": run_id}


def _link_button(action: str, page: str) -> Block:
    """Make a button that only opens the action's confirmation page, which needs a sign-in."""
    text = block_kit.plain_text(f"{ACTIONS[action].label}…", block_kit.MAX_LABEL)
    return {"type": "button", "action_id": action, "text": text, "url": f"{page}/{action}"}


def _verb_button(verb: Verb, row: Row) -> Block:
    button = _button(verb.title(), f"{BUTTON_PREFIX}{verb}", row.id)
    if verb is Verb.ABORT:
        button["style"] = "danger"
    elif verb is Verb.RETRY and row.state is State.WAITING:
        button["style"] = "primary"
    return button
