"""The handler of the hook in WorkBuddy's plugin."""

import json

from hi_codex.handoff.workbuddy_host import WorkBuddy
from hi_codex.integrate.handoff.reply import reply_to


def on_hook(payload: dict[str, str]) -> str | None:
    if not (reply := reply_to(WorkBuddy(), payload)):
        return None
    context = {"hookEventName": payload["hook_event_name"], "additionalContext": reply.to_model}
    shown = {"systemMessage": reply.to_user} if reply.to_user else {}
    return json.dumps({**shown, "hookSpecificOutput": context})
