"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported(path):
    """Every import, also those within functions or only for type checkers."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_imports_form_a_circle():
    graph = {name: set(imported(path)) & MODULES.keys() for name, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_one_module_touches_numbas_private_parts():
    def is_private(name):
        return name.startswith(("numba.", "llvmlite")) and name != "numba.core"  # the last for its public events

    assert [name for name, path in MODULES.items() if any(map(is_private, imported(path)))] == [
        "resonant.compiled.internals"
    ]
