"""Masking secrets: by their shape, by their place, and by their exact value."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from hi_codex.masking.assignments import Span
from hi_codex.masking.fingerprints import Fingerprint, places_of
from hi_codex.masking.patterns import likely_secrets
from hi_codex.masking.variables import is_wordlike, secrets_in_variable, spellings

MASK = "[masked]"

Mask = Callable[[str], str]

_SHORTEST_GIVEN = 4
# Not within a name, a path or a URL. It may follow an escaped line end or a colour code.
_STARTS_ALONE = r"(?:(?<![\w./-])|(?<=\\[nrt])|(?<=\dm))"
_ENDS_ALONE = r"(?![\w/-]|\.\w|://)"


class Masker:
    """A function that masks likely secrets, known ones, and those in the environment.

    The `secrets` are masked wherever they occur. The values in `from_files` and the `former` ones
    are treated like the environment's: one that is a word is masked only where it stands alone.
    """

    def __init__(
        self,
        secrets: Iterable[str] = (),
        from_files: Iterable[str] = (),
        former: Iterable[Fingerprint] = (),
    ) -> None:
        given = {value for value in secrets if len(value) >= _SHORTEST_GIVEN}
        inherited = {
            one for variable in os.environ.items() for one in secrets_in_variable(*variable)
        }
        found = {*inherited, *from_files} - given
        self._words = set(filter(is_wordlike, found))
        values = given | (found - self._words)
        self._exact = {form for value in values for form in spellings(value) if form not in MASK}
        self._former = list(former)

    def __call__(self, text: str) -> str:
        found = [*likely_secrets(text), *self._known_secrets(text)]
        return _with_masks(text, found) if found else text

    def _known_secrets(self, text: str) -> Iterator[Span]:
        patterns = [re.escape(value) for value in self._exact if value in text]
        patterns += [
            _STARTS_ALONE + re.escape(word) + _ENDS_ALONE for word in self._words if word in text
        ]
        for pattern in patterns:
            yield from (found.span() for found in re.finditer(pattern, text, re.ASCII))
        for former in self._former:
            spans = places_of(former, text)
            yield from (span for span in spans if not former.is_word or _stands_alone(text, span))


def _stands_alone(text: str, span: Span) -> bool:
    edges = zip((_STARTS_ALONE, _ENDS_ALONE), span, strict=True)
    return all(re.compile(edge, re.ASCII).match(text, at) for edge, at in edges)


def _with_masks(text: str, spans: list[Span]) -> str:
    """Replace each span with a mask, and overlapping spans with a single one."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
