"""The `handoff` section of the settings."""

from typing import Annotated

import msgspec

from hi_codex.config.keys import Natural, Positive, Ratio, Section, Word, about

_Minutes = Annotated[float, msgspec.Meta(ge=0, le=10**6)]


class Handoff(Section, frozen=True):
    """A handoff is a document from which a fresh session can continue the work.

    One is due when a session's context reaches the threshold. "Plain Codex" is Codex when you
    start it yourself, with hi-codex's hooks installed.
    """

    relay: Annotated[
        bool,
        about(
            "If true, a run moves to a fresh session when it reaches the threshold, as with "
            "`--relay`.",
            loosened_if="raised",
        ),
    ] = False
    enabled: Annotated[
        bool,
        about(
            "If false, hi-codex gives no reminders, and writes a handoff only for a relay or when "
            "you ask for one."
        ),
    ] = True
    threshold_ratio: Annotated[
        Ratio, about("The threshold is this share of the model's context window.")
    ] = 0.75
    threshold_tokens: Annotated[
        Positive,
        about("If the size of the context window is not known, the threshold is this many tokens."),
    ] = 200_000
    context_window_tokens: Annotated[
        Natural,
        about(
            "If Codex does not report the size of the context window, hi-codex assumes this many "
            "tokens. 0 means that the size is not known."
        ),
    ] = 0
    warn_ratio: Annotated[
        Ratio,
        about(
            "In plain Codex, reminders start when the context reaches this share of the threshold."
        ),
    ] = 0.8
    cooldown_minutes: Annotated[
        _Minutes,
        about(
            "At least this many minutes pass between two reminders. The one for reaching the "
            "threshold is never delayed."
        ),
    ] = 10
    hard_block: Annotated[
        bool,
        about(
            "If true, a plain Codex session that is past the threshold is told to pause on every "
            "message, until you ask for a handoff."
        ),
    ] = False
    hard_block_cooldown_minutes: Annotated[
        _Minutes,
        about(
            "While `hardBlock` pauses a session, at least this many minutes pass between two "
            "desktop notifications."
        ),
    ] = 30
    notify: Annotated[
        bool,
        about(
            "If true, you get a desktop notification when a plain Codex session reaches the "
            "threshold. `notify.desktop` must be true as well."
        ),
    ] = True
    notify_session_label: Annotated[
        bool,
        about(
            "If true, the title of the threshold's desktop notification has the session's name "
            "and short id."
        ),
    ] = True
    notify_session_label_chars: Annotated[
        Positive, about("The session's name in a notification is cut to this many characters.")
    ] = 10
    handoff_reopen_ratio: Annotated[
        float,
        msgspec.Meta(ge=1, le=100),
        about(
            "This says how far a session must grow after a handoff before the next reminder or "
            "handoff is due. With 1.2, it must grow by 20% of the threshold, and with 1.5 by 50%."
        ),
    ] = 1.2
    # Even a place inside the workspace needs trust: the agent could rewrite its goal there.
    handoff_root: Annotated[
        Word, about("A copy of every handoff is archived in this folder.", guard="always")
    ] = "~/.codex-handoffs"
    project_handoff_path: Annotated[
        Word,
        about(
            "The handoff document is written to this `.md` file. A relative path starts from the "
            "workspace.",
            guard="outside",
            loosened_if="changed",
        ),
    ] = "docs/CODEX_HANDOFF.md"
    max_history: Annotated[
        Positive,
        about(
            "The document lists this many handoffs in its history, and the archive keeps this "
            "many copies of transcripts for each workspace.",
            loosened_if="lowered",
        ),
    ] = 5

    def window(self, reported: int | None) -> int | None:
        return reported or self.context_window_tokens or None

    def threshold(self, window: int | None) -> int:
        known = self.window(window)
        return max(1, round(known * self.threshold_ratio)) if known else self.threshold_tokens

    def regrowth(self, window: int | None) -> int:
        """Return the tokens by which a session must grow before its handoff is stale."""
        return round((self.handoff_reopen_ratio - 1) * self.threshold(window))
