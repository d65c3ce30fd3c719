import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_packages():
    """Late imports count too, since they fail only when a feature is used."""
    for file in (*ROOT.glob("supervisor/**/*.py"), *ROOT.glob("notifiers/**/*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_third_party_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [group for name, group in project["optional-dependencies"].items() if name != "dev"]
    declared = {canonical(each) for group in (project["dependencies"], *extras) for each in group}
    foreign = {*imported_packages()} - sys.stdlib_module_names - {"hi_codex", "hi_codex_notifiers"}
    providers = packages_distributions()
    undeclared = {
        name for name in foreign if not declared & {*map(canonical, providers.get(name, [name]))}
    }
    assert foreign and undeclared == set()
