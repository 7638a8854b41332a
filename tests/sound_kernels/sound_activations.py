import math

import torch
import torch.nn.functional as F

LOG2E = 1.4426950408889634


def gelu_erf_with_backward(x):
    return Gelu.apply(x)


class Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        h = x.float()
        return (0.5 * h * (1 + torch.erf(h * math.sqrt(0.5)))).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        h = ctx.saved_tensors[0].float()
        slope = 0.5 * (1 + torch.erf(h * math.sqrt(0.5))) + h * torch.exp(-0.5 * h * h) / math.sqrt(2 * math.pi)
        return (grad.float() * slope).to(grad.dtype)


def gelu_tanh_by_sigmoid(x):
    h = x.float()
    return (h * torch.sigmoid(2 * math.sqrt(2 / math.pi) * h * (1 + 0.044715 * h * h))).to(x.dtype)


def swiglu_with_backward(gate, up):
    return SwiGlu.apply(gate, up)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        h = gate.float()
        return (h * torch.sigmoid(h)).to(gate.dtype) * up

    @staticmethod
    def backward(ctx, grad):
        h, up = (t.float() for t in ctx.saved_tensors)
        g, s = grad.float(), torch.sigmoid(h)
        return (g * up * s * (1 + h * (1 - s))).to(grad.dtype), (g * h * s).to(grad.dtype)


def silu_exp2(x):
    h = x.float()
    return (h * (1 + torch.exp2(-LOG2E * h)).reciprocal()).to(x.dtype)


def mish_one_exp(x):
    h = x.float()
    e = h.clamp(max=20.0).exp()
    n = e * (e + 2)
    return (h * (n / (n + 2))).to(x.dtype)


def geglu_rounded_gate(gate, up):
    h = gate.float()
    act = (0.5 * h * torch.erfc(-h * math.sqrt(0.5))).to(gate.dtype)
    return (act.float() * up.float()).to(gate.dtype)


def stepwise_gelu_tanh(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def stepwise_swiglu(gate, up):
    return gate * torch.sigmoid(gate) * up


def stepwise_softplus(x):
    return x.clamp(min=0) + torch.log1p(torch.exp(-x.abs()))


def stepwise_hardswish(x):
    return x * ((x + 3).clamp(0, 6) / 6)


def ref_gelu(x):
    return F.gelu(x)


def ref_gelu_tanh(x):
    return F.gelu(x, approximate="tanh")


def ref_swiglu(gate, up):
    return F.silu(gate) * up


def ref_silu(x):
    return F.silu(x)


def ref_mish(x):
    return F.mish(x)


def ref_geglu(gate, up):
    return F.gelu(gate) * up


def ref_softplus(x):
    return F.softplus(x)


def ref_hardswish(x):
    return F.hardswish(x)
