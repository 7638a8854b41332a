"""The small changes to a kernel's source. Each rule takes a node of the syntax tree, and yields what may replace it."""

import ast
import copy
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

OTHER_OPERATOR = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
}
OTHER_FUNCTION = {
    "amax": "amin",
    "max": "min",
    "maximum": "minimum",
    "minimum": "maximum",
    "sum": "mean",
    "mean": "sum",
    "exp": "exp2",
    "exp2": "exp",
    "log": "log2",
    "log1p": "log",
    "sqrt": "rsqrt",
    "rsqrt": "sqrt",
}
OTHER_COMPARISON = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
DROPPABLE_METHODS = ("abs", "clamp", "clamp_min", "clamp_max", "masked_fill", "detach")
CASTS = ("float", "double", "to", "cast")


def swap_operator(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in OTHER_OPERATOR:
        yield _with(node, op=OTHER_OPERATOR[type(node.op)]())
    if _method(node) in OTHER_FUNCTION:
        yield _with(node, func=_with(node.func, attr=OTHER_FUNCTION[_method(node)]))


def drop_term(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div):
        yield node.left
        if isinstance(node.op, ast.Add | ast.Mult):
            yield node.right
    if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not) and not _is_number(node.operand):
        yield node.operand
    if isinstance(node, ast.AugAssign):
        yield ast.Pass()
    if _method(node) in DROPPABLE_METHODS:
        yield node.func.value


def change_constant(node: ast.AST) -> Iterator[ast.AST]:
    if _is_number(node):
        is_fraction = isinstance(node.value, float) and node.value != 0
        yield ast.Constant(float(f"{node.value * 1.1:.6g}") if is_fraction else node.value + 1)
    if isinstance(node, ast.Attribute) and node.attr == "inf":
        yield ast.Constant(0.0)


def drop_cast(node: ast.AST) -> Iterator[ast.AST]:
    if _method(node) in CASTS:
        yield node.func.value


def change_bound(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in OTHER_COMPARISON:
        yield _with(node, ops=[OTHER_COMPARISON[type(node.ops[0])]()])
        yield _with(node, comparators=[_one_less(node.comparators[0])])
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("range", "tl.range", "tl.static_range"):
        arguments = list(node.args)
        stop = 0 if len(arguments) == 1 else 1
        arguments[stop] = _one_less(arguments[stop])
        yield _with(node, args=arguments)


RULES = {
    "operator": swap_operator,
    "term": drop_term,
    "constant": change_constant,
    "cast": drop_cast,
    "bound": change_bound,
}


class Mutation(NamedTuple):
    file: Path
    function: str
    kind: str
    old: ast.AST
    new: ast.AST

    @property
    def name(self) -> str:
        place = f"{self.file.name}:{self.old.lineno}:{self.old.col_offset + 1}"
        return f"{place} {self.function}: `{ast.unparse(self.old)}` -> `{ast.unparse(self.new)}`"

    def source(self) -> str:
        """The whole file, with this one change."""
        old, lines = self.old, self.file.read_bytes().splitlines(keepends=True)
        before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
        after = lines[old.end_lineno - 1][old.end_col_offset :] + b"".join(lines[old.end_lineno :])
        new = ast.unparse(self.new)
        if isinstance(self.new, ast.expr):
            new = f"({new})"
        return before.decode() + new + after.decode()


def mutations_of(file: Path, lines: Collection[int], *, only_jitted: bool) -> list[Mutation]:
    """Every mutation that starts on one of these lines, in the body of a function or method."""
    found = {}
    for function in _functions(ast.parse(file.read_bytes())):
        if only_jitted and not any("triton.jit" in ast.unparse(each) for each in function.decorator_list):
            continue
        nodes = (node for statement in function.body for node in _walk(statement) if node.lineno in lines)
        for node in nodes:
            for kind, rule in RULES.items():
                for new in rule(node):
                    mutation = Mutation(file, function.name, kind, node, new)
                    found[mutation.name] = mutation  # Dropping either side of `x * x` is one mutation.
    return list(found.values())


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[ast.FunctionDef]:
    for node in scope.body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node)


def _walk(node: ast.AST) -> Iterator[ast.stmt | ast.expr]:
    """The statements and expressions in this one, apart from those that only check or complain."""
    if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr):
        return
    if isinstance(node, ast.stmt | ast.expr):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from _walk(child)


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _method(node: ast.AST) -> str | None:
    """The `name` of a call `something.name(...)`."""
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _one_less(node: ast.expr) -> ast.expr:
    return ast.BinOp(node, ast.Sub(), ast.Constant(1))
