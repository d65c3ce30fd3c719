"""Which check a project's files suggest."""

import json

import pytest

from hi_codex.workspace.usual_checks import usual_checks
from tests.workspace.support import write

PYTHON = {"pyproject.toml": '[project]\nname = "a"\n', "tests/test_a.py": ""}
VENV = {".venv/pyvenv.cfg": ""}
MODULES = {"node_modules/a/index.js": ""}
PLACEHOLDER = 'echo "Error: no test specified" && exit 1'


def node(test, **more):
    manifest = {"scripts": {"test": test}, "devDependencies": {"tape": "5"}, **more}
    return {"package.json": json.dumps(manifest, indent=1)}


def found(folder, files):
    write(folder, files)
    return usual_checks(folder, [*files])


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("files", "first"),
    [
        (PYTHON, ("pytest -q", "")),
        (PYTHON | VENV, (".venv/bin/python -m pytest -q", "")),
        (PYTHON | VENV | {"uv.lock": ""}, ("uv run pytest -q", "")),
        (PYTHON | {"uv.lock": ""}, ("uv run pytest -q", "uv sync")),
        (PYTHON | {"pyproject.toml": "[tool.poetry]\na = 1\n"}, ("poetry run pytest -q", "")),
        (node("tape") | MODULES, ("npm test", "")),
        (node("tape"), ("npm test", "npm install")),
        (node("node --test", devDependencies={}), ("npm test", "")),
        (node("jest") | MODULES | {"yarn.lock": ""}, ("yarn test", "")),
        (node("jest", packageManager="pnpm@10.0.0"), ("pnpm test", "pnpm install")),
        (node("jest", packageManager="rm -r .@1") | MODULES, ("npm test", "")),
        (node("react-scripts test") | MODULES, ("CI=true npm test", "")),
        (
            node(PLACEHOLDER)
            | {"pnpm-workspace.yaml": "", "a/package.json": node("tape")["package.json"]},
            ("pnpm -r test", "pnpm install"),
        ),
        (node(PLACEHOLDER) | {"Makefile": "all:\n\tcc\nlint test: all\n"}, ("make test", "")),
        ({"Cargo.toml": "", "tools/test_a.py": ""}, ("cargo test", "")),
        ({"go.mod": "", "Makefile": "test:\n"}, ("go test ./...", "")),
        ({"Makefile": "check:\n\tsh t.sh\n"}, ("make check", "")),
    ],
)
def test_the_likeliest_check_comes_first(files, first, saved, tmp_path):
    assert found(tmp_path, {name: saved(text) for name, text in files.items()})[0] == first


@pytest.mark.parametrize(
    "files",
    [
        *map(node, (PLACEHOLDER, "exit 0", "echo none", "jest --watchAll", "", 3)),
        {"package.json": "[{"},
        {"pyproject.toml": "[project]\n", "a.py": ""},
        {"Makefile": "test := 1\n# test:\n.PHONY: test\nall:\n\ttest: x\n"},
    ],
)
def test_what_tests_nothing_is_no_check(files, tmp_path):
    assert found(tmp_path, files) == []


def test_a_fresh_python_clone_can_install_what_its_tests_need(tmp_path):
    files = {"pyproject.toml": "[project.optional-dependencies]\ntest = []\n"}
    files |= {"requirements/tests.txt": "", "requirements-dev.txt": ""}
    assert found(tmp_path, PYTHON | files)[-1].setup == (
        "python3 -m venv .venv && "
        ".venv/bin/python -m pip install -q -r requirements/tests.txt -e '.[test]' pytest"
    )


def test_npms_surrounding_scripts_are_left_out_only_as_a_second_choice(tmp_path):
    files = node("", scripts={"test": "tape", "posttest": "npm audit"}) | MODULES
    assert found(tmp_path, files)[:2] == [("npm test", ""), ("npm test --ignore-scripts", "")]
