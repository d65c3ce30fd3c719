"""The language of a page's fixed words. What the model writes follows the user by itself."""

import re
from collections.abc import Mapping

from hi_codex.recap.headings import LANGUAGES, headings_in
from hi_codex.text import plural

_SAMPLE_CHARACTERS = 200
_HAN = re.compile(r"[\u4e00-\u9fff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_HANGUL = re.compile(r"[\uac00-\ud7a3]")


class Language:
    """A translator. Call it with an English phrase and the values for its `{fields}`."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self._phrases = phrases

    def __call__(self, english: str, /, **values: object) -> str:
        phrase = self._phrases.get(english, english)
        return phrase.format(**values) if values else phrase

    def counted(self, count: int, noun: str) -> str:
        phrase = self._phrases.get(f"{{count:,}} {noun}s")
        return phrase.format(count=count) if phrase else plural(count, noun)


ENGLISH = Language({})


def language_of(*messages: str) -> Language:
    """Return Chinese if any of the messages is Chinese, and otherwise English."""
    return _chinese() if any(map(_is_chinese, messages)) else ENGLISH


def _chinese() -> Language:
    from hi_codex.recap.chinese import PHRASES

    return Language(headings_in("zh") | PHRASES)


def language_of_page(text: str, named: str = "") -> Language:
    """Choose the language of the headings over `text`. `named` is the code its writer gave."""
    code = named[:2].lower() if re.fullmatch(r"[A-Za-z]{2}(?:-\w+)*", named) else _script_of(text)
    if code == "zh":
        return _chinese()
    return Language(headings_in(code)) if code in LANGUAGES else ENGLISH


def _script_of(text: str) -> str:
    """Tell Japanese, Korean and Chinese apart. No other language is known by its letters."""
    for code, letters in (("ja", _KANA), ("ko", _HANGUL)):
        if _is_mostly(letters, text):
            return code
    return "zh" if _is_chinese(text) else ""


def _is_chinese(text: str) -> bool:
    return _is_mostly(_HAN, text) and not _KANA.search(text[:_SAMPLE_CHARACTERS])


def _is_mostly(letters: re.Pattern[str], text: str) -> bool:
    """Tell whether such letters outnumber the ASCII words, as a message may mix the two."""
    opening = text[:_SAMPLE_CHARACTERS]
    return len(letters.findall(opening)) > sum(word.isascii() for word in opening.split())
