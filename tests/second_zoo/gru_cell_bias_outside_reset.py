"""A GRU cell with its gates in float32, as a module.
Bug (wrong formula): both biases are added up front, so the reset gate does not scale the hidden one.
"""

import math

import torch


def reference(input_size, hidden_size):
    return torch.nn.GRUCell(input_size, hidden_size)


class _Kernel(torch.nn.GRUCell):
    def __init__(self, input_size, hidden_size, bug):
        super().__init__(input_size, hidden_size)
        self.bug = bug

    def forward(self, x, h):
        xr, xz, xn = (x.float() @ self.weight_ih.float().t() + self.bias_ih.float()).chunk(3, 1)
        hr, hz, hn = (h.float() @ self.weight_hh.float().t()).chunk(3, 1)
        br, bz, bn = self.bias_hh.float().chunk(3)
        reset, update = torch.sigmoid(xr + hr + br), xz + hz + bz
        new = torch.tanh(xn + bn + reset * hn if self.bug else xn + reset * (hn + bn))
        return (torch.sigmoid(-update) * new + torch.sigmoid(update) * h.float()).to(x.dtype)


def good(input_size, hidden_size):
    return _Kernel(input_size, hidden_size, bug=False)


def bad(input_size, hidden_size):
    return _Kernel(input_size, hidden_size, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    ours, theirs = op(4, 3), reference(4, 3)
    weights = {name: _wave(*value.shape) for name, value in theirs.state_dict().items()}
    ours.load_state_dict(weights)
    theirs.load_state_dict(weights)
    x, h = _wave(2, 4), _wave(2, 3)
    return not torch.allclose(ours(x, h), theirs(x, h), rtol=1e-3, atol=1e-3)
