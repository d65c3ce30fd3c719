"""Finding the digests of a run's summaries, which are kept by session."""

from hi_codex.recap.digest import Digest
from hi_codex.recap.saved import read_digests
from hi_codex.records.run_record import RunRecord


def digests_of(record: RunRecord) -> list[Digest]:
    """Return the digests of the summaries that were written during the run, oldest first."""
    kept = (digest for session in record.sessions for digest in read_digests(session))
    since_start = (digest for digest in kept if digest.time >= record.started_at)
    return [one for one in since_start if not record.settled or one.time <= record.updated_at]
