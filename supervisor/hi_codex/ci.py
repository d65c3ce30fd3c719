"""Whether this is a CI job. Hooks import this, so it loads only `os`."""

import os


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
