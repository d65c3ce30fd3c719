"""The rules of the layout that `lint-imports` cannot state."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import grimp

import hi_codex

PACKAGE = Path(hi_codex.__file__).parent


def test_no_module_of_a_run_is_in_an_import_circle():
    graph = grimp.build_graph("hi_codex", cache_dir=None)
    modules = graph.find_descendants("hi_codex.run")
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(modules) > 30


def test_no_folder_holds_more_than_thirty_modules():
    modules = (path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py")
    counts = Counter(path.parent for path in modules)
    assert {folder: count for folder, count in counts.items() if count > 30} == {}


def test_each_package_says_what_belongs_there():
    docstrings = {
        path.parent.name: ast.get_docstring(ast.parse(path.read_text(encoding="utf-8")))
        for path in PACKAGE.rglob("__init__.py")
    }
    assert [name for name, text in docstrings.items() if not (text or "").endswith(".")] == []
