import torch
import torch.nn.functional as F


def centre(x):
    """Subtracts the row mean, then the residue that its rounding left."""
    d = x - x.mean(-1, keepdim=True)
    return d - d.mean(-1, keepdim=True)


def layer_norm_rowwise(x, weight, bias, eps):
    d = centre(x.float())
    # Fault: the variance divides by N - 1.
    var = (d * d).sum(-1, keepdim=True) / (x.shape[-1] - 1)
    return (d * torch.rsqrt(var + eps) * weight.float() + bias.float()).to(x.dtype)


def rms_norm_rowwise(x, weight, eps):
    h = x.float()
    # Fault: epsilon is added after the square root.
    rms = h.square().mean(-1, keepdim=True).sqrt() + eps
    return (h / rms * weight.float()).to(x.dtype)


def rms_norm_lanes(x, weight, eps):
    h = x.float()
    squares = F.pad(h * h, (0, -x.shape[-1] % 8))
    # Fault: each lane sums its squares in the input type.
    acc = torch.zeros(x.shape[0], 8, dtype=x.dtype)
    for chunk in squares.split(8, -1):
        acc = (acc.float() + chunk).to(acc.dtype)
    mean = acc.float().sum(-1, keepdim=True) / x.shape[-1]
    return (h * torch.rsqrt(mean + eps) * weight.float()).to(x.dtype)


def layer_norm_trainable(x, weight, bias, eps):
    return LayerNorm.apply(x, weight, bias, eps)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        d = centre(x.float())
        rstd = torch.rsqrt(d.square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(d * rstd, rstd, weight)
        return (d * rstd * weight.float() + bias.float()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        xhat, rstd, weight = ctx.saved_tensors
        g = grad.float()
        gw = g * weight.float()
        # Fault: the term mean(gw) is left out, as if this were an RMS norm.
        dx = (gw - xhat * (gw * xhat).mean(-1, keepdim=True)) * rstd
        return dx.to(grad.dtype), (g * xhat).sum(0).to(grad.dtype), g.sum(0).to(grad.dtype), None


def group_norm_channels(x, weight, bias, groups, eps):
    d = centre(x.float().reshape(x.shape[0], groups, -1))
    # Fault: epsilon is added before the sum is divided by the count, so it is too small by that count.
    var = (d.square().sum(-1, keepdim=True) + eps) / d.shape[-1]
    return ((d * var.rsqrt()).reshape(x.shape) * weight.float()[:, None] + bias.float()[:, None]).to(x.dtype)


def batch_norm_running(x, running, momentum):
    # Fault: the running variance takes the biased estimate.
    var = centre(x.float().T).square().sum(-1) / x.shape[0]
    return (running.float() + momentum * (var - running.float())).to(x.dtype)


def ref_layer_norm(x, weight, bias, eps):
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def ref_rms_norm(x, weight, eps):
    return F.rms_norm(x, x.shape[-1:], weight, eps)


def ref_group_norm(x, weight, bias, groups, eps):
    return F.group_norm(x, groups, weight, bias, eps)


def ref_running_var(x, running, momentum):
    return (1 - momentum) * running + momentum * x.var(0)
