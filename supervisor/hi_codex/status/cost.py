"""What a job's tokens cost, by the user's own prices or else by OpenAI's published ones."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from hi_codex.codex.events import Usage
from hi_codex.config.keys import Price
from hi_codex.config.schema import Config
from hi_codex.records.spending import Spending
from hi_codex.status.actions import Record
from hi_codex.text import one_line

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_Rates = tuple[float, float, float, float]  # for input, output, cache reads and cache writes


class Cost(msgspec.Struct, rename="camel", frozen=True):
    dollars: float = 0  # of the tokens that have a price
    unpriced_tokens: int = 0
    on_plan: bool = False  # a ChatGPT plan covers some of the work, so this was not billed

    @property
    def is_unknown(self) -> bool:
        return bool(self.unpriced_tokens and not self.dollars)

    @property
    def amount(self) -> str:
        if self.is_unknown:
            return "unknown"
        return f"{'at least ' if self.unpriced_tokens else ''}{money(self.dollars)}"

    @property
    def text(self) -> str:
        """Return the amount, and say what it leaves out and whether it was billed."""
        text = self.amount
        if self.on_plan and not self.is_unknown:
            text += " (the API price of the same work)"
        if self.unpriced_tokens:
            text += f", since {self.unpriced_tokens:,} tokens have no known price"
        return text


def money(dollars: float) -> str:
    return f"${dollars:,.{3 if 0 < dollars < 0.1 else 2}f}"


def cost_of(record: Record, spending: Sequence[Spending] | None = None) -> Cost:
    """Price the record's tokens, or a batch's `spending` if its tasks at work have added to it."""
    dollars, priced = 0.0, 0
    for one in record.spending if spending is None else spending:
        if rates := _rates(one.model, one.larger_than, record.prices, record.started_at):
            dollars, priced = dollars + _dollars(one.usage, rates), priced + one.usage.total
    # An older release did not note a token's model, nor whether it was cached.
    return Cost(round(dollars, 6), max(0, record.tokens - priced), record.on_plan)


def total(costs: Iterable[Cost]) -> Cost:
    costs = list(costs)
    dollars = round(sum(one.dollars for one in costs), 6)
    unpriced = sum(one.unpriced_tokens for one in costs)
    return Cost(dollars, unpriced, any(one.on_plan for one in costs))


def why_unpriced(own: str | None, config: Config, spending: Iterable[Spending]) -> str | None:
    """Explain that --max-cost cannot be kept, if a model that the job may use has no price."""
    models = [own, config.summary.model, *config.fallback_models, *(one.model for one in spending)]
    unpriced = (one for one in models if one and one not in config.prices and not _published(one))
    if (model := next(unpriced, None)) is None:
        return None
    name = one_line(model)
    return (
        f"--max-cost cannot be kept, because no price is known for {name}. Give one in the "
        f'settings, in dollars for a million tokens: "prices": {{"{name}": {{"input": 2, '
        '"cachedInput": 0.2, "output": 10}}'
    )


def _dollars(usage: Usage, rates: _Rates) -> float:
    plain = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    counts = (plain, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
    return sum(count * rate for count, rate in zip(counts, rates, strict=True)) / 10**6


def _rates(model: str, size: int, prices: Mapping[str, Price], at: datetime) -> _Rates | None:
    if own := prices.get(model):
        return own["input"], own["output"], own["cachedInput"], own["input"]
    if not (published := _published(model)):
        return None
    from genai_prices.types import calc_unit_price

    def rate(name: str) -> float:
        price = getattr(listed, name, None)
        return float(calc_unit_price(listed.input_mtok if price is None else price, 1, size + 1, 1))

    listed = published.get_prices(at)
    return (
        rate("input_mtok"),
        rate("output_mtok"),
        rate("cache_read_mtok"),
        rate("cache_write_mtok"),
    )


@functools.cache
def _published(model: str) -> "ModelInfo | None":
    """Look the model up in the table that comes with `genai-prices`, which is slow to import."""
    from genai_prices import Usage, calc_price

    try:
        found = calc_price(Usage(), model, provider_id="openai")
    except LookupError:
        return None
    return found.model if found.model_price.input_mtok is not None else None
