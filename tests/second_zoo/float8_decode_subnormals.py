"""Float8 (e4m3) to float32 from the bit fields, times a scale for each row.
Bug (float8): subnormals get the exponent of their field, 0, instead of 1, and come out halved.
"""

import math

import torch


def reference(x, scale):
    return x.float() * scale[:, None]


def _kernel(x, scale, bug):
    bits = x.view(torch.uint8).int()
    exponent, fraction = (bits >> 3) & 15, bits & 7
    significand = torch.where(exponent > 0, fraction + 8, fraction)
    power = exponent if bug else exponent.clamp_min(1)
    size = torch.where((bits & 127) == 127, math.nan, (significand << power).float() / 1024)
    return torch.where(bits > 127, -size, size) * scale[:, None]


def good(x, scale):
    return _kernel(x, scale, bug=False)


def bad(x, scale):
    return _kernel(x, scale, bug=True)


def shows_bug(op):
    x, scale = torch.tensor([[1.5, -0.0078125, 448.0]]).to(torch.float8_e4m3fn), torch.ones(1)
    return not torch.equal(op(x, scale), reference(x, scale))
