"""A supervisor of release 0.1.0 that outlives an upgrade still looks for its keeper here."""

import sys

from hi_codex.process.keeper_main import end_family, family, main

__all__ = ["end_family", "family"]

if __name__ == "__main__":
    main(sys.argv[1])
