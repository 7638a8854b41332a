"""Writes the exported files of test_gap.py into the working folder. Then it is `tspec`, to import the runtimes once."""

from pathlib import Path

import onnx
import torch
from executorch.exir import to_edge_transform_and_lower
from models import Net, coarse
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from tspec.cli import main

net, x = coarse(Net()), torch.randn(8, 2, 16)
model = torch.onnx.export(net, (x,), dynamic_shapes=({0: "B"},), output_names=["logits"]).model_proto
del model.graph.value_info[:]
onnx.save(model, "float32.onnx")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": torch.randn(256, 2, 16).numpy()}])

    def get_next(self):
        return next(self.batches, None)


quantization.quantize_dynamic("float32.onnx", "dynamic.onnx", op_types_to_quantize=["MatMul"], reduce_range=True)
for form in quantization.QuantFormat:
    options = {"quant_format": form, "activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static("float32.onnx", f"{form.name}.onnx", Calibration(), **options)
onnx.save(convert_float_to_float16(model, keep_io_types=True), "float16.onnx")
torch.onnx.export(net, (x,), "scripted.onnx", dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "B"}})
quantization.quantize_static("scripted.onnx", "scripted_int8.onnx", Calibration(), reduce_range=True)
Path("coarse.pte").write_bytes(to_edge_transform_and_lower(torch.export.export(net, (x,))).to_executorch().buffer)
main()
