"""The agents that can be taught, and the files that each of them loads."""

import os
from dataclasses import dataclass
from pathlib import Path

from hi_codex.codex.instruction_files import INSTRUCTIONS_FILE, SKILLS_FOLDER
from hi_codex.errors import HiCodexError


@dataclass(frozen=True)
class LessonHost:
    name: str
    folder: str
    memory_file: str  # in its home folder it holds the global rules, in a project the project's
    variable: str = ""  # the variable that moves its home folder
    skills_folder: str = ""  # where that is not in its home folder
    has_transcripts: bool = False  # of a kind that hi-codex reads

    @property
    def home(self) -> Path:
        return Path(os.environ.get(self.variable) or self.folder).expanduser().absolute()

    @property
    def rules(self) -> Path:
        return self.home / self.memory_file

    @property
    def skills(self) -> Path:
        return Path(self.skills_folder).expanduser() if self.skills_folder else self.home / "skills"


CODEX = LessonHost("codex", "~/.codex", INSTRUCTIONS_FILE, "CODEX_HOME", SKILLS_FOLDER, True)
CLAUDE = LessonHost("claude", "~/.claude", "CLAUDE.md", "CLAUDE_CONFIG_DIR", has_transcripts=True)
HOSTS = {
    host.name: host
    for host in (
        CODEX,
        CLAUDE,
        LessonHost("codebuddy", "~/.codebuddy", "CODEBUDDY.md"),
        LessonHost("zcode", "~/.zcode", "AGENTS.md"),
        LessonHost("reasonix", "~/.reasonix", "REASONIX.md"),
    )
}


def choose_host(name: str | None) -> LessonHost:
    """Return the host with this name, or by default the first that has a home folder."""
    if name is None:
        return next((host for host in HOSTS.values() if host.home.is_dir()), CODEX)
    if host := HOSTS.get(name.lower().removesuffix("-code")):
        return host
    raise HiCodexError(f'There is no host "{name}". Give --host one of {", ".join(HOSTS)}.')
