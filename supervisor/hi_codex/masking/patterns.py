"""Finding the secrets that have a known shape, or a known place in a URL, header or command."""

import functools
import re
from collections.abc import Iterator

from hi_codex.masking.assignments import Span, assigned_secrets
from hi_codex.masking.names import STEMS, stems_in
from hi_codex.masking.nearby import nearby_secrets
from hi_codex.masking.values import is_placeholder, looks_generated, looks_like_password
from hi_codex.masking.vendors import vendor_keys

_KEY_LINE = r"[A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_WORD_START = r"(?:(?<![A-Za-z0-9]sk-)|(?<=\\[nrt]sk-)|(?<=\dmsk-))"  # or after `\n` or a colour
_IS = r"""\\?["']?\]?[ \t]{0,8}(?::=|=>|=|:|,| )[ \t]{0,8}(?:\\?["'])?"""
_HAS_DIGIT = r"(?=[\w.~+/=-]{0,64}\d)(?=[\w.~+/=-]{0,64}[A-Za-z])"

# A pattern runs only on text that holds its hint, in lower case, so clean text meets none. Each
# repeat is bounded or ends its match, which keeps the time linear. The secret is what a group
# captures, or else the whole match.
_SHAPES = (
    ("private key", rf"-----BEGIN {_KEY_LINE}(?:(?!-----)[\s\S]){{40,}}+-----END {_KEY_LINE}"),
    ("private key", rf"-----BEGIN {_KEY_LINE}(?:(?:\s|\\[rn])++[A-Za-z0-9+/=]{{16,}}+)++"),
    ("private key", rf"(?m)^(?:[A-Za-z0-9+/=]{{4,76}}+\r?\n){{1,60}}+-----END {_KEY_LINE}"),
    ("sk-", rf"sk-{_WORD_START}(?:(?:proj|ant|svcacct)-\w|[\w-]{{0,24}}?[A-Za-z0-9]{{20}})[\w-]*"),
    ("whsec_", r"whsec_[A-Za-z0-9+/=]{16,}"),
    ("xox", r"xox[a-z]-[\w-]{10,}"),
    ("xapp-", r"xapp-\d-[\w-]{10,}"),
    ("akia", r"AKIA[A-Z0-9]{16}\b"),
    ("asia", r"\bASIA[A-Z0-9]{16}\b"),
    ("eyj", r"eyJ(?:(?<![\w-]eyJ)|(?<=\\[nrt]eyJ))[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    ("hooks", r"(?:hooks\.slack\.com/\w{1,16}/|discord(?:app)?\.com/api/webhooks/)([\w/-]{8,})"),
    ("/webhookb2/", r"/webhookb2/([\w@/-]{36,})"),
    ("/hooks/catch/", r"/hooks/catch/\d{1,12}/(\w{5,})"),
    ("/bot", r"/bot\d{6,12}:([\w-]{30,})"),
    (":aa", r"(?<=\d{8}):(AA[\w-]{33})(?![\w-])"),  # the same Telegram token, by itself
    (".infura.io/", r"\.infura\.io/(?:ws/)?v3/([0-9a-f]{32})"),
    (".alchemy.com/", r"\.alchemy\.com/v2/([\w-]{32,})"),
)

_IN_URL = r"""(?:(?!://|\?\w{1,40}=)[^\s"'`\\])"""
_HOST = r"(?:localhost|[\w-]{1,63}+(?:(?:\.[\w-]{1,63}+){1,8}+|:\d))(?![\w!#$%^&*+=@])"
_NO_PORT = r"(?!\d{2,5}(?![\w@!$%^&*+=~.-]))"
_URL_PASSWORDS = (
    # The password ends at the first `@` that a plain host follows, and failing that at the last.
    rf"://(?![A-Za-z]:/)[^\s/:@\[\"'\\]{{0,128}}+:{_NO_PORT}"
    rf"(?:({_IN_URL}{{1,256}}?)@{_HOST}|({_IN_URL}{{1,256}})@(?!sha256:))",
    r"""://[\w.+-]{1,64}+@[\w.-]{1,64}+:([^\s/"'\\]{1,256})@""",  # the user is a mail address
)
_URL_USER = r"://([\w.~%+=-]{8,256}+)(?::[\w-]{0,16}+)?@"
_SAME_COMMAND = r"(?:(?!\\n)[^\n|;&]){0,200}?"
_ARGUMENT = r"""(?:'([^'"\\\n]{1,256}+)'|\\?"(\w[^"\\\n]{0,255}+)\\?"|([^\s"'`\\-][^\s"'`\\]*+))"""

# The commands that take a password: a hint, the program, and the option before the password.
_COMMANDS = (
    ("mysql", r"mysql(?:dump|admin|import|sh)?", r"-p(?![\d:]++\s)"),
    ("mariadb", r"mariadb(?:-\w{1,8})?", r"-p(?![\d:]++\s)"),
    ("mongo", r"mongo(?:sh|dump|restore|export|import)", "-p "),
    ("redis-cli", "redis-cli", "-a "),
    ("sqlcmd", "sqlcmd", "-P ?"),
    ("ldap", r"ldap(?:search|add|modify|delete|whoami)", "-w "),
    ("secret set ", "gh secret set", "(?:-b|--body) "),
    ("zip ", "zip", "-P "),
    ("7z", r"7z[az]?", r"-p(?=\S{4})"),
    ("rar ", "rar", r"-h?p(?=\S{4})"),
    ("openssl ", "openssl", "-[kK] "),
    ("ssh-keygen ", "ssh-keygen", "-[NP] "),
    ("security ", r"security (?:[a-z-]{1,16}-(?:keychain|password)|import)", "-[pPw] "),
    ("nuget ", "nuget push", "-k "),
    ("codecov", "codecov", "-t "),
    ("snmp", r"snmp(?:walk|get|set|bulkwalk)", "-[AX] "),
    ("lftp ", "lftp", r"-u [\w.@-]{1,64}+,"),
    ("http -", "http", r"-a [\w.@-]{1,64}+:"),
    ("smbclient", "smbclient", r"-U ?'?[\w.-]{1,64}+%"),
    ("htpasswd ", r"htpasswd", r"-[A-Za-z]{0,3}b[A-Za-z]{0,3} (?:[^\s]{1,128}+ ){1,2}"),
    (" login ", r"(?:docker|podman|registry|az|oc) login", "-p "),
)
_SCHEME = "(?:basic|bearer|token|bot|apikey)"
_LOGIN_COOKIE = r"(?i:sess|sid|jwt|remember)[\w.-]{0,16}"
_COOKIES = r"[\w%.+/=:-]{16,}+(?:; [\w.-]{1,64}+=[\w%.+/=:-]{2,}+)*+"  # one, and those after it
_USER_AND = r"""\(\\?["'][^\s"'\\]{1,64}+\\?["'], ?(?=\\?["'])"""

# What stands in one of these places is a secret unless it is a placeholder.
_PLACES = (
    *(("://", pattern) for pattern in _URL_PASSWORDS),
    ("sig", r"[?&](?i:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})"),
    ("bearer ", rf"(?i:bearer) ({_HAS_DIGIT}[\w.~+/=-]{{12,}}|[\w.~+/=-]{{24,}})"),
    ("authorization", rf"(?i:authorization{_IS}{_SCHEME} )(?!undefined)([\w.+/=-]{{8,}})"),
    ("authorization", rf"(?i:authorization){_IS}(?:[\w-]{{2,16}} )?({_HAS_DIGIT}[\w.+/=-]{{20,}})"),
    ("cookie: ", rf"""[Cc]ookie: [^\n"'\\\[]{{0,200}}?{_LOGIN_COOKIE}=({_COOKIES})"""),
    (
        "curl ",
        r""" (?:-[a-zA-Z]{0,4}u ?|--user[ =])\\?["']?[\w.@-]{1,64}+:(?!\d{1,5}\s)([^\s"'\\]+)""",
    ),
    ("curl ", r""" -u \\?["']?([\w-]{20,128}+):(?![^\s"'\\])"""),  # a key in the user's place
    ("freerdp", rf"freerdp\d? {_SAME_COMMAND}/p:{_ARGUMENT}"),
    ("setuser ", rf"(?i:acl setuser) {_SAME_COMMAND} >{_ARGUMENT}"),
    ("with password ", r"""with password '([^'"\\\n]{1,256}+)'(?:;| [a-z]{5})"""),
    *(
        (program, rf"{program}(?:-\w )?\w{{1,64}}+/([^\s\"'\\@]+)")
        for program in ("sqlplus ", "expdp ", "impdp ")
    ),
    (":oracle:", r":oracle:\w{3,4}:\w{1,64}+/([^\s\"'\\@]+)"),
    ("chpasswd", r""":([^\s"'\\:]{1,128}+)\\?["']? ?\| ?(?:sudo )?chpasswd"""),
    ("login(", rf"login{_USER_AND}{_ARGUMENT}"),
    ("auth", rf"[Aa]uth=?{_USER_AND}{_ARGUMENT}"),
    ("dockerconfigjson: ", r"dockerconfigjson: ([A-Za-z0-9+/=]{20,})"),
    ("machine ", rf"machine \S{{1,128}}+\s{{1,8}}login \S{{1,64}}+\s{{1,8}}password {_ARGUMENT}"),
    ("identified ", r"""(?i:identified (?:with \w{1,40} )?by) \\?["']([^'"\\\n]{1,256}+)\\?["']"""),
    ("@tcp(", r""":([^\s"'\\:]{1,128}?)@tcp\("""),
    (":5432:", r""":5432:[\w*-]{1,64}+:[\w*-]{1,64}+:([^\s"'\\]+)"""),  # a line of `.pgpass`
)

# The same, in a command that has an option.
_OPTION_PLACES = (
    *(
        (hint, rf"{program} (?:{_SAME_COMMAND} )??{option}{_ARGUMENT}")
        for hint, program, option in _COMMANDS
    ),
    ("sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    (" pass:", rf"-pass(?:in|out)? pass:{_ARGUMENT}"),
    ("-asplaintext", rf"SecureString (?:-String )?{_ARGUMENT} -AsPlainText"),
    ("-stdin", rf"echo (?:-n )?{_ARGUMENT} ?\|{_SAME_COMMAND}--password-stdin"),
    ("sudo -s", rf"echo (?:-n )?{_ARGUMENT} ?\| ?sudo -S"),
)

_LITERAL = r"""b?\\?["']([^\s"'\\]{6,256}+)\\?["']"""
_LATER_ARGUMENT = rf"\([^()\n]{{1,160}}?, ?{_LITERAL}\)"
_TEXT = r"""\\?["'][^"'\\\n]{0,64}+\\?["'], ?"""
_OTHER = rf"(?:{_TEXT}|[\w$.]{{1,32}}+, ?)"
# The calls that take a password or a key: a hint, the name, and how many arguments come first.
_CALLS = (
    ("aes.new(", r"AES\.new", 0),
    ("fernet(", "Fernet", 0),
    ("password", r"(?i:password_?hash)", 0),
    ("securitykey(", r"SecurityKey\([\w.]{1,24}GetBytes", 0),
    ("bind", r"(?:simple_bind(?:_s)?|\.Bind)", 1),
    ("new ", r"new \\{0,2}(?:PDO|mysqli|Sequelize)", 2),
)
# Other things stand in these places too, so the value must look like a password or a key.
_LIKELY_ARGUMENTS = (
    *((hint, rf"{call}\((?:{_OTHER}){{{count}}}{_LITERAL}") for hint, call, count in _CALLS),
    (".tochararray(", rf"{_LITERAL}\.toCharArray\("),  # which is how Java takes a password
    ("client(", rf"Client\((?:{_OTHER})?\\?[\"']([A-Za-z0-9]{{32,}}+)\\?[\"']"),
    ("assert", rf"assertEquals\({_LITERAL}, [\w.]{{0,40}}(?i:password|secret|apikey)(?:\(\))?\)"),
    ("btoa(", r"""btoa\(\\?["'][\w.@-]{1,64}+:([^\s"'\\]+)"""),
    ("user(", rf"(?i:create_?(?:super)?user){_LATER_ARGUMENT}"),
    ("connect", rf"onnect(?:ion)?\((?!self|this)(?:[\w$.]{{1,32}}+, ?|{_TEXT}){_TEXT}{_LITERAL}"),
    ("root", rf"""root\\?["'], ?{_LITERAL}\)"""),
    ("wifi.", rf"WiFi\.begin{_LATER_ARGUMENT}"),
)
# The word for a password in other languages, as it is and as JSON escapes it.
_TRANSLATIONS = ("密码", r"\u5bc6\u7801", "passwort", "senha", "contraseña", r"contrase\u00f1a")
_GIVEN = (
    r"""(?:\\?["'])? ?(?:[:=\uff1a是]|\\u(?:ff1a|662f)) ?"""
    r"""(?:\\?["'])?([!#-&*-\[^-z]{1,128}+)(?!\()"""
)
_FOR_SOMEONE = r"(?:[a-z]{1,12} ){0,3}for(?: [\w@.'-]{1,64}+){1,3}?"
_LIKELY_PLACES = (
    (" -u ", rf" -[uU] [\w.@-]{{1,64}}+ -[pP] (?![\d.:]++(?:/[a-z]{{3}})?(?!\w)){_ARGUMENT}"),
    ("user ", rf"(?:net user|add_user) [\w.@-]{{1,64}}+ {_ARGUMENT}"),
    ("change_password ", rf"change_password [\w.@-]{{1,64}}+ {_ARGUMENT}"),
    ("/user:", rf"/user:[\w.@\\-]{{1,64}}+ {_ARGUMENT}"),
    ("http-basic.", rf"http-basic\.[\w.-]{{1,64}}+ [\w.@-]{{1,64}}+ {_ARGUMENT}"),
    ("alias set ", rf"mc alias set (?:[^\s\\]{{1,128}}+ ){{3}}{_ARGUMENT}"),
    (" login ", r"(?:vault|wandb) login ([\w.]{20,})"),
    ("auth ", r"(?:^|(?<=[\n>])|(?<=> |\\n))AUTH (?!PLAIN|LOGIN|CRAM|XOAUTH)([^\s\"'\\]+)"),
    ("identified by ", r"IDENTIFIED BY ([\w#$]+)"),
    ("signtool ", rf"signtool {_SAME_COMMAND} /p {_ARGUMENT}"),
    ("useradd ", rf"useradd (?:{_SAME_COMMAND} )??-p {_ARGUMENT}"),
    ("pre-shared-key ", rf"pre-shared-key {_ARGUMENT}"),
    ("admin", r"""(?:\b[Ww]ith|[Ll]ogin:?|redentials:?) admin ?[/:] ?([^\s"'\\/]++)(?!/)"""),
    *((word, rf"(?i:{re.escape(word)}){_GIVEN}") for word in _TRANSLATIONS),
    ("%3d", r"(?i:password|secret|token|api_?key)%3[Dd]((?:(?!%2[026])[\w%.~-]){6,256}+)"),
    ("session=", r"session=([\w%.+/=]{24}[\w%.+/=-]*)"),
    ("# ", r"""= \\?"([^\s"\\]{6,128}+)\\?" {1,8}+# (?:\w{1,12} ){0,3}password(?![ \w])"""),
    ("password", r"(?i:password) [\w:]{1,24}=[^<>\n]{1,200}+>([^<\s]{1,128}+)</"),
    ("password ", rf"(?:password [07]|password --value|PASSWORD FOR \S{{1,80}}+ =) {_ARGUMENT}"),
    ("code=", r"[?&]code=([\w%=-]{32,})"),
    ("appid=", r"[?&](?i:appid)=([0-9a-f]{32})\b"),
    ("sonar.login", r"sonar\.login=(\w+)"),
    ("x-honeycomb-team", r"(?i:x-honeycomb-team)(?:=|: )(\w+)"),
    ("password ", rf"""[Pp]assword {_FOR_SOMEONE}(?::| is) ([^\s"'\\]+)"""),
)


def likely_secrets(text: str, *, by_name: bool = True) -> list[Span]:
    """Return the span of each secret that its shape, its place or its name gives away."""
    lowered = text.replace("İ", "I").lower()  # the one letter that is longer in lower case
    stems = stems_in(lowered)
    finders = (assigned_secrets, nearby_secrets) if by_name and stems else ()
    named = (span for find in finders for span in find(text, lowered, stems))
    return [*_patterned_secrets(text, lowered, stems), *named]


def _patterned_secrets(text: str, lowered: str, stems: tuple[str, ...]) -> Iterator[Span]:
    yield from vendor_keys(text)
    possible = _possible_hints(stems, " -" in text, "(" in text)
    if not (hints := {hint for hint in possible if hint in lowered}):
        return
    for hint, pattern in _SHAPES:
        if hint in hints:
            yield from _captured(pattern, text)
    for hint, pattern in _PLACES + _OPTION_PLACES:
        if hint in hints:
            spans = _captured(pattern, text)
            yield from (span for span in spans if not is_placeholder(text[slice(*span)][:256]))
    for hint, pattern in _LIKELY_PLACES + _LIKELY_ARGUMENTS:
        if hint in hints:
            spans = _captured(pattern, text)
            yield from (span for span in spans if looks_like_password(text[slice(*span)][:256]))
    if "://" in hints:
        yield from (span for span in _captured(_URL_USER, text) if _is_token(text[slice(*span)]))


@functools.lru_cache(maxsize=1024)
def _possible_hints(stems: tuple[str, ...], has_option: bool, has_call: bool) -> set[str]:
    """Leave out the hints that a text cannot hold, since the search for them takes longest."""
    rules: tuple[tuple[str, str], ...] = (*_SHAPES, *_PLACES, *_LIKELY_PLACES)
    rules += _OPTION_PLACES * has_option + _LIKELY_ARGUMENTS * has_call
    absent = set(STEMS).difference(stems)
    return {hint for hint, _ in rules if not any(stem in hint for stem in absent)}


def _captured(pattern: str, text: str) -> Iterator[Span]:
    return (found.span(found.lastindex or 0) for found in re.finditer(pattern, text, re.ASCII))


def _is_token(user: str) -> bool:
    """Tell a token from a person's name in the user's place, as in `https://TOKEN@host`."""
    return looks_generated(user) or re.search(r"[A-Za-z0-9]{20}", user) is not None
