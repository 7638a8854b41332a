import torch
import torch.nn.functional as F


def dot(a, b):
    """A matrix product with a float32 accumulator."""
    return a.float() @ b.float()


def matmul_split_k(a, b):
    parts = [dot(at, bt) for at, bt in zip(a.tensor_split(4, 1), b.tensor_split(4, 0), strict=True)]
    return ((parts[0] + parts[1]) + (parts[2] + parts[3])).to(a.dtype)


def linear_with_backward(x, weight, bias):
    return Linear.apply(x, weight, bias)


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x, weight)
        acc = bias.float()
        for xt, wt in zip(x.split(64, 1), weight.split(64, 1), strict=True):
            acc = acc + dot(xt, wt.T)
        return acc.to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return tuple(g.to(x.dtype) for g in (dot(grad, weight), dot(grad.T, x), grad.float().sum(0)))


def lora_fused(x, weight, down, up, scale):
    hidden = dot(x, down.T).to(x.dtype)
    return (dot(x, weight.T) + scale * dot(hidden, up.T)).to(x.dtype)


def conv2d_im2col(x, weight, bias):
    y = dot(weight.flatten(1), F.unfold(x.float(), 3, padding=1)) + bias.float()[:, None]
    return y.unflatten(-1, x.shape[2:]).to(x.dtype)


def causal_conv_taps(x, weight):
    h, w = F.pad(x.float(), (weight.shape[1] - 1, 0)), weight.float()
    return sum(h[..., i : i + x.shape[-1]] * w[:, i, None] for i in range(w.shape[1])).to(x.dtype)


def cumsum_blocked(x):
    carry, out = 0.0, []
    for tile in x.float().split(64, -1):
        out.append(tile.cumsum(-1) + carry)
        carry = out[-1][:, -1:]
    return torch.cat(out, -1).to(x.dtype)


def stepwise_linear(x, weight, bias):
    return x @ weight.T + bias


def stepwise_causal_conv(x, weight):
    h = F.pad(x, (weight.shape[1] - 1, 0))
    return sum(h[..., i : i + x.shape[-1]] * weight[:, i, None] for i in range(weight.shape[1]))


def ref_matmul(a, b):
    return torch.matmul(a, b)


def ref_linear(x, weight, bias):
    return F.linear(x, weight, bias)


def ref_lora(x, weight, down, up, scale):
    return F.linear(x, weight + scale * (up @ down))


def ref_conv2d(x, weight, bias):
    return F.conv2d(x, weight, bias, padding=1)


def ref_causal_conv(x, weight):
    return F.conv1d(F.pad(x, (weight.shape[-1] - 1, 0)), weight[:, None], groups=x.shape[1])


def ref_cumsum(x):
    return torch.cumsum(x, -1)
