"""ONNX Runtime on the CPU, through torch.onnx."""

import importlib
import os
from typing import Any

import torch
from torch.export import ExportedProgram

from tspec.backends.exporting import Runtime, export
from tspec.backends.signatures import Arguments, Op
from tspec.torch_internals.pytrees import tree_leaves

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
onnxruntime = importlib.import_module("onnxruntime")
importlib.import_module("onnxscript")  # which torch.onnx would miss only in the middle of an export


def start_session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # an error comes as an exception too
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def as_in_torch(output: torch.Tensor, traced: torch.Tensor) -> torch.Tensor:
    in_pairs = traced.is_complex() and output.shape[-1:] == (2,)
    return torch.view_as_complex(output.clone()) if in_pairs else output.clone()


def load(program: ExportedProgram) -> Runtime:
    results = len(program.graph_signature.user_outputs)
    traced = [node.meta["val"] for node in tree_leaves(program.graph.output_node().args)[-results:]]
    model = torch.onnx.export(program, dynamo=True, verbose=False)
    assert model is not None
    model.initialize_inference_session(start_session)
    return lambda tensors: [as_in_torch(*pair) for pair in zip(model(*tensors), traced, strict=True)]


def prepare(op: Op, arguments: Arguments) -> Op:
    return export(op, arguments, load)
