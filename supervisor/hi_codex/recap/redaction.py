"""The names that control/ still imports from here. They belong to `hi_codex.masking.masker`."""

from hi_codex.masking.masker import Mask, Masker

__all__ = ["Mask", "Masker"]
