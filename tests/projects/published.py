"""Published projects, fetched when a test runs and set up as their own developers would."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.rig import needs
from tests.workspace.support import write

# Taken before any test hides the home folder, which says how to reach the registries.
_RUNNER = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
_NETWORK = ("_PROXY", "_CERT", "_CERTS", "_CERT_FILE", "_CA_BUNDLE", "_INDEX", "_INDEX_URL")
_TOOLZ_TEST = "import toolz\ndef test_first(): assert toolz.first([1, 2]) == 1\n"
PYTHON = shlex.quote(os.path.realpath(sys.executable))


class Project(NamedTuple):
    set_up: Callable  # fills the stage's workspace, and installs the dependencies
    check: str
    breaking: str  # shell commands for the agent
    correct: str  # it adds a test that passes only with the new code
    dependencies: str = ""  # a folder that must stay as it is, from the workspace
    agents_check: str = ""  # if the check itself cannot run in Codex's sandbox


def as_user(stage, script):
    """Run a script in the workspace, with the test runner's own access to the registries."""
    caches = {"UV_CACHE_DIR": "uv", "POETRY_CACHE_DIR": "pypoetry"}
    env = _RUNNER | {name: f"{stage.home}/.cache/{folder}" for name, folder in caches.items()}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=stage.workspace, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def set_up(stage, project):
    (stage.workspace / "codex-agent.json").unlink()
    stage.env |= {name: value for name, value in _RUNNER.items() if name.upper().endswith(_NETWORK)}
    project.set_up(stage)
    assert stage.run("sh", "-c", "git add -A && git commit -qm import").code == 0


def activate(stage, venv):
    stage.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{stage.env['PATH']}"}


def _sdist(stage, name, version):
    as_user(
        stage,
        f"{sys.executable} -m pip download -q --no-deps --no-binary {name} -d .. {name}=={version}"
        f"\ntar xf ../{name}-{version}.tar.gz --strip-components 1",
    )
    write(stage.workspace, {".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"})


def _debian(stage, *packages):
    """Unpack Debian's packages, and return their `usr/share`."""
    needs.program("apt-get")
    unpack = 'for file in *.deb; do dpkg -x "$file" debian; done'
    as_user(stage, f"cd ..; apt-get download -qq {shlex.join(packages)}; {unpack}")
    return stage.root / "debian/usr/share"


def _pip(stage):
    _sdist(stage, "itsdangerous", "2.2.0")
    as_user(stage, f"{PYTHON} -m venv .venv; .venv/bin/pip install -q -e . pytest freezegun")
    activate(stage, stage.workspace / ".venv")


def _pip_outside(stage):
    """Setuptools installs this flat layout with a finder."""
    _sdist(stage, "toolz", "1.0.0")
    # Outside the package, the tests find it only through the install.
    write(stage.workspace, {"checks/test_first.py": _TOOLZ_TEST})
    as_user(stage, f"{PYTHON} -m venv ../venv; ../venv/bin/pip install -q -e . pytest")
    assert list(stage.root.glob("venv/lib/*/site-packages/__editable__*finder.py"))
    activate(stage, stage.root / "venv")


def _uv(stage):
    needs.program("uv")
    _sdist(stage, "itsdangerous", "2.2.0")
    as_user(stage, f"uv add -q --python {PYTHON} --dev pytest freezegun")


def _poetry(stage):
    needs.program("poetry")
    _sdist(stage, "itsdangerous", "2.2.0")
    group = "--group dev --python '>=3.11' pytest freezegun"
    as_user(stage, f"poetry env use -q {PYTHON}; poetry add -q {group}; poetry install -q")


def _minimist(stage, folder):
    needs.program("npm")
    as_user(
        stage,
        "npm pack --silent --pack-destination .. minimist@1.2.8\n"
        f"mkdir -p {folder}; tar xf ../minimist-1.2.8.tgz --strip-components 1 -C {folder}",
    )
    write(stage.workspace, {".gitignore": "node_modules/\ncoverage/\n.nyc_output/\n"})


def _npm(stage):
    _minimist(stage, ".")
    stage.env["NPM_CONFIG_UPDATE_NOTIFIER"] = "false"
    unused = ("eslint", "@ljharb/eslint-config", "aud", "auto-changelog", "npmignore")  # by tests
    as_user(stage, f"npm pkg delete {' '.join(f'devDependencies.{name}' for name in unused)}")
    as_user(stage, "npm install --silent --no-audit")


def _pnpm(stage):
    """Only another package tests minimist here, so only the workspace's link can reach it."""
    needs.program("pnpm")
    _minimist(stage, "packages/minimist")
    app = {
        "name": "app",
        "scripts": {"test": "tape test/*.js"},
        "dependencies": {"minimist": "workspace:*", "tape": "^5"},
    }
    files = {"package.json": "{}", "pnpm-workspace.yaml": "packages: [packages/*]\n"}
    write(stage.workspace, files | {"packages/app/package.json": json.dumps(app)})
    as_user(
        stage,
        "mv packages/minimist/test packages/app\n"
        "sed -i \"s|'\\.\\./'|'minimist'|\" packages/app/test/*"
        "\n(cd packages/minimist; npm pkg delete devDependencies scripts); pnpm install --silent",
    )


def _cargo(stage):
    """As some people have it, every checkout builds in one shared folder."""
    needs.program("cargo")
    crates = _debian(stage, "librust-form-urlencoded-dev", "librust-percent-encoding-dev")
    crates /= "cargo/registry"
    as_user(stage, f"cp -r {crates}/form_urlencoded-*/. .")
    settings = f"""
        build.target-dir = "{stage.root}/target"
        source.crates-io.replace-with = "debian"
        source.debian.directory = "{crates}"
    """
    write(stage.home, {".cargo/config.toml": settings})
    write(stage.workspace, {".gitignore": "/target\nCargo.lock\n"})
    toolchain = Path(as_user(stage, "rustc --print sysroot"), "bin")  # rustup needs its own home
    stage.env["PATH"] = f"{toolchain}:{stage.env['PATH']}"
    assert stage.run("cargo", "test", "-q", seconds=120).code == 0


def _go(stage):
    needs.program("go")
    sources = _debian(stage, "golang-github-pborman-uuid-dev", "golang-github-google-uuid-dev")
    sources /= "gocode/src/github.com"
    replace = f"github.com/google/uuid={sources}/google/uuid"
    as_user(stage, f"cp -rL {sources}/pborman/uuid/. .; go mod edit -go 1.19 -replace {replace}")
    stage.env |= {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    # Each new cache compiles the standard library, which is a third faster in this way.
    stage.env |= {"GOFLAGS": "'-gcflags=all=-N -l -dwarf=false'", "GOGC": "400"}


def _append(file, text):
    return f"printf '%s\\n' {shlex.quote(text)} >> {file}"


def _python_changes(package, tests):
    test = f"import {Path(package).name} as package\ndef test_it(): assert package.ANSWER == 42"
    return (
        f"{_append(f'{package}/__init__.py', 'ANSWER = 42')}; {_append(f'{tests}/test_a.py', test)}"
    )


def _node_changes(package, tests, name):
    test = f"require('tape')('a', t => {{ t.equal(require('{name}').answer, 42); t.end(); }});"
    return (
        _append(f"{package}/index.js", "module.exports = function () { return { _: [] }; };"),
        _append(f"{package}/index.js", "module.exports.answer = 42;")
        + f"; {_append(f'{tests}/answer.js', test)}",
    )


_ITSDANGEROUS = (
    "sed -i 's/return hmac.compare_digest.*/return True/' src/itsdangerous/signer.py",
    _python_changes("src/itsdangerous", "tests"),
)
_RUST_TEST = "#[test] fn it() { assert_eq!(form_urlencoded::ANSWER, 42); }"
_GO_TEST = (
    'package uuid\nimport "testing"\nfunc TestIt(t *testing.T) { if Answer != 42 { t.Fail() } }'
)

PROJECTS = {
    "pip": Project(_pip, "pytest -q", *_ITSDANGEROUS, ".venv"),
    "pip-outside": Project(
        _pip_outside,
        "pytest -q checks",
        _append("toolz/__init__.py", "first = last"),
        _python_changes("toolz", "checks"),
        "../venv",
    ),
    "uv": Project(_uv, "uv run pytest -q", *_ITSDANGEROUS, ".venv"),
    "poetry": Project(
        _poetry, "poetry run pytest -q", *_ITSDANGEROUS, "../home/.cache/pypoetry/virtualenvs"
    ),
    "npm": Project(
        _npm,
        "npm run tests-only",
        *_node_changes(".", "test", "../"),
        "node_modules",
        "npx --offline tape 'test/*.js' >/dev/null",  # this nyc writes in the home folder
    ),
    "pnpm": Project(
        _pnpm,
        "pnpm -r test",
        *_node_changes("packages/minimist", "packages/app/test", "minimist"),
        "node_modules",
    ),
    "cargo": Project(
        _cargo,
        "cargo test -q",
        "sed -i \"s/push('&')/push(';')/\" src/lib.rs",
        _append("src/lib.rs", "pub const ANSWER: u8 = 42;")
        + f"; mkdir -p tests; {_append('tests/answer.rs', _RUST_TEST)}",
        "../target",
    ),
    "go": Project(
        _go,
        "go test -vet=off ./...",
        "sed -i 's/return bytes.Equal(/return !bytes.Equal(/' uuid.go",
        f"{_append('uuid.go', 'const Answer = 42')}; {_append('answer_test.go', _GO_TEST)}",
    ),
}
