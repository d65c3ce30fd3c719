"""The table of hosts."""

from hi_codex.handoff.codex_host import Codex
from hi_codex.handoff.host import HandoffHost
from hi_codex.handoff.workbuddy_host import WorkBuddy

HOSTS: dict[str, HandoffHost] = {host.name: host for host in (Codex(), WorkBuddy())}
