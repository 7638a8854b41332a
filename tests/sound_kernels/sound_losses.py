import math

import torch
import torch.nn.functional as F

LOG2E = 1.4426950408889634


def cross_entropy_online(logits, target):
    h = logits.float()
    m, total = torch.full_like(h[:, 0], torch.finfo(torch.float32).min), 0.0
    for tile in h.split(128, -1):
        top = torch.maximum(m, tile.amax(-1))
        total = total * torch.exp(m - top) + torch.exp(tile - top[:, None]).sum(-1)
        m = top
    return (m - h.gather(-1, target[:, None])[:, 0] + total.log()).to(logits.dtype)


def cross_entropy_stored_grad(logits, target, smoothing):
    return StoredGrad.apply(logits, target, smoothing)


class StoredGrad(torch.autograd.Function):
    """Computes the gradient in the forward pass and keeps it in the input type."""

    @staticmethod
    def forward(ctx, logits, target, smoothing):
        h = logits.float()
        h = h - h.amax(-1, keepdim=True)
        e = h.exp()
        total, classes = e.sum(-1, keepdim=True), h.shape[-1]
        d = e / total - smoothing / classes - (1 - smoothing) * F.one_hot(target, classes)
        ctx.save_for_backward(d.to(logits.dtype))
        picked = h.gather(-1, target[:, None])[:, 0]
        return (total[:, 0].log() - (1 - smoothing) * picked - smoothing * h.mean(-1)).to(logits.dtype)

    @staticmethod
    def backward(ctx, grad):
        return ctx.saved_tensors[0] * grad[:, None], None, None


def cross_entropy_with_z_loss(logits, target, z):
    h = logits.float()
    m = h.amax(-1).detach()
    log_total = (h - m[:, None]).exp().sum(-1).log()
    return (m - h.gather(-1, target[:, None])[:, 0] + log_total + z * (m + log_total).square()).to(logits.dtype)


def kl_fused(student, teacher):
    s, t = (h.float() - h.float().amax(-1, keepdim=True) for h in (student, teacher))
    logs, logt = (h - h.exp().sum(-1, keepdim=True).log() for h in (s, t))
    return (logt.exp() * (logt - logs)).sum(-1).to(student.dtype)


def bce_with_backward(logits, target):
    return Bce.apply(logits, target)


class Bce(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target):
        ctx.save_for_backward(logits, target)
        h = logits.float()
        return (h.clamp(min=0) - h * target.float() + torch.log1p(torch.exp(-h.abs()))).to(logits.dtype)

    @staticmethod
    def backward(ctx, grad):
        logits, target = ctx.saved_tensors
        return ((torch.sigmoid(logits.float()) - target.float()) * grad.float()).to(grad.dtype), None


def logsumexp_base2(x):
    h = x.float()
    m = h.amax(-1, keepdim=True).detach()
    m = m.masked_fill(m.isinf(), 0.0)
    return (m[:, 0] + torch.exp2((h - m) * LOG2E).sum(-1).log2() * math.log(2)).to(x.dtype)


def stepwise_log_softmax(x):
    h = x - x.amax(-1, keepdim=True).detach()
    return h - h.exp().sum(-1, keepdim=True).log()


def stepwise_smoothed_loss(logits, target, smoothing):
    logp = logits.log_softmax(-1)
    return -(1 - smoothing) * logp.gather(-1, target[:, None])[:, 0] - smoothing * logp.mean(-1)


def stepwise_huber(x, y):
    d = (x - y).abs()
    inner = d.clamp(max=1.0)
    return inner * (d - 0.5 * inner)


def stepwise_mse(x, y):
    d = x - y
    return (d * d).mean()


def ref_cross_entropy(logits, target):
    return F.cross_entropy(logits, target, reduction="none")


def ref_smoothed(logits, target, smoothing):
    return F.cross_entropy(logits, target, reduction="none", label_smoothing=smoothing)


def ref_z_loss(logits, target, z):
    return F.cross_entropy(logits, target, reduction="none") + z * logits.logsumexp(-1) ** 2


def ref_kl(student, teacher):
    return F.kl_div(student.log_softmax(-1), teacher.log_softmax(-1), reduction="none", log_target=True).sum(-1)


def ref_bce(logits, target):
    return F.binary_cross_entropy_with_logits(logits, target, reduction="none")


def ref_logsumexp(x):
    return torch.logsumexp(x, -1)


def ref_log_softmax(x):
    return torch.log_softmax(x, -1)


def ref_huber(x, y):
    return F.huber_loss(x, y, reduction="none", delta=1.0)


def ref_mse(x, y):
    return F.mse_loss(x, y)
