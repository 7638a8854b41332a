"""A backend's own code as one piece of source, for a script that runs without tspec."""

import ast
import inspect
from importlib import import_module
from types import ModuleType

from tspec.backends import errors


def standalone(*modules: ModuleType) -> str:
    """The imports of the modules, then their bodies, each after those of the tspec modules that it imports."""
    imports: dict[str, None] = {}
    bodies: dict[ModuleType, str] = {}

    def add(module: ModuleType) -> None:
        source = inspect.getsource(module)
        statements = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in statements:
            if not isinstance(node, ast.ImportFrom) or not (node.module or "").startswith("tspec."):
                imports[ast.unparse(node)] = None
            elif node.module == errors.__name__:
                bodies[errors] = inspect.getsource(errors.Unsupported)
            else:
                add(import_module(str(node.module)))
        bodies[module] = "\n".join(source.splitlines()[statements[-1].end_lineno :])

    for module in modules:
        add(module)
    return "\n\n\n".join(["\n".join(sorted(imports)), *(body.strip() for body in bodies.values())]) + "\n"
