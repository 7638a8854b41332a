"""ExecuTorch's runtime, with the kernels of its Python package."""

from collections.abc import Mapping

import torch
from executorch.exir import EdgeProgramManager, ExecutorchBackendConfig, to_edge_transform_and_lower

from tspec.backends.errors import Unsupported
from tspec.backends.executorch_runtime import load_forward
from tspec.backends.exporting import Runtime, Tensors, export
from tspec.backends.profiles import Profiles
from tspec.backends.runtime_call import in_runtime
from tspec.backends.signatures import Arguments, Op

MOST_PLANNED_BYTES = 8 << 30


def load_edge(edge: EdgeProgramManager) -> Runtime:
    results = len(edge.exported_program().graph_signature.user_outputs)
    lowered = edge.to_executorch(ExecutorchBackendConfig(emit_mutable_buffer_names=True))
    # It plans its memory for all dynamic dims at their greatest, though `where` may keep them from being so at once.
    if (planned := sum(lowered.executorch_program.execution_plan[0].non_const_buffer_sizes)) > MOST_PLANNED_BYTES:
        raise Unsupported(f"it would set aside {planned >> 30} GiB for tensors")
    loaded = load_forward(lowered.buffer)

    def run(tensors: Tensors, buffers: Mapping[str, torch.Tensor]) -> Tensors:
        method, _ = loaded
        for name, buffer in buffers.items():
            method.get_attribute(name).copy_(buffer)  # a view of the program's own memory
        outputs: Tensors = in_runtime(method, tensors)[-results:]  # changed inputs come first
        for name, buffer in buffers.items():
            buffer.copy_(method.get_attribute(name))
        return outputs

    return run


def prepare(op: Op, arguments: Arguments, profiles: Profiles) -> Op:
    return export(op, arguments, profiles, lambda program: load_edge(to_edge_transform_and_lower(program)))
