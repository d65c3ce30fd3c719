"""Finding the words that look like a secret and stand near a credential word, in any syntax."""

import re
from collections.abc import Iterator

from hi_codex.masking.assignments import NAME_CHARACTERS, Span
from hi_codex.masking.names import SecretKind, mentioned_kind
from hi_codex.masking.values import looks_like_password, looks_random

_REACH = 80  # characters on each side, which bounds the work for each credential word
# The reach ends with the line. It ends at a mask too, or masking a text again would find more.
_LIMIT = r"\n|\\n|\[masked\]"
_REST_OF_NAME = r"(?!(?<=token)(?:s|_usage|_count))[a-z_0-9]{0,40}"  # a model's tokens are counts
_WORD = (
    r"""(?<=["'])\w[\w!@#$%^*+/.&?~;-]{5,127}+(?=\\*["'])|(?:(?<![\w!@#$%^*+/.\\\]-])|(?<=\\[nrt]))"""
    r"[\w!$%^*+/](?:[\w!#$%^*+/.-]|@(?![\w-]{1,63}+\.)){5,}+=*+"
)
_CHOSEN = r"(?=.*[a-z])(?=.*[A-Z])[^_./-]{7,}[\d!#$%*]"  # as people choose one: `Summer2024`
_ID_LABEL = (
    r"(?i:(?:(?<![a-z])(?:id|rev|ref|tag|user|kid|run|job|pod|in|on|at|of|from)|(?-i:Id|ID)\(?|uid"
    r"|name|sha\d*|md5|hash|sum|digest|commit|[rb]print|etag|version|serial|nonce|request|trace|type"
    r"|pub\w*|revision|integrity|branch|model|socket-key)[^\w(,]{1,8}|\[masked\].{0,8})$"
)
_NAME_OR_PATH = (
    r"[\w./-]*\.[a-z]{2,}\d?$|.*\d(?:\.\d|-\d\d-)|//|/?(?:[a-z_.-]{3,}\d?|\d+|[A-Z][a-z]{3}\w{,8})/"
    r"|[A-Z\d]+[_-][A-Z\d_-]+$|0x|AAAA|_|(?:call|req|resp|msg|sha\d+|latin)[_-]|.*-[\da-f]{12,}$"
    r"|(?i:password|key|token|user|message|profile|host|test|item|value|name|field|client)_?\d$"
)


def nearby_secrets(text: str, lowered: str, stems: tuple[str, ...]) -> Iterator[Span]:
    """Yield the span of each such word. `lowered` is `text` in lower case, for speed."""
    for stem in stems:
        judged: dict[SecretKind, int] = {}  # how far, so that a word is not judged again and again
        for found in re.finditer(stem + _REST_OF_NAME, lowered):
            start, end = found.span()
            before = re.split(_LIMIT, text[max(start - _REACH, 0) : start])[-1]
            name = before[len(before.rstrip(NAME_CHARACTERS)) :] + text[start:end]
            if not (kind := mentioned_kind(name)):
                continue
            first, words = max(start - len(before), judged.get(kind, 0)), re.compile(_WORD, re.A)
            judged[kind] = end + len(re.split(_LIMIT, text[end : end + _REACH], maxsplit=1)[0])
            for cut in words.finditer(text, first, judged[kind] + 5):
                word = words.match(text, cut.start()) or cut
                if start not in range(*word.span()) and _is_secret(word, kind, word.end() > start):
                    yield word.start(), word.start() + len(word[0].rstrip("."))


def _is_secret(word: re.Match[str], kind: SecretKind, follows: bool) -> bool:
    value = word[0][:128].rstrip(".")
    if value.isalpha() and len(value) < 16:  # as most words are, and this test is the quickest
        return False
    lead = word.string[max(word.start() - 24, 0) : word.start()]
    rest = word.string[word.end() - 1 : word.end() + 5]
    is_name = re.match(r""".(?:[(\[<]|\\*["']?:| =)|=(?:\\*["'])?\w""", rest)
    is_other = is_name or re.match(_NAME_OR_PATH, value) or not looks_like_password(value)
    if is_other or re.search(_ID_LABEL, lead):
        return False
    # A literal or the end of `user:password`, unless it has its own name, as in `region="eu-1"`.
    is_literal = lead.endswith(('"', "'")) and rest[1:].lstrip("\\").startswith(lead[-1])
    own = re.search(r"""(\w+)\\*["']? ?(?::|=>?) ?\\*["']$""", lead)
    is_free = not own or re.search("(?i)value$|^with$", own[1]) or mentioned_kind(own[1])
    is_given = is_free and (is_literal or re.search(r"[A-Za-z]:$", lead))
    is_expected = bool(follows and is_free and kind is not SecretKind.KEY)
    if re.fullmatch(r"[\da-fA-F-]+", value):  # as UUIDs are, and commits with their 40 digits
        return 24 <= len(value) != 40 and "-" not in value and bool(is_given or is_expected)
    is_chosen = kind is not SecretKind.TOKEN and re.fullmatch(_CHOSEN, value)
    is_password = is_expected and not value.isalpha() and bool(is_given or is_chosen)
    return is_password or looks_random(value)
