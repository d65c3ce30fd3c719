"""The language of a page's fixed words. The model chooses the language of its own text."""

import re
from collections.abc import Mapping

from hi_codex.text import plural

_SAMPLE_CHARACTERS = 200
_HAN = re.compile(r"[\u4e00-\u9fff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_HANGUL = re.compile(r"[\uac00-\ud7a3]")

# The headings of a summary and of a run's account, in each language that has them.
# These are ISO 639-1 codes. The table's columns are in this order, after the English heading.
LANGUAGES = ("zh", "ja", "ko", "es", "fr", "de", "pt", "ru")

_HEADINGS = """\
Asked|请求|依頼|요청|Peticiones|Demandes|Aufträge|Pedidos|Запросы
Progress|进度|進捗|진행 상황|Progreso|Avancement|Fortschritt|Progresso|Ход работы
Key decisions|关键决策|主な決定|주요 결정|Decisiones clave|Décisions clés|Wichtige Entscheidungen|Decisões principais|Ключевые решения
To do|待办|残作業|할 일|Pendiente|À faire|Offene Aufgaben|A fazer|Что сделать
Pitfalls|注意事项|注意点|주의할 점|Escollos|Pièges|Stolperfallen|Armadilhas|Подводные камни
Plan|计划|計画|계획|Plan|Plan|Plan|Plano|План
Files|文件|ファイル|파일|Archivos|Fichiers|Dateien|Arquivos|Файлы
Commands|命令|コマンド|명령|Comandos|Commandes|Befehle|Comandos|Команды
Last reply|最后回复|最後の返信|마지막 답변|Última respuesta|Dernière réponse|Letzte Antwort|Última resposta|Последний ответ
Goal|目标|目標|목표|Objetivo|Objectif|Ziel|Objetivo|Цель
Outcome|结果|結果|결과|Resultado|Résultat|Ergebnis|Resultado|Итог
Changes|改动|変更|변경 사항|Cambios|Modifications|Änderungen|Alterações|Изменения
Checks|检查|チェック|검사|Comprobaciones|Vérifications|Prüfungen|Verificações|Проверки
Doubts|疑点|懸念点|의문점|Dudas|Doutes|Zweifel|Dúvidas|Сомнения
Assumptions|假设|前提|가정|Suposiciones|Hypothèses|Annahmen|Suposições|Допущения
What is left|剩余工作|残っていること|남은 일|Lo que falta|Ce qui reste|Was noch fehlt|O que falta|Что осталось
"""  # noqa: E501 - one heading a line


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


def headings_in(language: str) -> dict[str, str]:
    column = 1 + LANGUAGES.index(language)
    rows = (line.split("|") for line in _HEADINGS.splitlines())
    return {row[0]: row[column] for row in rows}
