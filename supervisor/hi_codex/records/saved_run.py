"""What a resume needs: `plan.json`. It is exact, so it is kept where the agent cannot write."""

import contextlib
from collections.abc import Mapping
from typing import Any

import msgspec

from hi_codex.codex.events import CommandRequest, FileChange, Question, TokenMeter
from hi_codex.codex.flags import Flag
from hi_codex.codex.sizes import MAX_MESSAGE_CHARACTERS
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.records.approvals import Decision
from hi_codex.records.evidence import Evidence
from hi_codex.records.pull_request import Publication
from hi_codex.records.run_record import Doubt, Ending, RunRecord
from hi_codex.text import printable
from hi_codex.workspace.checkpoints.store import Checkpoint
from hi_codex.workspace.worktrees import Span, Worktree

# These say where programs and libraries are found, and hold no secret.
_KEPT_VARIABLES = (
    *("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "JAVA_HOME", "GOPATH"),
    *("GOROOT", "CARGO_HOME", "RUSTUP_HOME", "GEM_HOME", "GEM_PATH", "LD_LIBRARY_PATH"),
    *("PKG_CONFIG_PATH", "CODEX_BIN", "LANG", "LC_ALL", "TZ", "SHELL"),
)


class Turn(msgspec.Struct, rename="camel"):
    message: str
    delivered: bool = False  # it is in the session, so a nudge is enough to carry on
    superseded: bool = False  # a newer message takes its place
    unanswered: bool = False  # it was sent, and the model has not responded to it
    assuming: bool = False  # it tells the agent to answer its own question
    notes: list[str] = []  # the user's additions to it, which have not been sent
    answered: dict[str, list[Question]] = {}  # the questions that each waiting message answers
    answers: str = ""  # the question that its message answers, with the options
    addition: str = ""  # the notes on their way, which `message` then ends with
    evidence: Evidence = msgspec.field(default_factory=Evidence)

    @property
    def unsent(self) -> str:
        return "" if self.delivered else self.addition or self.message

    @property
    def all_unsent(self) -> list[str]:
        return [*filter(None, [self.unsent]), *self.notes]


class Subagent(msgspec.Struct, rename="camel"):
    offset: int = 0
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)
    began: bool = False  # its first turn has begun
    model: str | None = None


class Session(msgspec.Struct, rename="camel"):
    id: str
    established: bool = False  # it holds a message; until then it cannot be resumed
    offset: int = 0  # how far its rollout has been read and its tokens counted
    file_start: int = 0  # the offset at which its present file begins
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)
    worked: bool = False
    first_context: int = 0  # in tokens, at its first response
    unseen_bytes: int = 0  # of tool output that no count of tokens includes yet
    handed_off_at: int | None = None  # the context's size at the last handoff since a compaction
    unrelayable: bool = False
    briefed: bool = False  # it has been told that nobody is watching
    subagents: dict[str, Subagent] = {}


class SavedRun(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    record: RunRecord  # the original of run.json, saved in one write with the rest
    goal: str = ""
    origin: str  # where it was started, which `-C` makes differ from the workspace
    directory: str  # where the settings are looked up
    workspace: str  # where Codex works: the project, or the run's worktree
    project: str | None = None  # if it is not the workspace
    worktree: Worktree | None = None
    publication: Publication | None = None  # if `--pr` was given
    is_set_up: bool = False  # `worktree.setup` has run
    manifests_changed: bool = False  # since then, so it runs again before the next check
    span: Span | None = None  # of the branch's work, when its files were last counted
    after_undo: Checkpoint | None = None  # the files after the latest undo or redo
    slot: int | None = None
    handoff_path: str = ""
    environment: dict[str, str] = {}  # where programs are found, for a resume by the server
    key_names: list[str] = []  # of the variables that held a key at the start
    folder: str  # of the record
    codex_home: str
    config_file: str | None = None
    options: dict[str, Any] = {}  # settings given as flags, by dotted key
    flags: list[Flag] = []
    sandbox_unchosen: bool = False  # so Codex falls back on its read-only one
    request: CommandRequest | None = None  # the exact one that waits for a decision
    approved: CommandRequest | None = None  # one that has yet to run
    began_at: float = 0  # when Codex was first started, as an epoch
    read_only: list[str] = []  # whole paths that no checkpoint covers, so nothing may write them
    checks: list[str] = []
    check_exits: dict[str, int | None] = {}  # the latest exit code of each check
    # These checks are known to be runnable, so a later "command not found" is the agent's doing.
    runnable_checks: set[str] = set()
    session: Session | None = None
    turn: Turn | None = None  # the unfinished one
    queue: list[str] = []
    urgent: int = 0  # how many at the head of the queue were sent to go first
    last_command: str = ""  # its file's name, which a kill may have left in the inbox
    # A turn has completed, and has yet to be checked and judged.
    needs_verdict: bool = msgspec.field(default=False, name="unverified")
    turn_unsaved: bool = False  # it still lacks its checkpoint and its commit
    restore_owed: bool = False  # something has run since the protected files were put back
    edited_after_kill: list[str] = []  # by someone else, before the kill was noticed
    last_turn: Turn | None = None  # the turn to judge, unless it ended with a plain answer
    followups: list[str] = []  # the user's latest requests and answers, masked, for the judges
    followups_dropped: int = 0
    answered: dict[str, str] = {}  # the question, with its options, that a waiting message answers
    has_earlier_work: bool = False  # it took over a session or a handoff, or has landed some work
    checks_were_failing: bool = False  # before the present request, so their passing is news
    is_audited: bool = False  # the latest turn has had its audit, or none could be had
    audit_question: Question | None = None
    audit_doubts: list[Doubt] = []
    to_tell: list[str] = []  # what the session must hear along with its next message
    unresolved: list[str] = []  # files that still have conflict markers
    warned_of_no_windows: bool = False  # the user was told that the reserve cannot be kept
    review_doubts: list[Doubt] = []
    review_rounds: int = 0  # since the user's last message
    reply: str = ""  # the last one, whole
    exact_options: tuple[str, ...] = ()  # of the record's question, which has them masked and cut
    model: str | None = None  # the first turn's, which an edit of Codex's config must not change
    relayed: bool = False  # the session, and each later one, was seeded by a handoff
    endings: int = 0
    # An ending whose notice or summary is not yet sent. After a kill, the next supervisor sends it.
    unannounced: Ending | None = None
    unsummarized: Ending | None = None
    people_await_summary: bool = False  # they hear of that ending together with its summary
    earlier_files: list[FileChange] = []  # changed up to the last completion

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def project_root(self) -> str:
        """Return the checkout that holds the settings and the records."""
        return self.project or self.workspace

    def branch_has_moved(self) -> bool:
        """Look whether the run's branch has changed or been merged since its files were counted."""
        from hi_codex.workspace.merged import is_merged

        tree, span, shown = self.worktree, self.span, self.record.worktree
        with contextlib.suppress(HiCodexError):
            if tree and span and shown and tree.exists:
                has_moved = tree.tip() not in (None, span.tip)
                return has_moved or (shown.status == "open" and is_merged(tree, span))
        return False

    def missing_keys(self, environment: Mapping[str, str]) -> list[str]:
        """List the variables that held a key when the run began, and that `environment` lacks."""
        return [name for name in self.key_names if not environment.get(name)]

    @property
    def places(self) -> set[str]:
        """Return the folders in which the run is listed."""
        return {self.workspace, self.project_root, self.origin}

    @property
    def has_network_approval(self) -> bool:
        return any(one.decision is Decision.NETWORK for one in self.record.approvals)

    @property
    def commit_error(self) -> str:
        return self.record.worktree.commit_error if self.record.worktree else ""

    @property
    def is_uncommitted(self) -> bool:
        """Return whether something has kept the latest work from the run's branch."""
        return bool(self.unresolved or self.commit_error)

    @property
    def has_work(self) -> bool:
        """Return whether a turn is waiting, unfinished, unsaved or without its verdict."""
        return bool(self.turn or self.queue or self.needs_verdict or self.turn_unsaved)

    @property
    def question_options(self) -> tuple[str, ...]:
        """Return the open question's options, unmasked unless an older release stored it."""
        shown = self.record.question.options if self.record.question else ()
        return self.exact_options if len(self.exact_options) == len(shown) else shown

    @property
    def waiting(self) -> list[str]:
        """List the messages that Codex has yet to get, in the order of sending."""
        return [*(self.turn.notes if self.turn else ()), *self.queue]


def kept_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: printable(environment[name]) for name in _KEPT_VARIABLES if name in environment}


def with_kept(environment: Mapping[str, str], kept: Mapping[str, str]) -> dict[str, str]:
    """Put a run's `kept_variables` in place of the environment's own, if it stored any."""
    others = {k: v for k, v in environment.items() if not (kept and k in _KEPT_VARIABLES)}
    return {**others, **kept}


def check_message(text: str) -> str:
    if not text.strip():
        raise HiCodexError('The message is empty. Say what to do: hi-codex "make the tests pass"')
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise HiCodexError(
            f"The message is longer than the {MAX_MESSAGE_CHARACTERS:,} characters that Codex "
            "takes. Put it in a file in the workspace, and name that file instead."
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise HiCodexError("The message is not UTF-8 text. Convert it and try again.") from None
    return text
