"""torchao's quantisers, with one scale for each row or for the whole tensor."""

import torch
from torchao.quantization import quant_primitives


def quantize_rows(x, scale):
    zero_point = torch.zeros_like(scale, dtype=torch.int32)
    return quant_primitives.quantize_affine(x.contiguous(), (1, x.shape[1]), scale, zero_point, torch.int8)


def dequantize_rows(codes, scale, zero_point):
    return quant_primitives.dequantize_affine(
        codes.contiguous(), (1, codes.shape[1]), scale, zero_point, torch.int8, output_dtype=scale.dtype
    )


def quantize_float8(x, scale):
    return quant_primitives._quantize_affine_float8(x, scale, torch.float8_e4m3fn)
