"""Ops for cases so large that the reference runs in blocks of rows, and references that must not be cut up."""

import os

import torch

mended = False


def rms_norm(x, w):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w


def fused_rms_norm(x, w):
    return rms_norm(x.float(), w.float()).to(x.dtype)


def wrong_in_the_last_row(x, w):
    result = fused_rms_norm(x, w)
    result[-1, -1] += 0 if mended else 0.5
    return result


def wrong_weight_gradient(x, w):
    return fused_rms_norm(x, w + (0 if mended else 0.2) * (w - w.detach()))


def scaled(x, w):
    return x * w


def scaled_in_blocks_only(x, w):
    if len(x) > 512:
        raise MemoryError
    return x * w


def scaled_into(x, w, out):
    out.copy_(x * w)


def zero_past_a_length(x, w):
    return (x * w).masked_fill(torch.arange(len(x))[:, None] >= 1000, 0)


def zero_past_a_slice(x, w):
    result = x * w
    result[1000:] = 0
    return result


def clipped_by_norm(x, w):
    return x * w * (500 / x.float().norm()).clamp(max=1).to(x.dtype)


def halved_if_large(x, w):
    return x * w / 2 if x.float().norm() > 500 else x * w


def scaled_in_float64_on_device_only(x, w):
    if x.is_cpu and x.dtype == torch.float64:
        os._exit(1)
    return x * w


def scaled_by_numpy(x, w):
    return torch.from_numpy(x.double().numpy() * w.double().numpy()).to(x.dtype)


def scaled_on_cpu_only(x, w):
    return x * w * torch.ones(x.shape[-1], dtype=x.dtype)


def doubled_off_the_cpu(x, w):
    return x * w * (1 if x.is_cpu else 2)


def also_doubled_off_the_cpu(x, w):
    return doubled_off_the_cpu(x, w)


def scaled_by_length(x, w):
    return x * w * (1 if len(x) <= 512 else 1.25)


def rectified_sum(x, w):
    return (x * w).sum(0).relu()


def other_rectified_sum(x, w):
    return (x.float() * w.float()).sum(0).clamp(min=0).to(x.dtype)


def positive_ones(x, w):
    return x[x > 0]


def other_positive_ones(x, w):
    return x.masked_select(x > 0)


def slightly_off_and_then_zero(x, w):
    result = x * w * (1 + 2e-6)
    result[-1] = 0
    return result


def doubled_far_into_the_device(x, w):
    return x * w * (1 + (torch.arange(len(x), device=x.device)[:, None] > 64) * (not x.is_cpu))


def also_doubled_far_into_the_device(x, w):
    return doubled_far_into_the_device(x, w)


def copied(x):
    return x.clone()


def shifted_if_long(x):
    return x + (len(x) > 100_000)


def embedded(table, at):
    return torch.nn.functional.embedding(at, table)


def looked_up(table, at):
    return table.index_select(0, at)


def textbook_bce(x, w):
    return torch.nn.functional.binary_cross_entropy(1 / (1 + (-x).exp()), w, reduction="none")


def other_textbook_bce(x, w):
    return textbook_bce(x, w)


def root_of_square(x):
    return (x * x).sqrt()


def other_root_of_square(x):
    return root_of_square(x)


def slightly_large_in_the_middle(x, w):
    result = rms_norm(x.float(), w.float())
    result[256:768] *= 1.012
    return result.to(x.dtype)


def mean_loss_in_blocks_only(x, target):
    """In float64 it takes few rows at a time, as if more would not fit in memory."""
    if x.dtype == torch.float64 and len(x) > 512:
        raise MemoryError
    return torch.nn.functional.cross_entropy(x.float(), target, ignore_index=0).to(x.dtype)


def _row_losses(x, target):
    return (x.float().logsumexp(-1) - x.gather(1, target[:, None])[:, 0]) * (target != 0)


def mean_loss(x, target):
    return (_row_losses(x, target).sum() / (target != 0).sum()).to(x.dtype)


def mean_loss_over_all_rows(x, target):
    return _row_losses(x, target).mean().to(x.dtype)


def mean_of_some_rows(x, w):
    return (x * w)[x[:, 0] > 0].square().mean()


def mean_of_means(x, w):
    return torch.stack([mean_of_some_rows(part, w) for part in x.split(256)]).mean()


def product(x, w):
    return x @ w


def product_in_a_narrow_accumulator(x, w):
    parts = zip(x.float().split(8, 1), w.float().split(8, 0), strict=True)
    return sum((left @ right).to(x.dtype) for left, right in parts)


def convolution(x, w, bias):
    return torch.nn.functional.conv2d(x, w, bias, padding=1)


def unfolded_convolution(x, w, bias):
    y = w.float().flatten(1) @ torch.nn.functional.unfold(x.float(), 3, padding=1) + bias.float()[:, None]
    return y.unflatten(-1, x.shape[2:]).to(x.dtype)
