"""torch.compile with Inductor, as one graph of static shapes."""

import contextlib
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from tspec.backends.errors import Unsupported
from tspec.backends.signatures import Arguments, Op

# The caches of graphs are off, since an entry would outlive a change to a custom op. Compiled C++ is still reused.
INDUCTOR = {"fx_graph_cache": False, "compile_threads": 1, "fallback_random": True}
AUTOGRAD = {"enable_autograd_cache": False, "force_non_lazy_backward_lowering": True, "donated_buffer": False}


class Compiled(Exception):
    """Ends the call that compiles, before any kernel runs."""


def prepare(op: Op, arguments: Arguments) -> Op:
    runs = 0

    def inductor(graph: torch.fx.GraphModule, examples: list[Any]) -> Op:
        if all(node.op in ("placeholder", "output") for node in graph.graph.nodes):
            return graph
        with torch._inductor.config.patch(INDUCTOR), torch._functorch.config.patch(AUTOGRAD):
            kernel = torch._dynamo.lookup_backend("inductor")(graph, examples)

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
