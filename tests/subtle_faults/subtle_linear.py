import torch
import torch.nn.functional as F


def dot(a, b):
    """A matrix product with a float32 accumulator."""
    return a.float() @ b.float()


def matmul_k_loop(a, b):
    # Fault: the accumulator has the input type.
    acc = torch.zeros(a.shape[0], b.shape[1], dtype=a.dtype)
    for at, bt in zip(a.split(16, 1), b.split(16, 0), strict=True):
        acc = (acc.float() + dot(at, bt)).to(acc.dtype)
    return acc.to(a.dtype)


def linear_shared_path(x, weight, bias):
    # Fault: float16 weights are repacked as bfloat16, which drops three bits.
    return (dot(x, weight.bfloat16().T) + bias.float()).to(x.dtype)


def avg_pool_same(x, size):
    half, length = size // 2, x.shape[-1]
    total = F.pad(x.float(), (half, half)).unfold(-1, size, 1).sum(-1)
    i = torch.arange(length)
    # Fault: the window's end is clamped one past the row, so the right edge counts one element too many.
    count = (i + half).clamp(max=length) - (i - half).clamp(min=0) + 1
    return (total / count).to(x.dtype)


def causal_conv_trainable(x, weight):
    return CausalConv.apply(x, weight)


class CausalConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        windows = F.pad(x.float(), (weight.shape[1] - 1, 0)).unfold(-1, weight.shape[1], 1)
        ctx.save_for_backward(windows, weight)
        return (windows * weight.float()[:, None]).sum(-1).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        windows, weight = ctx.saved_tensors
        g, width = grad.float(), weight.shape[1]
        dx = (F.pad(g, (0, width - 1)).unfold(-1, width, 1) * weight.float().flip(1)[:, None]).sum(-1)
        # Fault: the weight gradient skips the first positions, whose windows overlap the padding.
        dw = (windows * g[..., None])[:, :, width - 1 :].sum((0, 2))
        return dx.to(grad.dtype), dw.to(grad.dtype)


def ref_matmul(a, b):
    return torch.matmul(a, b)


def ref_linear(x, weight, bias):
    return F.linear(x, weight, bias)


def ref_avg_pool(x, size):
    return F.avg_pool1d(x, size, stride=1, padding=size // 2, count_include_pad=False)


def ref_causal_conv(x, weight):
    return F.conv1d(F.pad(x, (weight.shape[-1] - 1, 0)), weight[:, None], groups=x.shape[1])
