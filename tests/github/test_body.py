"""The body of a pull request, with and without a template."""

import pytest

from hi_codex.github.body import Description, body_of, read_template
from hi_codex.workspace.git import Git
from tests.workspace.support import sh, write

DESCRIBED = Description(
    "T", ["Refunds can be partial."], ["`pytest` passes."], ["Odd."], closes=[7]
)
TEMPLATE = """\
<!--
# Not a heading
-->
## Type of change
- [ ] Bug fix

## Description
Fixes #(issue)

**How has this been tested?**
<!-- Tell us. -->
"""


def test_without_a_template_the_change_comes_first_and_the_issue_last():
    assert body_of(DESCRIBED._replace(left=["Docs."], closes=[], part_of=[7])).split("\n\n") == [
        *("Refunds can be partial.", "## What is left", "- Docs."),
        *("## How it was checked", "- `pytest` passes.", "## Doubts", "- Odd.", "Part of #7"),
    ]


def test_each_part_goes_below_the_templates_heading_for_it():
    assert body_of(DESCRIBED, TEMPLATE).split("\n\n") == [
        *("<!--\n# Not a heading\n-->", "## Type of change", "- [ ] Bug fix"),
        *("## Description", "Refunds can be partial."),
        *("**How has this been tested?**", "- `pytest` passes.", "<!-- Tell us. -->"),
        *("## Doubts", "- Odd.", "Closes #7"),
    ]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Fixes #3 and acme/x#4, cc @org/team", "Fixes `#3` and `acme/x#4`, cc `@org/team`"),
        ("closes https://github.com/a/b/issues/3", "closes `https://github.com/a/b/issues/3`"),
        ("Use `@cache` for a@b.c", "Use `@cache` for a@b.c"),
        ("<!-- ![x](http://x)\n# y", "\\<!-- ![x\\](http://x) # y"),
    ],
)
def test_a_models_text_notifies_nobody_and_closes_nothing(written, shown):
    assert body_of(Description("T", [written], [])) == shown


@pytest.mark.parametrize(
    ("paths", "found"),
    [
        ([".github/PULL_REQUEST_TEMPLATE.md", "docs/pull_request_template.md"], 0),
        (["docs/guide.md", "pull_request_template.txt"], 1),
        ([".github/PULL_REQUEST_TEMPLATE/only.md"], 0),
        ([".github/PULL_REQUEST_TEMPLATE/a.md", ".github/PULL_REQUEST_TEMPLATE/b.md"], None),
    ],
)
def test_the_template_is_read_from_the_commit(work, paths, found):
    write(work, {path: f"\ufeff{path}\r\n" for path in paths})
    sh(work, "git add -A; git commit -qm template")
    write(work, dict.fromkeys(paths, "edited"))
    assert read_template(Git(work), "HEAD") == ("" if found is None else f"{paths[found]}\n")
