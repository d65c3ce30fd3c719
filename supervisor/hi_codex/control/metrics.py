"""/metrics, over all of the user's runs and with no label for any one of them."""

import contextlib
from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.channels import outbox_path
from hi_codex.codex.faults import FaultClass
from hi_codex.control.catalog import Catalog, Group
from hi_codex.records.run_record import Outcome, State
from hi_codex_notifiers.outbox import Outbox

_BILLINGS = ["api", "plan"]


class Metrics(Collector):
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def respond(self, _: Request) -> Response:
        return Response(generate_latest(self), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterator[Metric]:
        self._catalog.refresh()
        tally, totals = self._catalog.tally(), self._catalog.totals()
        runs = GaugeMetricFamily("hi_codex_runs", "Runs by state.", labels=["state"])
        for state in State:
            runs.add_metric([state], tally[state])
        yield runs
        ended = GaugeMetricFamily("hi_codex_outcomes", "Ended runs by outcome.", labels=["outcome"])
        for outcome in Outcome:
            ended.add_metric([outcome], tally[f"outcome {outcome}"])
        yield ended
        yield GaugeMetricFamily(
            "hi_codex_runs_needing_attention", "Runs that need a person.", tally[Group.ATTENTION]
        )
        for measure, about, label, kinds in (
            ("retries", "Retries by class of fault.", "class", list(FaultClass)),
            ("tokens", "Tokens used, side calls included.", "kind", ["input", "output"]),
            ("cost", "Dollars at API prices, which a plan does not bill.", "billing", _BILLINGS),
        ):
            unit = "dollars" if measure == "cost" else ""
            family = CounterMetricFamily(f"hi_codex_{measure}", about, labels=[label], unit=unit)
            for kind in kinds:
                family.add_metric([kind], totals.get((measure, kind), 0))
            yield family
        unpriced = totals.get(("unpriced", ""), 0)
        yield CounterMetricFamily("hi_codex_unpriced_tokens", "Tokens with no price.", unpriced)
        waited = totals.get(("limited", ""), 0)
        yield CounterMetricFamily("hi_codex_limited_seconds", "Waits for a usage limit.", waited)
        yield from _notifications()


def _notifications() -> Iterator[Metric]:
    with contextlib.closing(Outbox(outbox_path())) as outbox:
        depth, deliveries = outbox.statistics()
    if outbox.trouble:
        return  # a zero would pass for good news
    family = CounterMetricFamily(
        "hi_codex_deliveries", "Attempts to deliver a notification.", labels=["channel", "result"]
    )
    for labels, count in deliveries.items():
        family.add_metric(labels, count)
    yield family
    yield GaugeMetricFamily("hi_codex_outbox_depth", "Notifications not delivered yet.", depth)
