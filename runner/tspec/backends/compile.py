"""torch.compile with Inductor, as one graph of static shapes."""

import contextlib
from typing import Any

import torch

from tspec.backends.errors import BackendMissing, Unsupported
from tspec.backends.signatures import Arguments, Op
from tspec.torch_internals.inductor import compile_graph, has_cpp_compiler

if not has_cpp_compiler():
    raise BackendMissing("The backend compile needs a C++ compiler. Install one (apt install g++), or name one in CXX.")


class Compiled(Exception):
    """Ends the call that compiles, before any kernel runs."""


def prepare(op: Op, arguments: Arguments) -> Op:
    runs = 0

    def inductor(graph: torch.fx.GraphModule, examples: list[Any]) -> Op:
        if all(node.op in ("placeholder", "output") for node in graph.graph.nodes):
            return graph
        kernel = compile_graph(graph, examples)

        def counted(*inputs: Any) -> Any:
            nonlocal runs
            runs += 1
            if runs == 1:
                raise Compiled
            return kernel(*inputs)

        return counted

    def entry(*args: Any, **kwargs: Any) -> Any:
        return op(*args, **kwargs)

    entry.__code__ = entry.__code__.replace()  # Dynamo allows each code object only a few compilations
    compiled = torch.compile(entry, backend=inductor, fullgraph=True, dynamic=False)

    def call(*args: Any, **kwargs: Any) -> Any:
        before = runs
        result = compiled(*args, **kwargs)
        if runs == before:
            raise Unsupported("no compiled graph ran")
        return result

    with contextlib.suppress(Compiled):
        call(*arguments[0], **arguments[1])
    return call
