"""NumPy in double precision, with the result rounded to the input's dtype."""

import numpy as np
import torch


def wide(x):
    return x.detach().to(torch.complex128 if x.is_complex() else torch.float64).resolve_conj().numpy()


def like(value, x):
    """The value as a new tensor of x's precision, real or complex as the value is."""
    dtype = x.dtype.to_complex() if np.iscomplexobj(value) else x.dtype.to_real()
    return torch.from_numpy(np.array(value)).to(dtype)


def cumsum(x, dim):
    return like(np.cumsum(wide(x), dim), x)


def cumprod(x, dim):
    return like(np.cumprod(wide(x), dim), x)


def logcumsumexp(x, dim):
    return like(np.logaddexp.accumulate(wide(x), dim), x)


def var_mean(x, dim):
    return like(wide(x).var(dim, ddof=1), x), like(wide(x).mean(dim), x)


def matmul(a, b):
    return like(wide(a) @ wide(b), a)


def fft(x):
    return like(np.fft.fft(wide(x)), x)


def rfft2(x):
    return like(np.fft.rfft2(wide(x)), x)


def convolve(x, taps):
    return like(np.convolve(wide(x), wide(taps)), x)


def solve(a, b):
    return like(np.linalg.solve(wide(a), wide(b)), a)


def cholesky(a):
    return like(np.linalg.cholesky(wide(a)), a)


def eigvalsh(a):
    return like(np.linalg.eigvalsh(wide(a)), a)


def svdvals(a):
    return like(np.linalg.svd(wide(a), compute_uv=False), a)


def slogdet(a):
    return tuple(like(part, a) for part in np.linalg.slogdet(wide(a)))


def quantile(x, q, dim):
    return like(np.quantile(wide(x), q, axis=dim), x)


def greedy_token(hidden, weight):
    return torch.from_numpy((wide(hidden) @ wide(weight).T).argmax(-1))


def nearest_code(x, codebook):
    return torch.from_numpy(np.square(wide(x)[:, None] - wide(codebook)).sum(-1).argmin(-1))


def top_scores(hidden, weight, k):
    scores = wide(hidden) @ wide(weight).T
    order = np.argsort(-scores, axis=-1, kind="stable")[:, :k]
    return like(np.take_along_axis(scores, order, -1), hidden), torch.from_numpy(order.copy())


def fake_quantize(x, scale, zero_point, low, high):
    return like((np.clip(np.rint(wide(x) / scale) + zero_point, low, high) - zero_point) * scale, x)


def quantize_rows(x, scale):
    return torch.from_numpy(np.clip(np.rint(wide(x) / wide(scale)[:, None]), -128, 127).astype(np.int8))


def dequantize_rows(codes, scale, zero_point):
    return like((wide(codes) - wide(zero_point)[:, None]) * wide(scale)[:, None], scale)


def quantize_float8(x, scale):
    scaled = np.clip(wide(x) / wide(scale), -448, 448)
    step = np.ldexp(1.0, np.maximum(np.frexp(scaled)[1] - 4, -9))
    return torch.from_numpy(np.rint(scaled / step) * step).to(torch.float8_e4m3fn)
