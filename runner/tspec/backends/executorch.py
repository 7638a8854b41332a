"""ExecuTorch's runtime, with the kernels of its Python package."""

import functools
import importlib.metadata

import torch
from executorch import runtime
from executorch.exir import EdgeProgramManager, to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from torch.torch_version import TorchVersion

from tspec.backends.errors import BackendMissing
from tspec.backends.exporting import Runtime, export
from tspec.backends.signatures import Arguments, Op

# ExecuTorch does not declare the torch that it was built for, so pip installs it beside any.
if TorchVersion(release := importlib.metadata.version("executorch")) >= "1.5" and torch.__version__ < "2.12":
    raise BackendMissing(
        f"ExecuTorch {release} fails correct ops on torch {torch.__version__}. Install torch 2.13, or the release of"
        " ExecuTorch that was made for your torch."
    )

set_threads = functools.cache(portable_lib._unsafe_reset_threadpool)  # once, since programs hold on to the pool


def load_edge(edge: EdgeProgramManager) -> Runtime:
    set_threads(torch.get_num_threads())
    results = len(edge.exported_program().graph_signature.user_outputs)
    program = runtime.Runtime.get().load_program(edge.to_executorch().buffer)
    program.load_method("forward")
    # The program owns its method's memory. Changed inputs and buffers come before the results.
    return lambda tensors: program.load_method("forward").execute(tensors)[-results:]


def prepare(op: Op, arguments: Arguments) -> Op:
    return export(op, arguments, lambda program: load_edge(to_edge_transform_and_lower(program)))
