"""Where Codex looks for standing instructions and skills, and how much of them it loads."""

from pathlib import Path

INSTRUCTIONS_FILE = "AGENTS.md"
SKILLS_FOLDER = "~/.agents/skills"
PROJECT_INSTRUCTIONS_BYTES = 32 * 1024  # the default of `project_doc_max_bytes`


def override_of(instructions: Path) -> Path | None:
    """Return the file that Codex loads in place of this AGENTS.md, if there is one."""
    override = instructions.with_name("AGENTS.override.md")
    return override if override.is_file() else None
