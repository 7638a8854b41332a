import math

import torch
import torch.nn.functional as F


def dot(a, b):
    """A matrix product with a float32 accumulator."""
    return a.float() @ b.float()


def adamw_fused(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m1 = torch.lerp(m.float(), g.float(), 1 - beta1)
    v1 = beta2 * v.float() + (1 - beta2) * g.float().square()
    denom = v1.sqrt() * (1 - beta2**step) ** -0.5 + eps
    p1 = p.float() * (1 - lr * decay) - lr / (1 - beta1**step) * m1 * denom.reciprocal()
    return p1.to(p.dtype), m1.to(p.dtype), v1.to(p.dtype)


def sgd_fused(p, g, buf, lr, momentum, decay):
    d = torch.add(g.float(), p.float(), alpha=decay)
    b = torch.add(d, buf.float(), alpha=momentum)
    return (p.float() - lr * d - lr * momentum * b).to(p.dtype), b.to(p.dtype)


def clip_norm_two_stage(g, max_norm):
    h = g.float()
    norm = h.square().sum(-1).sum().sqrt()
    return (h * (max_norm * (norm + 1e-6).reciprocal()).clamp(max=1.0)).to(g.dtype)


def fake_quant_magic_number(x, scale):
    # Adding and subtracting 1.5 * 2^23 rounds a float32 to the nearest integer, halves to even.
    h = (x.float() * (1 / scale)).clamp(-128, 127)
    return (((h + 12582912.0) - 12582912.0) * scale).to(x.dtype)


def w8_linear_epilogue_scale(x, q, scale):
    return (dot(x, q.T) * scale.float()).to(x.dtype)


def w8_linear_dequant_tiles(x, q, scale):
    acc = 0.0
    for xt, qt in zip(x.split(64, 1), q.split(64, 1), strict=True):
        acc = acc + dot(xt, (qt.float() * scale.float()[:, None]).to(x.dtype).T)
    return acc.to(x.dtype)


def stepwise_adamw(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m = m.lerp(g, 1 - beta1)
    v = (v * beta2).addcmul(g, g, value=1 - beta2)
    denom = v.sqrt() / math.sqrt(1 - beta2**step) + eps
    return (p * (1 - lr * decay)).addcdiv(m, denom, value=-lr / (1 - beta1**step)), m, v


def stepwise_sgd(p, g, buf, lr, momentum, decay):
    d = g.add(p, alpha=decay)
    buf = buf.mul(momentum).add(d)
    return p.add(d.add(buf, alpha=momentum), alpha=-lr), buf


def stepwise_ema(average, p, decay):
    return average * decay + p * (1 - decay)


def stepwise_dequant(q, zero, scale):
    return q.to(scale.dtype).sub(zero).mul(scale)


def ref_adamw(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    update = m / (1 - beta1**step) / ((v / (1 - beta2**step)).sqrt() + eps)
    return p - lr * (update + decay * p), m, v


def ref_sgd(p, g, buf, lr, momentum, decay):
    g = g + decay * p
    buf = momentum * buf + g
    return p - lr * (g + momentum * buf), buf


def ref_clip(g, max_norm):
    return g * (max_norm / (torch.linalg.vector_norm(g) + 1e-6)).clamp(max=1.0)


def ref_fake_quant(x, scale):
    return torch.round(x / scale).clamp(-128, 127) * scale


def ref_w8_linear(x, q, scale):
    return F.linear(x, q.to(x.dtype) * scale[:, None])


def ref_ema(average, p, decay):
    return torch.lerp(average, p, 1 - decay)


def ref_dequant(q, zero, scale):
    return (q.to(scale.dtype) - zero.to(scale.dtype)) * scale
