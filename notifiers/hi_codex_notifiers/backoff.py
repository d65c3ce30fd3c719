"""How long to wait after failures in a row."""


def backoff(failures: int, first: float, longest: float, factor: float = 2) -> float:
    """Return the wait: `first` after one failure, growing by `factor` up to `longest`."""
    return min(first * factor ** min(failures - 1, 100), longest)
