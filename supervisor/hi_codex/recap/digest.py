"""What a run's account needs of one summary."""

from datetime import datetime

import msgspec

from hi_codex.file_format import FORMAT


class Digest(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    """The digest of one summary. Every text here is masked."""

    format: int = FORMAT
    time: datetime
    headline: str = ""  # what came of the stretch, if a model has said
    language: str = ""
    decisions: list[str] = []
    left: list[str] | None = None  # None if the summary cannot tell
    final: bool = False  # its last turn had ended, as it has not at a compaction
    incomplete: bool = False  # some of the work may be missing from it
