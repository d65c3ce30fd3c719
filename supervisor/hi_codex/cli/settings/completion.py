"""`hi-codex completion`: a script for each shell, and the candidates that it asks for."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from hi_codex.cli.app import described
from hi_codex.cli.commands import COMMANDS, LISTED
from hi_codex.cli.output import say
from hi_codex.cli.routing import PLACE_OPTIONS
from hi_codex.codex.flags import SANDBOXES
from hi_codex.config.load import load_settings
from hi_codex.errors import HiCodexError
from hi_codex.status.wording import title_of
from hi_codex.text import one_line

_MOST_IDS = 30
# Each script passes the words up to the cursor, and gets a line for each candidate: its text, a
# tab and a description. If there is none, the shell completes the name of a file.
_SCRIPTS = {
    "bash": """\
_hi_codex() {
    local candidate
    COMPREPLY=()
    while IFS=$'\\t' read -r candidate _; do
        COMPREPLY+=("$candidate")
    done < <(command hi-codex completion --for-words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _hi_codex hi-codex""",
    "zsh": """\
_hi_codex() {
    local -a found
    found=(${(f)"$(command hi-codex completion --for-words -- "${(@Q)words[2,CURRENT]}" 2>&-)"})
    found=("${(@)found/$'\\t'/:}")
    if (( $#found )) && [[ -n $found[1] ]]; then _describe -V hi-codex found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _hi_codex hi-codex""",
    "fish": """\
function __hi_codex_complete
    set -l words (commandline -opc)[2..-1] "$(commandline -ct)"
    set -l found (command hi-codex completion --for-words -- $words 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$words[-1]"
    end
end
complete -c hi-codex -f -k -a '(__hi_codex_complete)'""",
}

Candidates = dict[str, str]  # each with its description


def completion(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="bash|zsh|fish", help="Name the shell that the script is for."),
    ] = None,
    for_words: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Print a script that makes Tab complete commands, options and the ids of runs.

    For bash, add `eval "$(hi-codex completion bash)"` to ~/.bashrc.

    For zsh, add `eval "$(hi-codex completion zsh)"` to ~/.zshrc.

    For fish, add `hi-codex completion fish | source` to ~/.config/fish/config.fish.
    """
    if for_words:
        for text, about in candidates(words or [""]).items():
            say(f"{text}\t{about}")
    elif script := _SCRIPTS.get(" ".join(words or ())):
        say(script)
    else:
        raise HiCodexError("Name bash, zsh or fish. `hi-codex help completion` says what to do.")


def candidates(words: list[str]) -> Candidates:
    """Return the completions of the last word."""
    *before, typed = words
    # Bash splits `--run=1` into three words, and the other shells leave it whole.
    before, kept = [word for word in before if word != "="], ""
    if typed.startswith("--") and "=" in typed:
        name, _, typed = typed.partition("=")
        before, kept = [*before, name], f"{name}="
    typed = typed.removeprefix("=")
    found = {} if "--" in before else _fitting(before, is_option=typed.startswith("-"))
    return {kept + text: about for text, about in found.items() if text.startswith(typed)}


def _fitting(before: list[str], *, is_option: bool) -> Candidates:
    place = dict(itertools.pairwise(before))
    while len(before) > 1 and before[0] in PLACE_OPTIONS:
        before = before[2:]
    if before in ([], ["help"]) and not is_option:
        return {name: about for name, (_, about) in LISTED.items()}
    is_named = bool(before) and before[0] in COMMANDS
    command, rest = described(before[0] if is_named else "run"), before[is_named:]
    if subcommands := getattr(command, "commands", None):
        if not (rest and rest[0] in subcommands):
            return {name: _first_sentence(one.help) for name, one in subcommands.items()}
        command = subcommands[rest.pop(0)]
    options = {
        name: one
        for one in command.params
        if hasattr(one, "is_flag") and not one.hidden
        for name in (*one.opts, *one.secondary_opts)
    }
    if is_option:
        return {name: _first_sentence(one.help) for name, one in options.items()}
    parameter = _parameter_at(command, options, rest)
    directory = Path(place.get("-C") or place.get("--cd") or ".")
    return _values_of(parameter.metavar or "", directory) if parameter else {}


def _parameter_at(command: Any, options: dict[str, Any], before: list[str]) -> Any:
    """Return the option or argument that the next word would be a value of, or None."""
    arguments = [one for one in command.params if not hasattr(one, "is_flag")]
    words = iter(before)
    for word in words:
        if word in options and not options[word].is_flag and next(words, None) is None:
            return options[word]
        if not word.startswith("-"):
            arguments = arguments[1:]
    return next(iter(arguments), None)


def _values_of(metavar: str, directory: Path) -> Candidates:
    """List the values that a metavar allows, such as `RUN`, `BATCH`, `MODE` or `a|b|c`."""
    names = re.findall(r"\w+", metavar)
    words = [*filter(str.islower, names), *(SANDBOXES if "MODE" in names else ())]
    found = dict.fromkeys(words, "")
    with contextlib.suppress(HiCodexError, OSError):
        found.update(_ids(directory, names))
    return found


def _ids(directory: Path, kinds: list[str]) -> Iterator[tuple[str, str]]:
    if "RUN" not in kinds:
        return
    from hi_codex.records.store import run_store

    workspace = load_settings(Path(os.path.expanduser(directory))).workspace  # noqa: PTH111
    for run_id in run_store.workspace_ids(workspace)[:_MOST_IDS]:
        with contextlib.suppress(HiCodexError):
            yield run_id, title_of(run_store.load(run_id).record.goal, 50)
    if "BATCH" in kinds:
        from hi_codex.records.store import batch_store

        yield from ((one, "a batch") for one in batch_store.workspace_ids(workspace)[:_MOST_IDS])


def _first_sentence(text: str | None) -> str:
    return one_line((text or "").partition(". ")[0].removesuffix("."))
