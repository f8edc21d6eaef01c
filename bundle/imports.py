"""Run by the bundle's Python. Imports all of neutop, and all that it imports inside functions."""

import ast
import importlib
import inspect
import pkgutil

import neutop

for found in pkgutil.walk_packages(neutop.__path__, "neutop."):
    module = importlib.import_module(found.name)
    with open(inspect.getfile(module), "rb") as file:
        source = ast.parse(file.read())
    for node in ast.walk(source):
        if isinstance(node, ast.Import):
            for alias in node.names:
                importlib.import_module(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.module and node.module != "_typeshed":
            __import__(node.module, fromlist=[alias.name for alias in node.names])
