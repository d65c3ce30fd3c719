"""Give Codex a goal and walk away. The public API is `__all__`; see docs/library.md."""

# Hooks import this package on every prompt, so it loads nothing, not even `typing`, until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hi_codex.api import supervise
    from hi_codex.errors import HiCodexError
    from hi_codex.records.run_record import Outcome, RunRecord, State
    from hi_codex.run.handle import Run

__all__ = ["HiCodexError", "Outcome", "Run", "RunRecord", "State", "supervise"]

_MODULES = {
    "HiCodexError": "errors",
    "Outcome": "records.run_record",
    "Run": "run.handle",
    "RunRecord": "records.run_record",
    "State": "records.run_record",
    "supervise": "api",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hi_codex' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"hi_codex.{_MODULES[name]}"), name)
