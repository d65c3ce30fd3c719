"""Every setting, with its default. The example file and the JSON Schema are generated from this."""

from typing import Annotated, Literal

import msgspec

from hi_codex.config.handoff import Handoff
from hi_codex.config.keys import (
    Count,
    Duration,
    Natural,
    Percent,
    Positive,
    Section,
    Url,
    Word,
    about,
)
from hi_codex.config.remote import Server, Slack


class Retry(Section, frozen=True):
    retries: Annotated[
        Natural, about("Retries in a row, with no progress between them.", loosened_if="raised")
    ] = 5
    factor: Annotated[
        float, msgspec.Meta(ge=1, le=100), about("Growth of each backoff.", loosened_if="lowered")
    ] = 2
    min_timeout_ms: Annotated[Natural, about("The first backoff.", loosened_if="lowered")] = 5_000
    max_timeout_ms: Annotated[Natural, about("The longest backoff.", loosened_if="lowered")] = (
        120_000
    )
    patience: Annotated[
        Duration | None,
        about("How long to go on retrying once the retries are spent.", loosened_if="raised"),
    ] = None


class Budget(Section, frozen=True):
    max_turns: Annotated[
        Positive | None, about("Turns in one run; 20 if there is a check.", loosened_if="raised")
    ] = None
    max_time: Annotated[
        Duration | None, about("Time that one run may work or wait.", loosened_if="raised or unset")
    ] = None
    max_tokens: Annotated[
        Count | None, about("Input and output tokens in one run.", loosened_if="raised or unset")
    ] = None
    max_wait: Annotated[
        Duration | None,
        about("The longest wait for a usage limit: 24h, or 10m under CI.", loosened_if="raised"),
    ] = None


class CodexHistory(Section, frozen=True):
    events: Annotated[
        Natural, about("Events that --session imports.", env="CODEX_AGENT_HISTORY_EVENTS")
    ] = 200
    turns: Annotated[
        Natural, about("Turns that --session imports.", env="CODEX_AGENT_HISTORY_TURNS")
    ] = 10


class Notify(Section, frozen=True):
    desktop: Annotated[bool, about("Show desktop notices.", env="CODEX_NOTIFY_DESKTOP")] = True
    slack_webhook_url: Annotated[
        Url | None,
        about("A Slack webhook.", env="CODEX_SLACK_WEBHOOK_URL", guard="always", secret=True),
    ] = None
    webhook_url: Annotated[
        Url | None,
        about("Gets every notification.", env="CODEX_WEBHOOK_URL", guard="always", secret=True),
    ] = None
    webhook_secret: Annotated[
        Word | None, about("Signs the webhook's requests.", env="CODEX_WEBHOOK_SECRET", secret=True)
    ] = None
    tree_hole: Annotated[bool, about("Post summaries to Tree Hole.", guard="always")] = False
    apprise: Annotated[
        tuple[Word, ...], about("Apprise URLs; needs that extra.", guard="always", secret=True)
    ] = ()
    plugins: Annotated[
        tuple[Word, ...], about("Installed third-party channels to use, by name.", guard="always")
    ] = ()


class Summary(Section, frozen=True):
    mode: Annotated[
        Literal["model", "facts", "off"], about("Facts with a narrative, facts alone, or nothing.")
    ] = "model"
    model: Annotated[
        Word | None,
        about("The narrative's model; else the run's.", env="CODEX_SUMMARY_MODEL", guard="always"),
    ] = None
    timeout_ms: Annotated[
        Positive, about("Time allowed for the side call.", loosened_if="raised")
    ] = 120_000


class WorktreeSettings(Section, frozen=True):
    enabled: Annotated[
        bool, about("Give each new run a git worktree and a branch.", loosened_if="lowered")
    ] = False
    setup: Annotated[
        Word | None, about("A command to run first in a new worktree.", guard="always")
    ] = None


class Config(Section, frozen=True):
    codex_bin: Annotated[
        Word,
        about("Codex: on PATH, else the `codex` extra's.", env="CODEX_BIN", guard="always"),
    ] = "codex"
    codex_args: Annotated[
        tuple[Word, ...], about("Flags for `codex exec`.", guard="always", loosened_if="shortened")
    ] = ()
    workspace_root: Annotated[
        Word, about("Where Codex works.", guard="outside", loosened_if="changed")
    ] = "."
    miruns_dir: Annotated[
        Word,
        about(
            "Where runs are recorded, from the workspace.", guard="outside", loosened_if="changed"
        ),
    ] = "./miruns"
    silence_timeout_ms: Annotated[
        Positive, about("Silence before a notice.", loosened_if="raised")
    ] = 90_000
    stall_timeout_ms: Annotated[
        Positive, about("Silence before Codex is restarted.", loosened_if="raised")
    ] = 900_000
    until: Annotated[
        tuple[Word, ...] | Word,
        about("Commands that must pass for a run to end.", guard="always", loosened_if="shortened"),
    ] = ()
    until_timeout_ms: Annotated[
        Positive, about("Time allowed for each check.", loosened_if="raised")
    ] = 1_800_000
    on_question: Annotated[
        Literal["stop", "assume"],
        about("Stop for a question, or have the agent choose and go on.", loosened_if="changed"),
    ] = "stop"
    keep_awake: Annotated[bool, about("Keep the machine from sleeping while a run works.")] = True
    checkpoints: Annotated[
        bool, about("Keep copies of the files, for diff and undo.", loosened_if="lowered")
    ] = True
    protect: Annotated[
        tuple[Word, ...],
        about("Globs of files that are put back before each check.", loosened_if="shortened"),
    ] = ()
    check_first: Annotated[
        bool, about("Run the checks before the work too.", loosened_if="lowered")
    ] = False
    review: Annotated[
        bool, about("Have a fresh Codex review the diff at the end.", loosened_if="lowered")
    ] = False
    reserve: Annotated[
        Percent | None,
        about("The share of each usage window that a run leaves unused.", loosened_if="lowered"),
    ] = None
    fallback_models: Annotated[
        tuple[Word, ...], about("Models to go on with when one is at capacity.", guard="always")
    ] = ()
    worktree: WorktreeSettings = WorktreeSettings()
    retry: Retry = Retry()
    budget: Budget = Budget()
    codex_history: CodexHistory = CodexHistory()
    notify: Notify = Notify()
    summary: Summary = Summary()
    handoff: Handoff = Handoff()
    server: Server = Server()
    slack: Slack = Slack()
