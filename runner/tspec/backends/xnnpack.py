"""ExecuTorch, with all that XNNPACK can take delegated to it."""

import re

from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.exir.lowered_backend_module import get_lowered_submodules
from torch.export import ExportedProgram

from tspec.backends.errors import Unsupported
from tspec.backends.executorch import load_edge
from tspec.backends.exporting import Runtime, export
from tspec.backends.profiles import Profiles
from tspec.backends.signatures import Arguments, Op


def computing_ops(program: ExportedProgram) -> set[str]:
    """The names of its ops, but for those that only move data."""
    ops = [node.target for node in program.graph.nodes if hasattr(node.target, "overloadpacket")]
    names = {op.name().partition(".")[0] for op in ops}
    return {name for name in names if not re.search(r"_copy$|clone", name)}


def delegate(program: ExportedProgram) -> Runtime:
    # By default a matrix product is delegated only with a constant weight, which a function does not have.
    partitioner = XnnpackPartitioner(force_non_static_weights_for_f32_linear=not program.state_dict)
    edge = to_edge_transform_and_lower(program, partitioner=[partitioner])
    delegated = [part.original_module for _, part, _ in get_lowered_submodules(edge.exported_program().graph_module)]
    left = computing_ops(edge.exported_program())
    if not delegated or (left and not any(map(computing_ops, delegated))):
        raise Unsupported(f"nothing was delegated: XNNPACK declined {', '.join(sorted(left)) or 'the graph'}")
    return load_edge(edge)


def prepare(op: Op, arguments: Arguments, profiles: Profiles) -> Op:
    return export(op, arguments, profiles, delegate)
