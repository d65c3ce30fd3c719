"""The `hi-codex` program."""

import sys

from hi_codex.process.imports import take_over_import_path
from hi_codex.process.overhead import reduce_overhead


def main() -> None:
    take_over_import_path()
    if sys.argv[1:2] == ["hook"]:  # Codex and the user's shell wait for this, so it skips the CLI
        from hi_codex.integrate.hook import run_hook

        run_hook(sys.argv[2:])
        return

    reduce_overhead()
    from hi_codex.cli.app import dispatch

    sys.exit(dispatch(sys.argv[1:]))


if __name__ == "__main__":
    main()
