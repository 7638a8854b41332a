"""A line or two around torch's own ops, as a model would call them."""

import torch
import torch.nn.functional as F


def greedy_token(hidden, weight):
    return F.linear(hidden, weight).argmax(-1)


def nearest_code(x, codebook):
    return torch.cdist(x, codebook, compute_mode="donot_use_mm_for_euclid_dist").argmin(-1)


def top_scores(hidden, weight, k):
    values, indices = F.linear(hidden, weight).sort(dim=-1, descending=True, stable=True)
    return values[:, :k], indices[:, :k]


def cumsum(x):
    return torch.cumsum(x, -1)
