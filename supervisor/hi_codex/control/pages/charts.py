"""The geometry of a run's two pictures, in percent of their width and height."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from hi_codex.clock import now
from hi_codex.control.pages.timeline import ContextSample
from hi_codex.records.run_record import ACTIVE, RunRecord, State


class Band(NamedTuple):
    """Where the run's time went, leaving out the time between an end and a resume."""

    spans: list[tuple[State, float, float]]  # with left edge and width
    seconds: dict[State, float]


class Chart(NamedTuple):
    line: str  # SVG points
    cuts: list[tuple[float, str]]
    threshold: float | None  # from the top
    top: int
    peak: int


def state_band(changes: Iterable[tuple[datetime, State]], record: RunRecord) -> Band | None:
    end = (record.updated_at if record.ended else now(), record.state)
    lengths = [
        (state, (until - since).total_seconds())
        for (since, state), (until, _) in itertools.pairwise([*changes, end])
        if state in ACTIVE and until > since
    ]
    whole, left = sum(length for _, length in lengths), 0.0
    band = Band([], defaultdict(float))
    for state, length in lengths:
        band.spans.append((state, round(100 * left / whole, 2), round(100 * length / whole, 2)))
        band.seconds[state] += length
        left += length
    return band if lengths else None


def context_chart(readings: Sequence[ContextSample], record: RunRecord) -> Chart | None:
    """Plot by step and not by time, or one night's wait for a limit would flatten the chart."""
    if not (peak := max((reading.tokens for reading in readings), default=0)):
        return None
    top = max(peak, record.context_window or 0, record.handoff_threshold or 0)
    points = [*readings, readings[0]._replace(cut="")] if len(readings) == 1 else readings
    step = 100 / (len(points) - 1)

    def height(tokens: int) -> float:
        return round(100 - 100 * tokens / top, 2)

    return Chart(
        line=" ".join(f"{at * step:.2f},{height(one.tokens)}" for at, one in enumerate(points)),
        cuts=[(round(at * step, 2), one.cut) for at, one in enumerate(points) if one.cut],
        threshold=height(record.handoff_threshold) if record.handoff_threshold else None,
        top=top,
        peak=peak,
    )
