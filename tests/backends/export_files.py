"""Writes the exported files of test_model_files.py into the working folder."""

from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower
from models import Decoder, Scaled, seeded_net
from onnxruntime.quantization import quantize_dynamic


class Flat(torch.nn.ModuleList):
    def forward(self, x, shift):
        result = self[0](x, shift)
        return result["logits"], result["rest"][0]


def write_pte(name, program):
    Path(name).write_bytes(to_edge_transform_and_lower(program).to_executorch().buffer)


shapes = ({0: torch.export.Dim("B", max=8)}, None)
net = torch.export.export(Flat([seeded_net()]).eval(), (torch.ones(8, 4), torch.ones(3)), dynamic_shapes=shapes)
onnx = torch.onnx.export(net)
onnx.save("net.onnx")
model = onnx.model_proto
del model.graph.value_info[:]  # the quantiser transposes the weight, and would trip over its old shape
quantize_dynamic(model, "int8.onnx")
write_pte("net.pte", net)
torch.manual_seed(0)
write_pte("decoder.pte", torch.export.export(Decoder().requires_grad_(False), (torch.ones(1, 4), torch.tensor([0]))))
torch.onnx.export(
    Scaled().eval(), (torch.ones(4), torch.tensor(2.0), torch.tensor(3, dtype=torch.int32)), "scaled.onnx"
)
write_pte("fixed.pte", fixed := torch.export.export(Scaled(), (torch.ones(4), 2.0, 3)))
torch.onnx.export(fixed).save("fixed.onnx")
