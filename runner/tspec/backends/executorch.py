"""ExecuTorch's runtime, with the kernels of its Python package."""

import functools
import importlib.metadata

import torch
from executorch import runtime
from executorch.exir import EdgeProgramManager, to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from torch.torch_version import TorchVersion

from tspec.backends.errors import BackendMissing, Unsupported
from tspec.backends.exporting import Runtime, export
from tspec.backends.profiles import Profiles
from tspec.backends.signatures import Arguments, Op

# ExecuTorch does not declare the torch that it was built for, so pip installs it beside any.
if TorchVersion(release := importlib.metadata.version("executorch")) >= "1.5" and torch.__version__ < "2.12":
    raise BackendMissing(
        f"ExecuTorch {release} fails correct ops on torch {torch.__version__}. Install torch 2.13, or the release of"
        " ExecuTorch that was made for your torch."
    )

MOST_PLANNED_BYTES = 8 << 30
set_threads = functools.cache(portable_lib._unsafe_reset_threadpool)  # once, since programs hold on to the pool


def load_edge(edge: EdgeProgramManager) -> Runtime:
    set_threads(torch.get_num_threads())
    results = len(edge.exported_program().graph_signature.user_outputs)
    lowered = edge.to_executorch()
    # It plans its memory for all dynamic dims at their greatest, though `where` may keep them from being so at once.
    if (planned := sum(lowered.executorch_program.execution_plan[0].non_const_buffer_sizes)) > MOST_PLANNED_BYTES:
        raise Unsupported(f"it would set aside {planned >> 30} GiB for tensors")
    program = runtime.Runtime.get().load_program(lowered.buffer)
    program.load_method("forward")
    # The program owns its method's memory. Changed inputs and buffers come before the results.
    return lambda tensors: program.load_method("forward").execute(tensors)[-results:]


def prepare(op: Op, arguments: Arguments, profiles: Profiles) -> Op:
    return export(op, arguments, profiles, lambda program: load_edge(to_edge_transform_and_lower(program)))
