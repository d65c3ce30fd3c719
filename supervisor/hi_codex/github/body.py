"""The body of a pull request, in the repository's template if it has one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hi_codex.recap.markdown import bullets, plain
from hi_codex.workspace.git import Git

_TEMPLATE = re.compile(r"(\.github/|docs/)?pull_request_template(/[^/]+)?(\.md|\.txt)?", re.I)
_HEADINGS = {  # the words by which a template asks for each part; the first that fits holds
    "issues": r"\b(issues?|tickets?)\b",
    "checks": r"\b(test|verif|validat|qa\b)",
    "change": r"\b(summary|descri|what|overview|change|purpose)",
    "doubts": r"\b(notes?|risks?|concerns?|additional)\b",
}
_NOT_FOR_PROSE = re.compile(r"\b(checklist|type|kind|breaking|changelog|release)", re.I)
_SECTION = re.compile(r"<!--.*?-->|^```.*?^```|^(#{1,6} [^\n]*|\*\*[^\n*]+\*\*:? *$)", re.M | re.S)
_BLANK_CLOSING = re.compile(r"(?im)^[-* ]*(closes|fixes|resolves):? #(?!\d).*\n?")
# A mention would notify somebody, and a reference after "fixes" would close their issue.
_ACTING = re.compile(
    r"(?<![\\`])`[^`\n]{1,200}`(?!`)"
    r"|((?<![\w`])@[\w/-]+|(?:[\w.-]+/[\w.-]+)?\\?#\d+|\bGH-\d+|https?://\S+/issues/\d+)",
    re.IGNORECASE,
)


class Description(NamedTuple):
    """What a reviewer is told. It is masked, and each line is text with short code spans."""

    title: str
    change: Sequence[str]  # what changed and why; several lines make a list
    checks: Sequence[str]
    doubts: Sequence[str] = ()
    left: Sequence[str] = ()
    closes: Sequence[int] = ()
    part_of: Sequence[int] = ()  # the issues that it does not finish
    is_draft: bool = False


def read_template(git: Git, commit: str) -> str:
    """Return the template that the commit has. Of a folder of several, none is the default."""
    listed = git.names("ls-tree", "-z", "--name-only", commit)
    folders = [name for name in listed if name in (".github", "docs") or _TEMPLATE.fullmatch(name)]
    listed += git.names("ls-tree", "-rz", "--name-only", commit, "--", *folders) if folders else []
    found = [match for match in map(_TEMPLATE.fullmatch, sorted({*listed})) if match]
    files = [one for one in found if not any(other[0].startswith(f"{one[0]}/") for other in found)]
    single = [one[0] for one in files if not one[2]]
    if not (paths := single or [one[0] for one in files if len(files) == 1]):
        return ""
    data = git.run("cat-file", "blob", f"{commit}:{paths[0]}").output
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def body_of(description: Description, template: str = "") -> str:
    """Put each part below the template's heading for it. No box of the template is ticked."""
    change = [*map(_inactive, description.change)]
    issues = [f"Closes #{number}" for number in description.closes]
    issues += (f"Part of #{number}" for number in description.part_of)
    parts = {
        "change": change[0] if len(change) == 1 else bullets(change),
        "left": bullets(map(_inactive, description.left)),
        "checks": bullets(map(_inactive, description.checks)),
        "doubts": bullets(map(_inactive, description.doubts)),
        "issues": "\n".join(issues),
    }
    sections = []
    for heading, text in _sections(_BLANK_CLOSING.sub("", template) if issues else template):
        fitting = (name for name, words in _HEADINGS.items() if re.search(words, heading, re.I))
        name = "" if _NOT_FOR_PROSE.search(heading) else next(fitting, "")
        sections += [heading, parts.pop(name, ""), text]
    own = {"left": "What is left", "checks": "How it was checked", "doubts": "Doubts"}
    rest = [f"## {heading}\n\n{parts[name]}" for name, heading in own.items() if parts.get(name)]
    whole = [parts.get("change", ""), *sections, *rest, parts.get("issues", "")]
    return "\n\n".join(filter(None, (text.strip("\n") for text in whole)))


def _sections(template: str) -> Iterator[tuple[str, str]]:
    heading, start = "", 0
    for found in _SECTION.finditer(template):
        if found[1]:
            yield heading, template[start : found.start()]
            heading, start = found[1], found.end()
    yield heading, template[start:]


def _inactive(line: str) -> str:
    def quoted(found: re.Match[str]) -> str:
        return "`{}`".format(re.sub(r"[\\`]", "", found[1])) if found[1] else found[0]

    return _ACTING.sub(quoted, plain(line))
