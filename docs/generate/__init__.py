"""The files that are generated from the code. `python -m docs.generate` rewrites them all."""

from pathlib import Path

from docs.generate import commands, settings

ROOT = Path(__file__).parents[2]
MARK = "<!-- The rest of this page is generated. Run `python -m docs.generate` to update it. -->"


def generated_files() -> dict[Path, str]:
    return {
        **_page("docs/commands.md", commands.reference()),
        **_page("docs/configuration.md", settings.reference()),
        ROOT / "config/codex-agent.example.json": settings.example("./codex-agent.schema.json"),
        ROOT / "config/codex-agent.schema.json": settings.json_schema(),
    }


def _page(name: str, reference: str) -> dict[Path, str]:
    """A page keeps its own text down to the mark."""
    text = (ROOT / name).read_text(encoding="utf-8")
    return {ROOT / name: f"{text[: text.index(MARK)]}{MARK}\n\n{reference}\n"}
