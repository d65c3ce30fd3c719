"""Every setting, with its default and its description.

After a change, run `python -m docs.generate` to update the manual, the example and the JSON Schema.
"""

from typing import Annotated, Literal

import msgspec

from hi_codex.config.handoff import Handoff
from hi_codex.config.keys import (
    Count,
    Dollars,
    Duration,
    Natural,
    Percent,
    Positive,
    Price,
    Section,
    Url,
    Word,
    about,
)
from hi_codex.config.remote import Server, Slack


class Retry(Section, frozen=True):
    """These settings say how hi-codex retries a temporary fault, such as a lost connection."""

    retries: Annotated[
        Natural | None,
        about(
            "A run fails after this many retries in a row. The count starts again whenever Codex "
            "finishes a command, a patch or a tool call. If neither this nor `retry.patience` is "
            "set, an outage is waited out for `budget.maxTime`, or else for 12 hours. Other "
            "faults, and all faults when the variable `CI` is set, get five retries.",
            loosened_if="raised",
        ),
    ] = None
    factor: Annotated[
        float,
        msgspec.Meta(ge=1, le=100),
        about(
            "Each wait between retries is this many times as long as the one before.",
            loosened_if="lowered",
        ),
    ] = 2
    min_timeout_ms: Annotated[
        Natural, about("hi-codex waits this long before the first retry.", loosened_if="lowered")
    ] = 5_000
    max_timeout_ms: Annotated[
        Natural,
        about("The wait between retries stops growing at this length.", loosened_if="lowered"),
    ] = 120_000
    patience: Annotated[
        Duration | None,
        about(
            "Once the retries are used up, hi-codex keeps trying for this long, with the longest "
            "wait between tries.",
            loosened_if="raised",
        ),
    ] = None


class Budget(Section, frozen=True):
    """These settings limit what one run may spend, across all its resumes."""

    max_turns: Annotated[
        Positive | None,
        about(
            "A run may take this many turns. If it is not set, a run with a check may take 20, "
            "and a run without one has no limit.",
            loosened_if="raised",
        ),
    ] = None
    max_time: Annotated[
        Duration | None,
        about("A run may spend this long working or waiting.", loosened_if="raised or unset"),
    ] = None
    max_tokens: Annotated[
        Count | None,
        about(
            "A run may use this many tokens. Input, cached input and output all count.",
            loosened_if="raised or unset",
        ),
    ] = None
    max_cost: Annotated[
        Dollars | None,
        about("A run may cost this many dollars, at API prices.", loosened_if="raised or unset"),
    ] = None
    max_wait: Annotated[
        Duration | None,
        about(
            "A run waits at most this long for a usage limit to reset. If it is not set, the "
            "limit is 24 hours, or 10 minutes when the variable `CI` is set.",
            loosened_if="raised",
        ),
    ] = None


class CodexHistory(Section, frozen=True):
    """When `--session` takes over a Codex session, its history is copied into the run's log."""

    events: Annotated[
        Natural,
        about(
            "At most this many of the session's latest events are copied.",
            env="CODEX_AGENT_HISTORY_EVENTS",
        ),
    ] = 200
    turns: Annotated[
        Natural,
        about(
            "The events are taken from this many of the session's latest turns.",
            env="CODEX_AGENT_HISTORY_TURNS",
        ),
    ] = 10


class Notify(Section, frozen=True):
    """These settings choose where notifications are sent."""

    desktop: Annotated[
        bool,
        about("If true, hi-codex shows notifications on your desktop.", env="CODEX_NOTIFY_DESKTOP"),
    ] = True
    slack_webhook_url: Annotated[
        Url | None,
        about(
            "hi-codex posts notifications to the Slack incoming webhook at this URL.",
            env="CODEX_SLACK_WEBHOOK_URL",
            guard="always",
            secret=True,
        ),
    ] = None
    webhook_url: Annotated[
        Url | None,
        about(
            "hi-codex posts every notification to this URL as JSON.",
            env="CODEX_WEBHOOK_URL",
            guard="always",
            secret=True,
        ),
    ] = None
    webhook_secret: Annotated[
        Word | None,
        about(
            "hi-codex signs each request to `notify.webhookUrl` with this secret.",
            env="CODEX_WEBHOOK_SECRET",
            secret=True,
        ),
    ] = None
    tree_hole: Annotated[
        bool, about("If true, hi-codex posts summaries to Tree Hole.", guard="always")
    ] = False
    apprise: Annotated[
        tuple[Word, ...],
        about(
            "hi-codex sends notifications to each of these Apprise URLs. It must be installed "
            "with its `apprise` extra for that.",
            guard="always",
            secret=True,
        ),
    ] = ()
    plugins: Annotated[
        tuple[Word, ...],
        about(
            "hi-codex sends notifications through the installed plugins that are named here.",
            guard="always",
        ),
    ] = ()


class Summary(Section, frozen=True):
    """These settings control the summaries of what Codex did."""

    mode: Annotated[
        Literal["model", "facts", "off"],
        about(
            "With `model`, a summary has the facts and a narrative that the model writes. With "
            "`facts`, the model is never asked, not even for the audit. `off` also turns "
            "automatic summaries off.",
            loosened_if="changed",
        ),
    ] = "model"
    model: Annotated[
        Word | None,
        about(
            "This model writes the narrative and does the audit. If it is not set, the session's "
            "own model does.",
            env="CODEX_SUMMARY_MODEL",
            guard="always",
        ),
    ] = None
    timeout_ms: Annotated[
        Positive,
        about(
            "hi-codex waits this long for the model's narrative, and for an audit.",
            loosened_if="changed",
        ),
    ] = 120_000


class WorktreeSettings(Section, frozen=True):
    """A worktree is a separate checkout, in which a run leaves your own files alone."""

    enabled: Annotated[
        bool,
        about(
            "If true, each new run gets a git worktree and a branch, as with `--worktree`.",
            loosened_if="lowered",
        ),
    ] = False
    setup: Annotated[
        Word | None,
        about(
            "This shell command runs in each new worktree before Codex starts, and again before "
            "a check if a manifest or a lock file has changed. An example is `npm ci`.",
            guard="always",
        ),
    ] = None


class PullRequestSettings(Section, frozen=True):
    """These settings say how far a run with `--pr` follows its pull request."""

    quiet_time: Annotated[
        Duration,
        about(
            "While no job of CI is running, a run waits this long for a first check or a review "
            "before it ends."
        ),
    ] = "10m"
    max_rounds: Annotated[
        Positive,
        about(
            "Codex is given failed jobs and review comments this many times in a row.",
            loosened_if="raised",
        ),
    ] = 5


class Config(Section, frozen=True):
    """These settings stand at the top level of the file."""

    codex_bin: Annotated[
        Word,
        about(
            "This is the name or the path of the Codex program. If `codex` is not on your `PATH`, "
            "hi-codex uses the copy that its `codex` extra installs.",
            env="CODEX_BIN",
            guard="always",
        ),
    ] = "codex"
    codex_args: Annotated[
        tuple[Word, ...],
        about(
            "These flags are passed to `codex exec` in every run.",
            guard="always",
            loosened_if="shortened",
        ),
    ] = ()
    workspace_root: Annotated[
        Word,
        about(
            "Codex works in this folder. A relative path starts from the current directory.",
            guard="outside",
            loosened_if="changed",
        ),
    ] = "."
    miruns_dir: Annotated[
        Word,
        about(
            "The records of runs are kept in this folder. A relative path starts from the "
            "workspace.",
            guard="outside",
            loosened_if="changed",
        ),
    ] = "./miruns"
    silence_timeout_ms: Annotated[
        Positive,
        about(
            "When Codex has made no progress for this long, the run is shown as waiting.",
            loosened_if="raised",
        ),
    ] = 90_000
    stall_timeout_ms: Annotated[
        Positive,
        about(
            "When Codex has made no progress for this long, hi-codex restarts it in the same "
            "session.",
            loosened_if="raised",
        ),
    ] = 900_000
    until: Annotated[
        tuple[Word, ...] | Word,
        about(
            "These shell commands are the run's checks. Codex keeps working until all of them "
            "pass. Give one command or a list.",
            guard="always",
            loosened_if="shortened",
        ),
    ] = ()
    until_timeout_ms: Annotated[
        Positive,
        about(
            "A check fails if it takes longer than this. The same limit applies to "
            "`worktree.setup` and to a review.",
            loosened_if="raised",
        ),
    ] = 1_800_000
    on_question: Annotated[
        Literal["stop", "assume"],
        about(
            "With `stop`, a run stops when the agent asks a question. With `assume`, the agent is "
            "told to choose an answer itself and go on.",
            loosened_if="changed",
        ),
    ] = "stop"
    keep_awake: Annotated[
        bool, about("If true, the machine does not go to sleep while a run works.")
    ] = True
    checkpoints: Annotated[
        bool,
        about(
            "If true, hi-codex keeps copies of the workspace before and after each turn. `diff`, "
            "`undo`, `protect` and `review` need them.",
            loosened_if="lowered",
        ),
    ] = True
    protect: Annotated[
        tuple[Word, ...],
        about(
            "Files that match these glob patterns are restored before each check, so the agent "
            "cannot pass by changing them.",
            loosened_if="shortened",
        ),
    ] = ()
    check_first: Annotated[
        bool,
        about(
            "If true, the checks also run before the work. That finds a check that cannot run "
            "before any tokens are spent, and shows whether they passed already.",
            loosened_if="lowered",
        ),
    ] = True
    confine_checks: Annotated[
        bool,
        about(
            "If true, the checks and `worktree.setup` run in a sandbox like the agent's. If "
            "false, they run the agent's code with all of your rights.",
            guard="always",
            loosened_if="lowered",
        ),
    ] = True
    audit: Annotated[
        bool,
        about(
            "If true, a call to the model compares the work with the goal before a run ends as "
            "done, and sends Codex back for what is left. It needs `summary.mode` to be `model`.",
            loosened_if="lowered",
        ),
    ] = True
    review: Annotated[
        bool,
        about(
            "If true, a fresh Codex session that can read the files reviews the finished work.",
            loosened_if="lowered",
        ),
    ] = False
    reserve: Annotated[
        Percent | None,
        about(
            "A run pauses when less than this share of your account's usage quota is left, so "
            "that you keep some for yourself. Write it as `20%`.",
            loosened_if="lowered",
        ),
    ] = None
    fallback_models: Annotated[
        tuple[Word, ...],
        about(
            "When the model is at capacity or has a usage limit of its own, the run goes on with "
            "these models, in order.",
            guard="always",
        ),
    ] = ()
    prices: Annotated[
        dict[str, Price],
        about(
            "These prices, by model, take the place of OpenAI's published ones. Each has `input`, "
            "`cachedInput` and `output`, in dollars for a million tokens. A project's table "
            "replaces the whole of yours.",
            loosened_if="changed",
        ),
    ] = msgspec.field(default_factory=dict)
    worktree: WorktreeSettings = WorktreeSettings()
    pull_request: PullRequestSettings = PullRequestSettings()
    retry: Retry = Retry()
    budget: Budget = Budget()
    codex_history: CodexHistory = CodexHistory()
    notify: Notify = Notify()
    summary: Summary = Summary()
    handoff: Handoff = Handoff()
    server: Server = Server()
    slack: Slack = Slack()
