import math

import torch


def adamw_decoupled(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m1 = beta1 * m.float() + (1 - beta1) * g.float()
    v1 = beta2 * v.float() + (1 - beta2) * g.float().square()
    size = lr / (1 - beta1**step)
    # Fault: the weight decay uses the bias-corrected step size instead of the learning rate.
    p1 = p.float() * (1 - size * decay) - size * m1 / ((v1 / (1 - beta2**step)).sqrt() + eps)
    return p1.to(p.dtype), m1.to(p.dtype), v1.to(p.dtype)


def adamw_counted(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m1 = beta1 * m.float() + (1 - beta1) * g.float()
    v1 = beta2 * v.float() + (1 - beta2) * g.float().square()
    # Fault: the bias correction runs one step ahead.
    t = step + 1
    p1 = p.float() * (1 - lr * decay) - lr / (1 - beta1**t) * m1 / ((v1 / (1 - beta2**t)).sqrt() + eps)
    return p1.to(p.dtype), m1.to(p.dtype), v1.to(p.dtype)


def sgd_nesterov(p, g, buf, lr, momentum, decay):
    # Fault: the weight decay is dropped.
    d = g.float()
    b = momentum * buf.float() + d
    return (p.float() - lr * (d + momentum * b)).to(p.dtype), b.to(p.dtype)


def fake_quant_int8(x, scale):
    # Fault: halves round up instead of to even.
    q = torch.floor(x.float() / scale + 0.5)
    return (q.clamp(-128, 127) * scale).to(x.dtype)


def int8_row_scale(x):
    # Fault: the scale divides by 128, so the largest value no longer fits in int8.
    return (x.float().abs().amax(-1) * (1 / 128)).to(x.dtype)


def ref_adamw(p, g, m, v, step, lr, beta1, beta2, eps, decay):
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    update = m / (1 - beta1**step) / ((v / (1 - beta2**step)).sqrt() + eps)
    return p - lr * (update + decay * p), m, v


def ref_sgd(p, g, buf, lr, momentum, decay):
    g = g + decay * p
    buf = momentum * buf + g
    return p - lr * (g + momentum * buf), buf


def ref_fake_quant(x, scale):
    return torch.round(x / scale).clamp(-128, 127) * scale


def ref_row_scale(x):
    return torch.linalg.vector_norm(x, math.inf, -1) / 127
