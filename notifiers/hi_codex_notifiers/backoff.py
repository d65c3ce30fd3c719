"""How long to wait after failures in a row."""


def backoff(failures: int, first: float, longest: float, factor: float = 2) -> float:
    """The wait is `first` after one failure, and grows by `factor` until it is `longest`."""
    return min(first * factor ** min(failures - 1, 100), longest)
