import torch
import torch.nn.functional as F


def centre(x):
    """Subtracts the row mean, then the residue that its rounding left."""
    d = x - x.mean(-1, keepdim=True)
    return d - d.mean(-1, keepdim=True)


def layer_norm_welford(x, weight, bias, eps):
    h = x.float()
    h = h - h[:, :1]
    count, mean, m2 = 0, 0.0, 0.0
    for tile in h.split(64, -1):
        n, local = tile.shape[-1], tile.mean(-1, keepdim=True)
        delta = local - mean
        m2 = m2 + (tile - local).square().sum(-1, keepdim=True) + delta * delta * (count * n / (count + n))
        mean = mean + delta * (n / (count + n))
        count += n
    return ((h - mean) * torch.rsqrt(m2 / count + eps) * weight.float() + bias.float()).to(x.dtype)


def layer_norm_two_pass(x, weight, bias, eps):
    return LayerNorm.apply(x, weight, bias, eps)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        mean = x.float().mean(-1, keepdim=True)
        d = x.float() - mean
        rstd = torch.rsqrt(d.square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, weight, mean, rstd)
        return (d * rstd * weight.float() + bias.float()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight, mean, rstd = ctx.saved_tensors
        xhat, g = (x.float() - mean) * rstd, grad.float()
        gw = g * weight.float()
        dx = (gw - gw.mean(-1, keepdim=True) - xhat * (gw * xhat).mean(-1, keepdim=True)) * rstd
        return dx.to(x.dtype), (g * xhat).sum(0).to(x.dtype), g.sum(0).to(x.dtype), None


def rms_norm_with_backward(x, weight, eps):
    return RmsNorm.apply(x, weight, eps)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps):
        rstd = torch.rsqrt(x.float().square().sum(-1, keepdim=True) * (1 / x.shape[-1]) + eps)
        ctx.save_for_backward(x, weight, rstd)
        return (x.float() * rstd * weight.float()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight, rstd = ctx.saved_tensors
        xhat, g = x.float() * rstd, grad.float()
        gw = g * weight.float()
        dx = (gw - xhat * (gw * xhat).mean(-1, keepdim=True)) * rstd
        dw = sum(part.sum(0) for part in (g * xhat).split(4))
        return dx.to(x.dtype), dw.to(x.dtype), None


def rms_norm_llama(x, weight, eps):
    h = x.float()
    return weight * (h * torch.rsqrt(h.square().mean(-1, keepdim=True) + eps)).to(x.dtype)


def add_rms_norm(x, residual, weight, eps):
    stream = (x.float() + residual.float()).to(x.dtype)
    h = stream.float()
    return (h * torch.rsqrt(h.square().mean(-1, keepdim=True) + eps) * weight.float()).to(x.dtype), stream


def group_norm_two_pass(x, weight, bias, groups, eps):
    d = centre(x.float().reshape(x.shape[0], groups, -1))
    xhat = (d * torch.rsqrt(d.square().mean(-1, keepdim=True) + eps)).reshape(x.shape)
    return (xhat * weight.float()[:, None] + bias.float()[:, None]).to(x.dtype)


def l2_normalize_reciprocal(x):
    h = x.float()
    return (h * h.square().sum(-1, keepdim=True).sqrt().clamp(min=1e-4).reciprocal()).to(x.dtype)


def stepwise_rms_norm(x, weight, eps):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps) * weight


def stepwise_layer_norm(x, weight, bias, eps):
    d = centre(x)
    return d / torch.sqrt((d * d).mean(-1, keepdim=True) + eps) * weight + bias


def stepwise_l2_normalize(x):
    return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True).clamp(min=1e-4)


def ref_layer_norm(x, weight, bias, eps):
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def ref_rms_norm(x, weight, eps):
    return F.rms_norm(x, x.shape[-1:], weight, eps)


def ref_add_rms_norm(x, residual, weight, eps):
    h = x + residual
    return F.rms_norm(h, h.shape[-1:], weight, eps), h


def ref_group_norm(x, weight, bias, groups, eps):
    return F.group_norm(x, groups, weight, bias, eps)


def ref_normalize(x):
    return F.normalize(x, dim=-1, eps=1e-4)
