"""Starts ONNX Runtime, which needs no exporter."""

import importlib
import os
import re
from typing import Any

import torch

from tspec.backends.runtime_call import in_runtime

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
onnxruntime = importlib.import_module("onnxruntime")


class Session(onnxruntime.InferenceSession):  # type: ignore[misc, name-defined]
    """Marks the runtime's own call, on arrays or on the values that torch.onnx passes."""

    def takes_arrays(self) -> bool:
        """Whether NumPy has the types of all its inputs and outputs."""
        declared = (*self.get_inputs(), *self.get_outputs())
        return not any(re.search("bfloat16|float8|float4|int4", each.type) for each in declared)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return in_runtime(super().run, *args, **kwargs)

    def run_with_ort_values(self, *args: Any, **kwargs: Any) -> Any:
        return in_runtime(super().run_with_ort_values, *args, **kwargs)


def start_session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # an error comes as an exception too
    return Session(model, options, providers=["CPUExecutionProvider"])
