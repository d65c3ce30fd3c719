"""The prompt, which stays at the foot of the terminal while a run's events scroll above it."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy

from hi_codex.channels import masker
from hi_codex.cli.terminal.conversation import COMMANDS, Conversation
from hi_codex.cli.terminal.describe import status_bar
from hi_codex.cli.terminal.printer import Printer, QueuedTerminal
from hi_codex.files import open_for_append
from hi_codex.jobs.commands import Stop
from hi_codex.paths import state_dir


class _History(FileHistory):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__(path := state_dir() / "prompt-history")
        open_for_append(path).close()  # creates it for its owner alone
        self._mask = mask

    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):
            super().store_string(self._mask(string))


class _Completer(Completer):
    """Commands as they are typed, and the workspace's paths on Tab."""

    def __init__(self, workspace: str) -> None:
        self._paths = PathCompleter(get_paths=lambda: [workspace], expanduser=True)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        for usage, does in COMMANDS.items():
            if typed and (name := usage.split()[0]).startswith(typed):
                yield Completion(name, -len(typed), display_meta=does)
        if event.completion_requested and typed != "/":
            word = document.get_word_before_cursor(WORD=True)
            yield from self._paths.get_completions(Document(word), event)


async def converse(conversation: Conversation, *, attached: bool = False) -> None:
    """Run the prompt. Ctrl-C interrupts the turn, or leaves a run that is `attached`."""
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    session: PromptSession[str] = PromptSession(
        "› ",
        history=_History(masker(conversation.settings)),
        completer=_Completer(str(conversation.workspace)),
        key_bindings=keys,
        bottom_toolbar=lambda: status_bar(conversation.record()),
        refresh_interval=1,
        # Room for the menu is kept only while this holds, or after a Tab.
        complete_while_typing=Condition(lambda: get_app().current_buffer.text.startswith("/")),
    )
    read = partial(_read, session, conversation, attached)
    await conversation.drive(read, confirm=_confirm)


@contextlib.contextmanager
def printing_above_prompt(printer: Printer) -> Iterator[None]:
    """Keep what any thread prints clear of the prompt. Only `printer` touches the terminal."""
    with (
        contextlib.redirect_stdout(QueuedTerminal(sys.stdout, printer)),
        StdoutProxy(sleep_between_writes=0.05, raw=True) as above,
        contextlib.redirect_stdout(above),
        contextlib.redirect_stderr(above),
    ):
        yield


async def _confirm(question: str) -> bool:
    try:
        answer = await PromptSession[str](f"{question} [y/N] ").prompt_async(handle_sigint=False)
    except (EOFError, OSError, KeyboardInterrupt):
        return False
    return answer.strip().lower() in ("y", "yes")


async def _read(
    session: PromptSession[str], conversation: Conversation, attached: bool
) -> str | None:
    while True:
        try:
            return await session.prompt_async(handle_sigint=False)
        except (EOFError, OSError):  # Ctrl-D, or the terminal is gone
            return None
        except KeyboardInterrupt:
            if conversation.jobs:
                for job in conversation.jobs:
                    job.cancel()
            elif attached:
                return None
            elif conversation.record().ended:
                conversation.say("Nothing is running. /quit or Ctrl-D leaves.")
            else:
                await conversation.submit(Stop("Interrupted with Ctrl-C."))
