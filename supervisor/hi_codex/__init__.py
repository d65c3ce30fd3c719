"""Give Codex a goal and walk away. The public API is `__all__`; see docs/library.md."""

# Hooks import this package on every prompt, so it loads nothing, not even `typing`, until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hi_codex.api import supervise
    from hi_codex.errors import HiCodexError
    from hi_codex.run.data.record import Outcome, RunRecord, State
    from hi_codex.run.launch.run import Run

__all__ = ["HiCodexError", "Outcome", "Run", "RunRecord", "State", "supervise"]

_MODULES = {
    "HiCodexError": "errors",
    "Outcome": "run.data.record",
    "Run": "run.launch.run",
    "RunRecord": "run.data.record",
    "State": "run.data.record",
    "supervise": "api",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hi_codex' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"hi_codex.{_MODULES[name]}"), name)
