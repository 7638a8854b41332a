"""Ops for cases so large that the reference runs in blocks of rows, and references that must not be cut up."""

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


def scaled_on_device_only(x, w):
    assert x.device.type == "toy" or len(x) < 8
    return x * w


def scaled_by_numpy(x, w):
    return torch.from_numpy(x.double().numpy() * w.double().numpy()).to(x.dtype)


def scaled_on_cpu_only(x, w):
    return x * w * torch.ones(x.shape[-1], dtype=x.dtype)


def doubled_off_the_cpu(x, w):
    return x * w * (1 if x.is_cpu else 2)


def also_doubled_off_the_cpu(x, w):
    return doubled_off_the_cpu(x, w)
