"""SciPy through thin wrappers: in double precision, but for those named native, which keep the input's."""

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special
import torch


def wide(x):
    return x.detach().to(torch.complex128 if x.is_complex() else torch.float64).resolve_conj().numpy()


def like(value, x):
    return torch.from_numpy(np.array(value)).to(x.dtype)


def logsumexp(x, dim):
    return like(scipy.special.logsumexp(wide(x), dim), x)


def native_softmax(x, dim):
    return like(scipy.special.softmax(x.numpy(), dim), x)


def erfinv(x):
    return like(scipy.special.erfinv(wide(x)), x)


def gammaln(x):
    return like(scipy.special.gammaln(wide(x)), x)


def log_ndtr(x):
    return like(scipy.special.log_ndtr(wide(x)), x)


def i0e(x):
    return like(scipy.special.i0e(wide(x)), x)


def native_expit(x):
    return like(scipy.special.expit(x.numpy()), x)


def native_fft(x):
    return like(scipy.fft.fft(x.numpy()), x)


def native_fftconvolve(x, taps):
    return like(scipy.signal.fftconvolve(x.numpy(), taps.numpy()), x)


def native_cholesky_solve(a, b):
    return like(scipy.linalg.cho_solve(scipy.linalg.cho_factor(a.numpy()), b.numpy()), a)


def expm(a):
    return like(scipy.linalg.expm(wide(a)), a)


def bilinear(x, size, mode, align_corners):
    assert mode == "bilinear" and not align_corners
    zoom = 1, 1, size[0] / x.shape[2], size[1] / x.shape[3]
    return like(scipy.ndimage.zoom(wide(x), zoom, order=1, mode="nearest", grid_mode=True), x)


def grid_sample(x, grid, align_corners):
    assert align_corners and len(x) == 1
    points = (wide(grid)[0] + 1) / 2 * (np.array([x.shape[3], x.shape[2]]) - 1)
    where = [points[..., 1], points[..., 0]]
    return like([[scipy.ndimage.map_coordinates(plane, where, order=1, mode="nearest") for plane in wide(x)[0]]], x)
