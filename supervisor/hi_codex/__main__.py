"""The `hi-codex` program."""

import sys

from hi_codex.process.imports import take_over_import_path


def main() -> None:
    take_over_import_path()
    if sys.argv[1:2] == ["hook"]:  # Codex and the user's shell wait for this, so it skips the CLI
        from hi_codex.integrate.hook import run_hook

        run_hook(sys.argv[2:])
        return

    _spare_the_launch()
    from hi_codex.cli.app import dispatch

    sys.exit(dispatch(sys.argv[1:]))


def _spare_the_launch() -> None:
    """Speed up the imports, with process-wide settings that the library must not make."""
    import gc

    gc.set_threshold(100_000)  # imports make many objects and no garbage
    # Or httpx would load its own command line, with click, rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


if __name__ == "__main__":
    main()
