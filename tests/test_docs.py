import re
from pathlib import Path

import pytest

from docs.generate import generated_files
from hi_codex.records.run_record import ACTIVE, RunRecord
from hi_codex.run.table import TABLE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "miruns/README.md", *sorted(ROOT.glob("docs/*.md"))]


def diagram():
    arrows = (
        f"    {source} --> {row.moves_to}: {event.__name__}"
        for event, row in TABLE.items()
        for source in row.only_from
        if row.moves_to and row.only_from != ACTIVE and source != row.moves_to
    )
    return "\n".join(["stateDiagram-v2", *arrows])


def test_the_state_diagram_is_drawn_from_the_table():
    page = (ROOT / "docs/architecture.md").read_text()
    assert re.search(r"```mermaid\n(.*?)\n```", page, re.DOTALL)[1] == diagram()


def test_the_generated_files_are_current():
    files = generated_files().items()
    stale = [path.name for path, text in files if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `python -m docs.generate`."


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_can_be_read_in_an_evening():
    pages = set(ROOT.glob("docs/*.md")) - set(generated_files())
    words = sum(len(page.read_text(encoding="utf-8").split()) for page in pages)
    assert 0 < words <= 24_000, "Merge what is said twice, and keep the sentences whole."


def test_every_key_of_a_record_is_documented():
    page = (ROOT / "miruns/README.md").read_text()
    assert [key for key in RunRecord.__struct_encode_fields__ if f"`{key}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in slugs, f"{path}#{anchor}"
