"""For each exemption: a reference that it applies to, a right op that needs it, and an op that is still wrong."""

import math

import torch
import torch.nn.functional as F

softplus = F.softplus


def textbook_softplus(x):
    return torch.log(1 + torch.exp(x))


def doubled_softplus(x):
    return 2 * F.softplus(x)


def root_of_square(x):
    return (x * x).sqrt()


def root_that_overflows_to_nan(x):
    return root_of_square(x).nan_to_num(posinf=math.nan)


def root_that_overflows_to_zero(x):
    return root_of_square(x).nan_to_num(posinf=0)


def sinh_in_halves(x):
    half = (x / 2).exp()
    return half * (half / 2) - (-x).exp() / 2


def early_sinh(x):
    return (x.exp() - (-x).exp()) / 2


def sinh_that_overflows_to_one(x):
    return early_sinh(x).nan_to_num(posinf=1)


def gram(x):
    return x @ x.mT


def gram_that_spreads_nan(x):
    return gram(x) + 0 * gram(x).sum()


def gram_that_spreads_zeros(x):
    return gram(x) * gram(x).isfinite().all()


def tan_that_saturates(x):
    return x.tan().masked_fill(x.tan().abs() > 1e6, math.inf)


def tan_in_float64(x):
    return x.double().tan().to(x.dtype)


def zeros(x):
    return torch.zeros_like(x)


def attention(q, k, v):
    return (q @ k.mT).softmax(-1) @ v


class Recomputing(torch.autograd.Function):
    """Like flash attention, it keeps only each row's logsumexp and computes the scores again, in another order."""

    @staticmethod
    def forward(context, q, k, v):
        context.save_for_backward(q, k, v, (q @ k.mT).logsumexp(-1, keepdim=True))
        return attention(q, k, v)

    @staticmethod
    def backward(context, upstream):
        q, k, v, total = context.saved_tensors
        weights = (q.flip(-1) @ k.flip(-1).mT - total).exp()
        slopes = weights * (upstream @ v.mT - (upstream * (weights @ v)).sum(-1, keepdim=True))
        return slopes @ k, slopes.mT @ q, weights.mT @ upstream


def recomputing_attention(q, k, v):
    return Recomputing.apply(q, k, v)


def negated_attention(q, k, v):
    return -Recomputing.apply(q, k, v)


def attention_with_empty_rows(q, k, v):
    """A query with no finite score gets zeros, and sends nothing back."""
    is_lost = q.isnan().any(-1, keepdim=True)
    return attention(torch.where(is_lost, 0, q), k, v) * ~is_lost


def attention_that_cleans_its_queries(q, k, v):
    return attention(q.nan_to_num(), k, v)


def rounded_and_doubled(x):
    return x.round(), 2 * x


def rounded_through_integers(x):
    return x.nan_to_num().round(), 2 * x


def both_without_nan(x):
    return rounded_and_doubled(x.nan_to_num())


def positives_and_doubled(x):
    return x[x > 0], 2 * x


def not_negatives(x):
    return x[~(x <= 0)], 2 * x


def not_negatives_without_nan(x):
    return x[~(x <= 0)], 2 * x.nan_to_num()
