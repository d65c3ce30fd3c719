"""`hi-codex setup`: auto-summary, the handoff and `summarize` for plain `codex`, in one step."""

from typing import Annotated

import typer

from hi_codex.cli.options import Yes, option, read_settings
from hi_codex.cli.output import say, warn
from hi_codex.cli.settings import installing
from hi_codex.cli.settings.auto_summary import (
    OPEN_NEW_SHELL,
    ShellNames,
    choose_shells,
    install_for,
)
from hi_codex.cli.settings.installing import Install
from hi_codex.errors import HiCodexError
from hi_codex.handoff.codex_host import Codex
from hi_codex.integrate.auto_summary.shells import SHELLS, shell_name
from hi_codex.integrate.diagnosis import diagnose
from hi_codex.integrate.features import FEATURES
from hi_codex.integrate.handoff import setup as handoff_setup
from hi_codex.integrate.hook import silencing_variable
from hi_codex.integrate.installer import installed_features
from hi_codex.integrate.learn import setup as learn_setup
from hi_codex.memory.hosts import CODEX

_COMMANDS = installing.Commands(enable="hi-codex setup", disable="hi-codex setup --remove")
_SUMMARIZE = 'When you send "summarize" or "总结", you get a report on the session and its lessons.'


def setup(
    words: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    yes: Yes = False,
    show: Annotated[bool, option("--show", about="Say what is installed.")] = False,
    remove: Annotated[
        bool, option("--remove", about="Remove what was installed, and restore your files.")
    ] = False,
    shell: ShellNames = None,
) -> None:
    """Add summaries, handoffs and `summarize` to plain `codex`."""
    if words:
        raise HiCodexError('setup takes only options. For a goal, use hi-codex run "setup …"')
    if show + remove + bool(shell) > 1:
        raise HiCodexError("Give only one of --show, --remove and --shell.")
    if show:
        _show()
    elif not remove:
        _install(list(map(shell_name, shell or [])), yes)
    elif features := installed_features():
        installing.disable_together(features, _COMMANDS, yes=yes)
    else:
        say("Nothing is installed, so nothing was changed.")


def _install(shell_names: list[str], yes: bool) -> None:
    if unknown := next((name for name in shell_names if name not in SHELLS), None):
        raise HiCodexError(f'There is no wrapper for "{unknown}". Use one of {", ".join(SHELLS)}.')
    names = shell_names or choose_shells(ask=False)
    shells = [SHELLS[name] for name in names if name in SHELLS]
    if not shells:
        warn(
            "there is no `codex` function for your shell, so summaries rest on the hooks alone. "
            f"--shell takes {', '.join(SHELLS)}."
        )
    settings, host = read_settings(None, None), Codex()
    handoff_effects = handoff_setup.effects_of(host, host.archive(settings.workspace, settings))
    installs = [
        install_for(shells, settings),
        Install(FEATURES[host.feature], handoff_setup.changes_for(host), handoff_effects),
        Install(learn_setup.feature_of(CODEX), learn_setup.changes_for(CODEX), [_SUMMARIZE]),
    ]
    if installing.enable_together(installs, _COMMANDS, yes=yes) and shells:
        say(OPEN_NEW_SHELL)
    installing.warn_unless_on_path()


def _show() -> None:
    for well, text in diagnose():
        say(f"{'ok' if well else 'warn':5} {text}")
    if variable := silencing_variable():
        say(f"The hooks are idle here, as ${variable} is set.")
