import torch
import torch.nn.functional as F


def gelu_elementwise(x):
    h = x.float()
    # Fault: the tanh approximation stands in for erf.
    return (0.5 * h * (1 + torch.tanh(0.7978845608 * (h + 0.044715 * h**3)))).to(x.dtype)


def geglu_fused(gate, up):
    h = gate.float()
    # Fault: the sigmoid approximation stands in for the normal distribution function.
    return (h * torch.sigmoid(1.702 * h) * up.float()).to(gate.dtype)


def swiglu_packed(gate, up):
    h = gate.float()
    y = (h * torch.sigmoid(h) * up.float()).contiguous()
    # Fault: the store keeps the top 16 bits, which truncates instead of rounding.
    return (y.view(torch.int32) & -65536).view(torch.float32).to(gate.dtype)


def relu6_minmax(x):
    # Fault: fmax and fmin return their other operand, so a NaN becomes 0.
    return torch.fmin(torch.fmax(x, x.new_zeros(())), x.new_full((), 6.0))


def gelu_tanh_trainable(x):
    return GeluTanh.apply(x)


class GeluTanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        h = x.float()
        t = torch.tanh(0.7978845608 * (h + 0.044715 * h**3))
        ctx.save_for_backward(h, t)
        return (0.5 * h * (1 + t)).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        h, t = ctx.saved_tensors
        # Fault: the derivative of the cube lacks its factor 3.
        inner = 0.7978845608 * (1 + 0.044715 * h * h)
        return (grad.float() * 0.5 * (1 + t + h * (1 - t * t) * inner)).to(grad.dtype)


def ref_gelu(x):
    return F.gelu(x)


def ref_geglu(gate, up):
    return F.gelu(gate) * up


def ref_swiglu(gate, up):
    return F.silu(gate) * up


def ref_relu6(x):
    return F.relu6(x)


def ref_gelu_tanh(x):
    return F.gelu(x, approximate="tanh")
