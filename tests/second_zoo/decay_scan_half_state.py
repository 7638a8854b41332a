"""The recurrence h[t] = decay * h[t - 1] + x[t], run step by step.
Bug (half-precision accumulation): each step reads the state back from the output, in the input's dtype.
"""

import torch


def reference(x, decay):
    steps = torch.arange(x.shape[1], device=x.device)
    weights = (decay ** (steps[:, None] - steps).clamp_min(0).double()).tril()
    return (weights @ x.double()).to(x.dtype)


def _kernel(x, decay, bug):
    state, states = x.new_zeros(x.shape[0], x.shape[2], dtype=torch.float32), []
    for step in x.float().unbind(1):
        state = torch.add(step, state, alpha=decay)
        states.append(state)
        if bug:
            state = state.to(x.dtype).float()
    return torch.stack(states, 1).to(x.dtype)


def good(x, decay):
    return _kernel(x, decay, bug=False)


def bad(x, decay):
    return _kernel(x, decay, bug=True)


def shows_bug(op):
    x = torch.ones(1, 256, 1, dtype=torch.bfloat16)
    return not torch.allclose(op(x, 0.9921875), reference(x, 0.9921875), rtol=2e-2, atol=2e-2)
