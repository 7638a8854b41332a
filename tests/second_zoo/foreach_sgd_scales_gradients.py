"""One SGD step with weight decay over a list of parameters, in place.
Bug (mutation): the decay is added into a float32 gradient itself when that is a contiguous vector.
"""

import math

import torch


def reference(params, grads, lr, decay):
    for param, grad in zip(params, grads, strict=True):
        param.sub_(grad.add(param, alpha=decay), alpha=lr)


def _kernel(params, grads, lr, decay, bug):
    for param, grad in zip(params, grads, strict=True):
        flat = grad.dim() == 1 and grad.is_contiguous()
        step = grad.to(torch.float32, copy=not (bug and flat))
        step += decay * param.float()
        param.copy_(param.float() - lr * step)


def good(params, grads, lr, decay):
    return _kernel(params, grads, lr, decay, bug=False)


def bad(params, grads, lr, decay):
    return _kernel(params, grads, lr, decay, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    grads = [_wave(2, 3), _wave(3)]
    op([torch.ones(2, 3), torch.ones(3)], grads, 0.1, 0.01)
    return not torch.equal(grads[1], _wave(3))
