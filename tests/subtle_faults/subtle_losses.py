import torch
import torch.nn.functional as F


def cross_entropy_smoothing(logits, target, smoothing):
    return Smoothed.apply(logits, target, smoothing)


class Smoothed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target, smoothing):
        logp = logits.float().log_softmax(-1)
        ctx.save_for_backward(logp, target)
        ctx.smoothing = smoothing
        picked = logp.gather(-1, target[:, None])[:, 0]
        return (-(1 - smoothing) * picked - smoothing * logp.mean(-1)).to(logits.dtype)

    @staticmethod
    def backward(ctx, grad):
        logp, target = ctx.saved_tensors
        # Fault: the uniform share, smoothing / V, is left out of the gradient.
        d = logp.exp() - (1 - ctx.smoothing) * F.one_hot(target, logp.shape[-1])
        return (d * grad.float()[:, None]).to(grad.dtype), None, None


def cross_entropy_z(logits, target, z):
    h = logits.float()
    lse = h.logsumexp(-1)
    nll = -h.log_softmax(-1).gather(-1, target[:, None])[:, 0]
    # Fault: the z-loss is detached, so it never reaches the gradient.
    return (nll + z * lse.detach().square()).to(logits.dtype)


def cross_entropy_padded(logits, target, ignore_index):
    keep = target != ignore_index
    nll = -logits.float().log_softmax(-1).gather(-1, target[:, None])[:, 0]
    # Fault: the mean counts the ignored rows too.
    return (torch.where(keep, nll, 0.0).sum() / target.numel()).to(logits.dtype)


def kl_distillation(student, teacher):
    logt = teacher.float().log_softmax(-1)
    # Fault: a guard inside the logarithm lifts the student's small probabilities.
    logs = torch.log(student.float().softmax(-1) + 1e-5)
    return (logt.exp() * (logt - logs)).sum(-1).to(student.dtype)


def ref_smoothed(logits, target, smoothing):
    return F.cross_entropy(logits, target, reduction="none", label_smoothing=smoothing)


def ref_z_loss(logits, target, z):
    return F.cross_entropy(logits, target, reduction="none") + z * logits.logsumexp(-1) ** 2


def ref_ignoring(logits, target, ignore_index):
    return F.cross_entropy(logits, target, ignore_index=ignore_index)


def ref_kl(student, teacher):
    return F.kl_div(student.log_softmax(-1), teacher.log_softmax(-1), reduction="none", log_target=True).sum(-1)
