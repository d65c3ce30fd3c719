"""Numbers, durations and counts as people write them."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_FACTORS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,6})?"

DURATION = rf"^(?:0|(?:{_NUMBER}[dhms] ?){{1,4}})$"
# Not zero, and no point without a unit: 1.000 is a thousand to some people and one to others.
COUNT = rf"^(?=.*[1-9])(?:[0-9]{{1,12}}|{_NUMBER}[kKmMbB])$"
# A number in quotes. One that looks like 90.000 is left out, for the same reason.
_DIGITS = r"^(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]{1,13}"
QUOTED_NUMBER = rf"{_DIGITS}(?:\.[0-9]{{1,6}})?$"
QUOTED_WHOLE_NUMBER = rf"{_DIGITS}(?:\.0{{1,6}})?$"
PERCENT = r"^[0-9]{1,2}(?:\.[0-9]{1,2})? ?%$"
DOLLARS = r"^(?=.*[1-9])\$?[0-9]{1,9}(?:\.[0-9]{1,6})?$"
EXAMPLES = {
    DOLLARS: "dollars, such as 20 or 2.50",
    PERCENT: "a share such as 20%",
    DURATION: "a duration such as 90s, 45m, 8h or 1h30m",
    COUNT: "a count such as 500000, 500k or 2M",
}


def plain_number(value: object) -> object:
    """Turn `90000.0` and `"90000"` into 90000, and `"0.8"` into 0.8. Leave anything else alone."""
    if isinstance(value, str) and re.match(QUOTED_NUMBER, value.strip()):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def seconds(text: str) -> float:
    if not re.match(DURATION, text):
        raise ValueError(f"expected {EXAMPLES[DURATION]}")
    parts = re.findall(rf"({_NUMBER})([dhms])", text)
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)


def percent(text: str) -> float:
    return float(text.rstrip(" %"))


def dollars(value: float | str) -> float:
    return float(str(value).removeprefix("$"))


def count(value: int | str) -> int:
    text = str(value).strip().lower()
    if isinstance(value, str) and not re.match(COUNT, text):
        raise ValueError(f"expected {EXAMPLES[COUNT]}")
    digits = text.rstrip("kmb")
    return round(float(digits) * _FACTORS[text[len(digits) :]])
