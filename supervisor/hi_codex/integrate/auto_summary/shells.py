"""The table of shells, and which of them the user has."""

import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL

import platformdirs
import shellingham

from hi_codex.process.agent_folders import own_environment, own_program


@dataclass(frozen=True)
class Shell:
    name: str
    rc_files: Callable[[], list[Path]]  # the first that exists is edited, else the first is made
    wrapper: str  # its file in wrappers/
    loader: str  # sources the wrapper at {0}, if it is still there
    quote: Callable[[str], str]

    def rc_file(self) -> Path:
        files = self.rc_files()
        return next(filter(Path.exists, files), files[0])


def _bash_files() -> list[Path]:
    files = [Path.home() / ".bashrc", Path.home() / ".bash_profile"]
    return files[::-1] if sys.platform == "darwin" else files  # whose terminals run login shells


def _zsh_files() -> list[Path]:
    """Ask zsh itself, because .zshenv often sets ZDOTDIR without exporting it."""
    folder = os.environ.get("ZDOTDIR")
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        asked = [own_program("zsh") or "/bin/zsh", "-c", 'printf "\\0%s\\0" "${ZDOTDIR-}"']
        answer = subprocess.check_output(
            asked, stdin=DEVNULL, stderr=DEVNULL, timeout=10, env=own_environment()
        )
        if b"\0" in answer:
            folder = os.fsdecode(answer.split(b"\0")[-2])
    return [Path(folder or Path.home()).absolute() / ".zshrc"]


def _profile(windows_folder: str) -> list[Path]:
    if sys.platform == "win32":
        folder = platformdirs.user_documents_path() / windows_folder
    else:
        folder = _config_home() / "powershell"
    return [folder / "Microsoft.PowerShell_profile.ps1"]


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _powershell_quote(text: str) -> str:
    return "'" + "".join(letter * 2 if letter in "'‘’‚‛" else letter for letter in text) + "'"


_SH = ("codex.sh", "if [ -r {0} ]; then . {0}; fi", shlex.quote)
_FISH = ("codex.fish", "if test -r {0}; source {0}; end", _fish_quote)
_POWERSHELL = ("codex.ps1", "if (Test-Path -LiteralPath {0}) {{ . {0} }}", _powershell_quote)

SHELLS = {
    shell.name: shell
    for shell in [
        Shell("bash", _bash_files, *_SH),
        Shell("zsh", _zsh_files, *_SH),
        Shell("fish", lambda: [_config_home() / "fish" / "config.fish"], *_FISH),
        Shell("pwsh", lambda: _profile("PowerShell"), *_POWERSHELL),
        Shell("powershell", lambda: _profile("WindowsPowerShell"), *_POWERSHELL),
    ]
}


def shell_name(program: str) -> str:
    """Name the shell of a program such as `/bin/bash-5.2`, `-zsh` or `pwsh.exe`."""
    return Path(program).stem.lstrip("-").partition("-")[0].lower()


@contextlib.contextmanager
def _own_path() -> Iterator[None]:
    """Use a PATH without the agent's folders, as shellingham may run `ps` by name."""
    users = os.environ.get("PATH", os.defpath)
    os.environ["PATH"] = own_environment()["PATH"]
    try:
        yield
    finally:
        os.environ["PATH"] = users


def detect_shells() -> dict[str, str]:
    """Return the shell's name according to each source that knows one."""
    programs = {"$SHELL": os.environ.get("SHELL", "")}
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):
            programs["the login shell"] = pwd.getpwuid(os.getuid()).pw_shell
    with contextlib.suppress(shellingham.ShellDetectionFailure), _own_path():
        programs["the parent process"] = shellingham.detect_shell()[0]
    return {source: shell_name(program) for source, program in programs.items() if program}
