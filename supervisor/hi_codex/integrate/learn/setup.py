"""What `summarize --enable` installs for a host."""

import shlex
from importlib.resources import files

from hi_codex.edits.changes import OwnFile
from hi_codex.errors import HiCodexError
from hi_codex.integrate.codex_hook import codex_hooks
from hi_codex.integrate.features import FEATURES, Feature, for_another_host
from hi_codex.integrate.installer import Change
from hi_codex.memory.hosts import CODEX, LessonHost
from hi_codex.process.python import installed_command

_FEATURE = FEATURES["summarize"]


def feature_of(host: LessonHost) -> Feature:
    """Return the host's own `summarize` feature. Only Codex's has a hook."""
    return _FEATURE if host is CODEX else for_another_host(f"summarize-{host.name}")


def changes_for(host: LessonHost) -> list[Change]:
    if not host.home.is_dir():
        raise HiCodexError(
            f"{host.name} has no home folder at {host.home}. Run it once, or name another agent "
            "with --host."
        )
    steps = "hook.md" if host is CODEX else "transcript.md" if host.has_transcripts else "notes.md"
    command = installed_command("summarize", "--host", host.name)
    text = _template("SKILL.md").replace("@STEPS@", _template(steps).strip())
    text = text.replace("@COMMAND@", shlex.join(command))
    skill = OwnFile(str(host.skills / "summarize" / "SKILL.md"), "the summarize skill", text)
    return [skill, *(codex_hooks(_FEATURE) if host is CODEX else [])]


def _template(name: str) -> str:
    return files(__package__).joinpath("skill", name).read_text(encoding="utf-8")
