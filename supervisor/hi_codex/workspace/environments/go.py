"""Go. Its caches go by content, so the checks share them. Only the agent cannot write them."""

import re

from hi_codex.workspace.environments.folders import read_text
from hi_codex.workspace.environments.names import OWN_CACHE
from hi_codex.workspace.environments.notes import Notes
from hi_codex.workspace.environments.survey import Survey

# A folder follows `=>` or `use`, or stands alone on a line of a `use ( )` block.
_FOLDER = re.compile(r'(?m)(?:=>|^\s*use\b|^)[ \t(]*(?:"([./][^"]*)"|(\.[^\s)]*|/[^/\s][^\s)]*))')


def plan(survey: Survey, notes: Notes) -> None:
    if not (modules := survey.named("go.mod")):
        return
    notes.agent_variables["GOCACHE"] = str(survey.root / OWN_CACHE / "go")
    ignored = [path for path in survey.ignored if path.rpartition("/")[2] == "go.work"]
    notes.files += ignored
    for top, paths in ((survey.root, modules + survey.named("go.work")), (survey.project, ignored)):
        for path in paths:
            for quoted, plain in _FOLDER.findall(re.sub("//.*", "", read_text(top / path))):
                survey.require_portable(path, quoted or plain)
