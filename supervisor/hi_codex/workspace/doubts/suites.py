"""The tests, skips and assertions in a source file, found line by line in any common language."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection

_SOURCE = r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|swift|php|exs|dart|c|cc|cpp|sh|bats)$"
_TEST_NAME = re.compile(
    rf"((^|/)(test[_-][^/]*|tests?)|[._-](tests?|spec|cy)|\w(Tests?|Spec)|[a-z]IT){_SOURCE}"
)
_IN_TEST_FOLDER = re.compile(rf"(^|/)(tests?|Tests|specs?|__tests__|e2e)/.*{_SOURCE}")
# A runner finds tests in these languages by the file's name, so `test_a.py` moved to `a.py` is off.
_FOUND_BY_NAME = (".py", ".go")

_QUOTED = r"""(?:"([^"]+)"|'([^']+)'|`([^`]+)`)"""
_TEST = re.compile(
    r"(?:(?:public|async|static)\s+)*(?:def|func|function|void)\s+((?:test|Test|Fuzz)\w*)"
    r"|(?:[xf]?it|x?test|x?specify|x?scenario|testWidgets|@test|TEST_CASE)"
    rf"(?:\.\w+)*[ (]\s*{_QUOTED}"
    r"|(?:TYPED_)?TEST(?:_[FP])?\((\w+,\s*\w+)"
)
# In Java, Rust, C# and Swift an annotation makes a test of the function after it.
_ANNOTATION = re.compile(
    r"@(Parameterized|Repeated)?Test\b|#\[(\w+::)?(rs)?test\b|\[(Fact|Theory|Test\w*)[\](,]"
)
_FUNCTION = re.compile(r"(?:^|\s)(?:`([^`]+)`|(\w+))\s*\(")
_DECORATORS = ("@", "#[", "[")
_COMMENT = re.compile(r"#(?!\[|!\[)|//(?!go:build| \+build)|/\*|\*( |/|$)")

_SKIP = re.compile(
    r"\b(mark|pytest|unittest|self)\.(skip\w*|xfail|importorskip|expectedFailure)\b|\bSkipTest\b"
    r"|^@(skip\w*|expectedFailure|Disabled\w*|Ignore|tag :skip)\b|\bassume(True|False)\("
    r"|\b(it|test|this)(\.\w+)?\.(skip\w*|todo|fixme|fail\w*)\b|^x(it|test|specify|scenario)\b"
    r"|\b[tb]\.Skip(f|Now)?\(|^#\[(ignore|should_panic)|^\[Ignore|\bSkip\s*=|\bskip:\s*(?!false)\S"
    r"|^(skip|pending)\b(?!\s*[=.:])|\bmarkTest(Skipped|Incomplete)\b|\bGTEST_SKIP|\bXCTSkip"
    r"|\bDISABLED_|^return;?$"
)
# These turn off other tests than the one that they stand beside.
_WIDE_SKIP = re.compile(
    r"\b(it|test|describe|context|suite)\.only\b|\b(describe|context|suite)\.(skip|todo)\w*\b"
    r"|^(fit|fdescribe|xdescribe|xcontext)[ (]|^pytestmark\b.*(skip|xfail)|^__test__\s*=\s*False"
    r"|^//(go:build| \+build)|^@moduletag :skip"
)
_CLASS = re.compile(r"(\w+\s+)*(class|mod)\s")
_ASSERTION = re.compile(
    r"(^|[\s.:>{(])(assert|refute|Assert|XCTAssert)\w*[\s.(!]|\b(ASSERT|EXPECT)_\w+\("
    r"|\bexpect\s*[({]|\b(REQUIRE|CHECK)\w*\(|\brequire\.[A-Z]\w*\(|\bpytest\.(raises|warns)\("
    r"|\bt\.(Error|Fatal|Fail)\w*\(|\.should\b|\bt\.(is|true|false|deepEqual|throws)\("
)
_LAYOUT = re.compile(r"""[\s"'`(),;]+""")  # what a formatter may change
_LONGEST_LINE, _LONGEST_STATEMENT = 1000, 40


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    body: str  # without the name, to know a test that was only renamed
    skips: int
    assertions: list[str]


@dataclasses.dataclass
class Suite:
    tests: dict[tuple[str, int], Case] = dataclasses.field(default_factory=dict)  # names repeat
    wide_skips: list[str] = dataclasses.field(default_factory=list)
    loose_assertions: list[str] = dataclasses.field(default_factory=list)  # before any test
    lines: dict[str, str] = dataclasses.field(default_factory=dict)  # each assertion as written

    def assertions(self, without: Collection[tuple[str, int]] = ()) -> list[str]:
        left_out = set(without)
        kept = (test for key, test in self.tests.items() if key not in left_out)
        return self.loose_assertions + [one for test in kept for one in test.assertions]


def is_test_file(path: str) -> bool:
    return _TEST_NAME.search(path) is not None


def may_hold_tests(path: str) -> bool:
    return is_test_file(path) or path.endswith(".rs") or _IN_TEST_FOLDER.search(path) is not None


def read_suite(path: str, text: str) -> Suite:
    lines = [line.strip()[:_LONGEST_LINE] for line in text.splitlines()]
    lines = [line for line in lines if not _COMMENT.match(line)]
    runs = is_test_file(path) or not path.endswith(_FOUND_BY_NAME)
    starts = _test_starts(lines) if runs else []
    suite, seen = Suite(), Counter[str]()
    bounds = [*(start for start, _ in starts), len(lines)]
    if is_test_file(path) or _IN_TEST_FOLDER.search(path):  # elsewhere in Rust it is no test code
        suite.loose_assertions = _assertions(lines[: bounds[0]], suite)
    for (start, name), end in zip(starts, bounds[1:], strict=True):
        block = lines[start:end]
        body = _LAYOUT.sub("", "".join(block).replace(name, "", 1))
        skips = sum(1 for line in block if _SKIP.search(line))
        suite.tests[name, seen[name]] = Case(name, body, skips, _assertions(block, suite))
        seen[name] += 1
    suite.wide_skips = [
        line
        for at, line in enumerate(lines)
        if _WIDE_SKIP.search(line)
        or (
            _SKIP.search(line) and (at < bounds[0] or _CLASS.match("".join(lines[at + 1 : at + 2])))
        )
        if not line.startswith("return")
    ]
    return suite


def _test_starts(lines: list[str]) -> list[tuple[int, str]]:
    """Return each test's first line, counting its decorators, and its name."""
    starts, annotated, previous = [], False, -1
    decorators_from: int | None = None
    for at, line in enumerate(lines):
        annotated = annotated or _ANNOTATION.match(line) is not None
        found = _TEST.match(line)
        if annotated and not found and (line.endswith("{") or not line.startswith(_DECORATORS)):
            found = _FUNCTION.search(line)
        if found:
            first = at if decorators_from is None else decorators_from
            starts.append((max(first, previous + 1), next(filter(None, found.groups()))))
            annotated, previous, decorators_from = False, at, None
        elif (not line and not annotated) or _CLASS.match(line):
            decorators_from = None
        elif decorators_from is None and line.startswith(_DECORATORS):
            decorators_from = at
    return starts


def _assertions(lines: list[str], suite: Suite) -> list[str]:
    found = []
    for at, line in enumerate(lines):
        if _ASSERTION.search(line) and not line.startswith(("import ", "from ", "use ")):
            statement: list[str] = []
            depth = 0
            for part in lines[at : at + _LONGEST_STATEMENT]:
                if statement and depth <= 0 and not part.startswith("."):
                    break
                statement.append(part)
                depth += sum(map(part.count, "([")) - sum(map(part.count, ")]"))
            found.append(_LAYOUT.sub("", "".join(statement)))
            suite.lines[found[-1]] = " ".join(statement)[:200]
    return found
