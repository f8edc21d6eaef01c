"""No private name of a library is used. Ruff's SLF001 finds ``other._name``, and these tests find
what it does not: imports, ``self._name``, and overridden methods."""

import ast
import importlib
import inspect
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARIES = "textual", "rich", "ovsdbapp"
PRIVATE = r"(_[a-zA-Z]\w*)"
SOURCES = [
    path
    for top in ("node", "commands", "widgets", "console")
    for path in ROOT.glob(f"{top}/**/*.py")
]


@cache
def private_names(cls):
    """Those that the class defines, and those that its methods use on ``self``."""
    try:
        used = re.findall(rf"(?:self|super\(\))\.{PRIVATE}", inspect.getsource(cls))
    except OSError:  # A class that a function made has no source.
        used = []
    return {*used, *(name for name in vars(cls) if re.fullmatch(PRIVATE, name))}


def shared_with_a_library(cls):
    bases = [base for base in cls.__mro__ if base.__module__.split(".")[0] in LIBRARIES]
    if not bases:
        return set()
    ours = re.findall(rf"(?:self\.|super\(\)\.|def |\n    ){PRIVATE}", inspect.getsource(cls))
    return set(ours) & set().union(*map(private_names, bases))


def test_no_subclass_uses_or_replaces_a_private_name_of_its_base():
    found, checked = {}, set()
    for path in SOURCES:
        if re.search(r"(?m)^class \w+\(", path.read_text()):
            name = ".".join(("neutop", *path.relative_to(ROOT).with_suffix("").parts))
            module = importlib.import_module(name.removesuffix(".__init__"))
            for _, cls in inspect.getmembers(module, inspect.isclass):
                if cls.__module__ == module.__name__:
                    checked.add(cls.__name__)
                    if names := shared_with_a_library(cls):
                        found[cls.__name__] = names
    assert "NeutopApp" in checked
    assert found == {}


def test_a_private_method_and_a_private_attribute_are_found():
    from textual.app import App

    class Bad(App):
        def _handle_exception(self, error):
            self._exit = self._ours = True

    assert shared_with_a_library(Bad) == {"_handle_exception", "_exit"}


def test_nothing_private_is_imported():
    imported = set()
    for path in (*SOURCES, *ROOT.glob("tests/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.update(f"{node.module}.{alias.name}" for alias in node.names)
    ours = {name for name in imported if name.split(".")[0] in LIBRARIES}
    assert "textual.app.App" in ours
    assert [name for name in ours if re.search(rf"\.{PRIVATE}", name)] == []
