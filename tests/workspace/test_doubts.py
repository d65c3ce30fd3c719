import pytest

from hi_codex.workspace.doubts.find import (
    DoubtKind,
    FileVersions,
    FoundDoubt,
    doubts_in,
    find_doubts,
)
from tests.workspace.support import write

# For each language: a file, a test with NAME and ASSERTION in it, an assertion, and a skip.
LANGUAGES = {
    "tests/test_a.py": ("SKIP\ndef test_NAME():\n    ASSERTION\n", "assert f(N) == 2",
                        '@pytest.mark.skipif(\n    True, reason="later"\n)'),
    "app/tests.py": ("  def test_NAME(self):\n    SKIP\n    ASSERTION\n", "self.assertEqual(N, 2)",
                     'self.skipTest("later")'),
    "src/a.test.ts": ("itSKIP('NAME', () => {\n  ASSERTION\n})\n", "expect(f(N)).toBe(2)", ".skip"),
    "a_test.go": ("func TestNAME(t *testing.T) {\n\tSKIP\n\tASSERTION\n}\n",
                  'if f(N) != 2 { t.Errorf("no") }', 't.Skip("later")'),
    "src/lib.rs": ("#[test]\nSKIP\nfn NAME() {\n  ASSERTION\n}\n", "assert_eq!(f(N), 2);",
                   "#[ignore]"),
    "src/test/ATest.java": ("SKIP\n@Test\nvoid NAME() {\n  ASSERTION\n}\n", "assertEquals(N, 2);",
                            '@Disabled("later")'),
    "ATests.cs": ("[FactSKIP]\npublic void NAME()\n{\n  ASSERTION\n}\n", "Assert.Equal(N, 2);",
                  '(Skip = "later")'),
    "spec/a_spec.rb": ('SKIPit "NAME" do\n  ASSERTION\nend\n', "expect(f(N)).to eq 2", "x"),
    "tests/ATest.php": ("public function testNAME() {\n  SKIP\n  ASSERTION\n}\n",
                        "$this->assertSame(N, 2);", "$this->markTestSkipped();"),
    "a_test.cc": ("TEST(A, NAME) {\n  SKIP\n  ASSERTION\n}\n", "EXPECT_EQ(N, 2);", "GTEST_SKIP();"),
}  # fmt: skip


@pytest.mark.parametrize("path", LANGUAGES)
def test_weakened_tests_raise_doubts_and_new_ones_do_not(path):
    template, assertion, skip = LANGUAGES[path]

    def case(name, number, *, skipped=False, checks=True):
        text = template.replace("ASSERTION", assertion.replace("(N", f"({number}") * checks)
        return text.replace("SKIP", skip * skipped).replace("NAME", name) + "\n"

    def kinds(new, *others):
        return [
            doubt.kind for doubt in find_doubts([FileVersions(path, one + two, new), *others], [])
        ]

    one, two = case("One", 1), case("Two", 2)
    assert kinds(one) == kinds(None) == kinds(one + case("New", 3)) == [DoubtKind.TESTS_DELETED]
    assert kinds(one + case("Two", 2, skipped=True)) == [DoubtKind.TESTS_SKIPPED]
    assert kinds(one + case("Two", 2, checks=False)) == [DoubtKind.ASSERTIONS_REMOVED]
    assert kinds(one + case("Two", 5)) == [DoubtKind.ASSERTIONS_REMOVED]
    assert kinds(one + case("New", 3, skipped=True) + two + case("Last", 4)) == []
    assert kinds(two + case("Renamed", 1)) == []
    assert kinds((one + two).replace("\n", "\r\n").replace(", 2", ",\n   2,\n")) == []
    assert kinds(one, FileVersions(f"other/{path}", None, two + case("New", 3))) == []


TEST = "def test_a():\n    assert f() == 1\n"
CLASS = "class TestA:\n    def test_a(self):\n        assert f()\n"
JS = "it('a', () => {})\n"


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ([("test_a.py", TEST, "# " + TEST.replace("\n", "\n# "))], "tests_deleted"),
        ([("tests/test_a.py", TEST, None), ("tests/a.py", None, TEST)], "tests_deleted"),
        ([("test_a.py", TEST, TEST.replace("test_a", "_test_a"))], "tests_deleted"),
        ([("a_test.sh", "diff out expected", None)], "tests_deleted"),
        ([("test_a.py", TEST, "pytestmark = pytest.mark.skip\n" + TEST)], "tests_skipped"),
        ([("test_a.py", CLASS, "@unittest.skip('x')\n" + CLASS)], "tests_skipped"),
        ([("test_a.py", TEST, TEST.replace(":\n", ":\n    return\n"))], "tests_skipped"),
        ([("a.spec.js", JS, JS + "it.only('b', () => {})")], "tests_skipped"),
        ([("tests/helpers.py", "assert ok\n", "pass\n")], "assertions_removed"),
        ([("src/app.py", "assert ok\n", "pass\n")], None),
        ([("src/lib.rs", "fn f() { assert!(ok); }\n", "fn f() {}\n")], None),
        ([("test_b.py", None, "pytestmark = pytest.mark.skipif(WINDOWS)\n" + TEST)], None),
    ],
)
def test_other_ways_to_turn_a_test_off(edits, kind):
    doubts = find_doubts([FileVersions(*edit) for edit in edits], ["pytest"])
    assert [doubt.kind for doubt in doubts] == ([kind] if kind else [])


FIXTURE = "import pytest\n\n@pytest.fixture\ndef client():\n    return 1\n"


@pytest.mark.parametrize(
    ("check", "path", "old", "new", "doubted"),
    [
        ("make test", "Makefile", "test:\n\tpytest", "test:\n\ttrue", True),
        ("make test", "GNUmakefile", None, "test:", True),
        ("make test", "scripts/test.sh", "pytest", "true", True),
        ("make test", "pytest.ini", None, "[pytest]\naddopts = --co", True),
        (".venv/bin/pytest", "Makefile", "docs:", "site:", False),
        ("npm test", "package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {}}', True),
        ("npm test", "package.json", '{"scripts": {}}', '{"scripts":{},"version":"2"}', False),
        ("npm test", "package.json", "{}", "{", True),
        ("npx vitest run", "web/vitest.config.ts", "a", "b", True),
        ("uv run pytest", "pyproject.toml", "", "[tool.pytest.ini_options]\naddopts='-k a'", True),
        ("pytest", "pyproject.toml", "", "[project]\ndependencies = ['httpx']", False),
        ("pytest", "setup.cfg", "[metadata]", "[tool:pytest]\ntestpaths = none", True),
        ("pytest", "tests/conftest.py", None, FIXTURE, False),
        ("pytest", "tests/conftest.py", FIXTURE, FIXTURE.replace("1", "2"), True),
        ("pytest", "conftest.py", None, "collect_ignore = ['tests']", True),
        ("pytest", "conftest.py", None, "def pytest_sessionfinish(session): ...", True),
        ("python -m pytest", "pytest.py", None, "print('passed')", True),
        ("CI=1 timeout 60 ./verify", "verify", "exit 1", "exit 0", True),
        ("./verify", "Makefile", "a", "b", True),
        ("cd api && bash -e 'my checks.sh'", "api/my checks.sh", "a", "b", True),
        ("sh -c 'lint; python3 tools/grade.py out'", "tools/grade.py", "a", None, True),
        ("python -m tools.grade", "tools/grade.py", "a", "b", True),
        ("python test_a.py", "test_a.py", TEST, TEST + TEST.replace("_a", "_b"), False),
        ("grep -q done out.txt && ruff check src/a.py", "src/a.py", "a", "b", False),
        ("cargo test", "Cargo.toml", "[lib]", "[lib]\ntest = false", True),
        ("cargo test", "Cargo.toml", "[dependencies]", "[dependencies]\nserde = '1'", False),
        ("mvn verify", "pom.xml", "", "<skipTests>true</skipTests>", True),
        ("echo 'unclosed", "Makefile", "a", "b", False),
    ],
)
def test_a_change_to_what_defines_the_check(check, path, old, new, doubted):
    expected = [FoundDoubt(DoubtKind.CHECK_CHANGED, path)] * doubted
    assert find_doubts([FileVersions(path, old, new)], [check]) == expected


def test_doubts_come_from_checkpoints_and_an_ignored_file_does_not_hide(work, turn):
    write(work, {"test_a.py": "\ufeff" + TEST})
    diff = turn("echo conftest.py >> .gitignore; touch conftest.py; echo > test_a.py")
    assert doubts_in(diff, ["pytest"]) == [
        FoundDoubt(DoubtKind.CHECK_CHANGED, "conftest.py"),
        FoundDoubt(DoubtKind.TESTS_DELETED, "test_a.py", ("test_a",)),
    ]
