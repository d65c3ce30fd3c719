"""The tokens that a job has used, kept apart by what decides their price."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from hi_codex.codex.events import Usage

# Some models charge more for every token of a request whose input is larger than one of these.
PRICE_TIERS = (128_000, 200_000, 272_000)


class Spending(msgspec.Struct, rename="camel", frozen=True):
    model: str
    usage: Usage
    larger_than: int = 0  # the highest of `PRICE_TIERS` that each of its requests exceeded


def spending_of(model: str | None, usage: Usage) -> Spending:
    """Describe one request."""
    exceeded = (size for size in PRICE_TIERS if usage.input_tokens > size)
    return Spending(model or "", usage, max(exceeded, default=0))


def summed(spendings: Iterable[Spending]) -> list[Spending]:
    sums: dict[tuple[str, int], Spending] = {}
    for one in spendings:
        earlier = sums.get(key := (one.model, one.larger_than))
        sums[key] = replace(one, usage=earlier.usage + one.usage) if earlier else one
    return [one for one in sums.values() if one.usage.total]
