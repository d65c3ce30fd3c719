"""The headings of a summary and of a run's account, in each language that has them."""

# ISO 639-1. The columns of the table below are in this order, after the English heading.
LANGUAGES = ("zh", "ja", "ko", "es", "fr", "de", "pt", "ru")

_TABLE = """\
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


def headings_in(language: str) -> dict[str, str]:
    column = 1 + LANGUAGES.index(language)
    rows = (line.split("|") for line in _TABLE.splitlines())
    return {row[0]: row[column] for row in rows}
