"""Starts ONNX Runtime, which needs no exporter."""

import importlib
import os
from typing import Any

import torch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
onnxruntime = importlib.import_module("onnxruntime")


def start_session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # an error comes as an exception too
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
