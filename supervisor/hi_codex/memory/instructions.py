"""The sentences in which a user gives an instruction that outlasts the task."""

import re
from collections.abc import Iterator

from hi_codex.memory.ledger import RULE_CHARACTERS, Route, Success, id_of_wording
from hi_codex.recap.markdown import plain

_SPECIFICATION_CHARACTERS = 1_500  # in a longer message, "always" is mostly about the task
_PASTED = re.compile(r"(?ms)^ *(?:```|~~~).*?(?:^ *(?:```|~~~)|\Z)|^(?:>|    |\t)[^\n]*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n")
_OPENING = re.compile(
    r"(?i)^(?:[-*•] |\d+[.)] |(?:no|stop|wait|ok|okay|thanks|oh|hey|btw|note|important)[,:!] *"
    r"|(?:and|also|but|please|by the way|one more thing)\b[,:]? *|(?:不对|另外|还有|对了|注意)\W?)+"
)
_WORK = (  # what an agent does, as against what the program that it writes does
    r"(?:use|run|edit|modify|touch|change|commit|push|force.push|merge|rebase|squash|amend|install"
    r"|add|write|ask|delete|format|test|lint|answer|reply|update|prefer|put|import|mock|deploy"
    r"|build|pin|sign|bump|regenerate|hard.?code|disable|work|follow|open|branch)\b"
)
_ALWAYS_DO = re.compile(
    r"(?i)(?:^|[,;:—] *| - )(?:(?:you|we|I) (?:should |must )?|please )?"
    rf"(?:always|never(?: ever)?|(?:don't|do not) ever) (?:{_WORK}|want you)"
    r"|(?:永远|一律|始终|总是|务必|绝对|千万)(?:都|要)?(?:不要|别|不能)?(?:直接|先)?"
    r"(?:使?用|跑|运行|提交|修?改|推送)|(?:提交|推送|合并)之?前.{0,4}(?:必须|一定|都要)"
)
_FROM_NOW_ON = re.compile(
    r"(?i)\b(?:from now on|going forward|as a rule|for future reference)\b|^remember(?:[,:]| that)"
    r"|^in (?:the )?future,? (?!we\b|I\b|it\b)"
    r"|(?:^|\W|你)(?:以[后後]|今后)(?![会要再还])|从现在(?:起|开始)|^请?记住"
)
_RESTRICTS = re.compile(
    r"(?i)(?:^|[,;:] *|\bwe )(?:always|never|don't|do not|avoid|only use|use(?! case)|prefer)\b"
    r"|\bmust\b|不要|别用|禁止|不许|必须|一律|统一用|都用|只用"
)
_THIS_PROJECT = re.compile(
    r"(?i)\b(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|monorepo)\b"
    r"|\b(?:npm|pnpm|yarn|bun|pip|uv|poetry|conda|docker|sudo) here\b"
    r"|(?:这个|本|我们的?)(?:项目|仓库)"
)
_EVERYWHERE = re.compile(
    r"(?i)\b(?:all|any|every)(?: of)?(?: my| our)? (?:projects?|repos?|repositor\w+)\b"
    r"|\bon (?:this|my) (?:machine|laptop)|(?:所有|任何|每个)的?(?:项目|仓库)|这台(?:机器|电脑)"
)
_CONVENTION = re.compile(
    r"(?i)^(?:we (?:only |don't |do not )?use .*\b(?:here|not)|I prefer .* (?:over|to))\b"
)
# Whoever asks for answers in a language wants them in every session.
_LANGUAGE_OF_ANSWERS = re.compile(
    r"(?i)^(?:always )?(?:answer|reply|respond|speak|talk)(?: to)?(?: me)? in (?-i:[A-Z][a-z]+)\W*$"
    r"|^(?:réponds?|respond[ae]|rispondi|antworte)(?:\W(?:moi|me|mir))? (?:en|em|in|auf) \w+\W*$"
    r"|^\w{0,4}用\w{0,3}[中英]文?(?:回[答复覆]|交流)\w{0,2}\W*$|回[答复覆]\w{0,3}用\w{0,3}[中英]文\W*$"
    r"|^日本語で(?:回答|答え|返答)\w{0,8}\W*$|^(?:한글|한국어)로 (?:답|대답)[\w ]{0,8}\W*$"
)
_FOR_THIS_TASK = re.compile(
    r"(?i)[?？]$|[吗呢]\W*$|\b(?:for now|right now|this time|yet|today|tonight|until|maybe|might"
    r"|(?:this|that) (?:task|change|pr|session|run|one|fix|function|method|test|case))\b"
    r"|这次|本次|暂时|先别|先不|今天|可能|再说"
)
# "Never do that again" means nothing to the next session.
_POINTS_BACK = re.compile(
    rf"(?i)^(?:[^,]*, *)?(?:[\w']+ ){{0,4}}?(?:{_WORK}|do) (?:it|that|this|them|those|these)\b"
    r"(?! (?:repo|project|codebase))|[这那](?:样|么)"
)


def instructions_in(message: str, project: str) -> Iterator[Success]:
    """Yield each instruction as a lesson in the user's own words. `message` is masked."""
    is_short = len(message) <= _SPECIFICATION_CHARACTERS
    for part in _SENTENCE_END.split(_PASTED.sub("", message)):
        sentence = _OPENING.sub("", part.strip())
        if len(sentence) <= RULE_CHARACTERS and _is_standing(sentence, in_short_message=is_short):
            is_personal = _EVERYWHERE.search(sentence) or _LANGUAGE_OF_ANSWERS.search(sentence)
            scope: Route = "preference" if is_personal else "project"
            yield Success(
                id=id_of_wording(sentence, project if scope == "project" else ""),
                text=plain(sentence),
                way="instruction",
                tag="convention",
                suggested=scope,
            )


def _is_standing(sentence: str, *, in_short_message: bool) -> bool:
    sentence = sentence.replace("\u2019", "'")
    if _FOR_THIS_TASK.search(sentence) or _POINTS_BACK.search(sentence):
        return False
    habits = (_ALWAYS_DO, _CONVENTION, _LANGUAGE_OF_ANSWERS)
    if in_short_message and any(habit.search(sentence) for habit in habits):
        return True
    names_a_place = _THIS_PROJECT.search(sentence) or _EVERYWHERE.search(sentence)
    return bool(_FROM_NOW_ON.search(sentence) or (names_a_place and _RESTRICTS.search(sentence)))
