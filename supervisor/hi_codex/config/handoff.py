"""The `handoff` section of the settings."""

from typing import Annotated

import msgspec

from hi_codex.config.keys import Natural, Positive, Ratio, Section, Word, about

_Minutes = Annotated[float, msgspec.Meta(ge=0, le=10**6)]


class Handoff(Section, frozen=True):
    relay: Annotated[
        bool, about("Carry on in a fresh session at the threshold.", loosened_if="raised")
    ] = False
    enabled: Annotated[bool, about("Remind, and write handoffs, without being asked.")] = True
    threshold_ratio: Annotated[Ratio, about("The threshold, as a share of the window.")] = 0.75
    threshold_tokens: Annotated[Positive, about("The threshold if no window is known.")] = 200_000
    context_window_tokens: Annotated[Natural, about("The window if the host reports none.")] = 0
    warn_ratio: Annotated[Ratio, about("Where reminders start, as a share of the threshold.")] = 0.8
    cooldown_minutes: Annotated[_Minutes, about("Time between two reminders.")] = 10
    hard_block: Annotated[bool, about("At the threshold, pause until you hand off.")] = False
    hard_block_cooldown_minutes: Annotated[_Minutes, about("Time between its desktop notices.")] = (
        30
    )
    notify: Annotated[bool, about("Raise a desktop notice at the threshold.")] = True
    notify_session_label: Annotated[bool, about("Name the session in that notice.")] = True
    notify_session_label_chars: Annotated[Positive, about("Characters of its name.")] = 10
    handoff_reopen_ratio: Annotated[
        float,
        msgspec.Meta(ge=1, le=100),
        about("After a handoff, be silent for this less 1 times the threshold."),
    ] = 1.2
    # Even a place inside the workspace needs trust: the agent could rewrite its goal there.
    handoff_root: Annotated[Word, about("Where handoffs are archived.", guard="always")] = (
        "~/.codex-handoffs"
    )
    project_handoff_path: Annotated[
        Word, about("The document, from the workspace.", guard="outside", loosened_if="changed")
    ] = "docs/CODEX_HANDOFF.md"
    max_history: Annotated[
        Positive, about("History rows, and rollout copies, to keep.", loosened_if="lowered")
    ] = 5

    def window(self, reported: int | None) -> int | None:
        return reported or self.context_window_tokens or None

    def threshold(self, window: int | None) -> int:
        known = self.window(window)
        return max(1, round(known * self.threshold_ratio)) if known else self.threshold_tokens

    def regrowth(self, window: int | None) -> int:
        """The tokens by which a session must grow before its handoff is stale."""
        return round((self.handoff_reopen_ratio - 1) * self.threshold(window))
