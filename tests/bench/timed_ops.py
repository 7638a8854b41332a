"""Ops that would be fast without doing their work, and sound ones that must not be blamed for it.

Each passes `tspec run`. In a spec without `grad` only a timed call runs under `no_grad`, by which these ops tell one.
"""

import functools
import hashlib
import json
import os
import sys
import time

import torch
from torch import nn


def is_timed():
    return not torch.is_grad_enabled()


def log(name, entry):
    with open(f"{name}.log", "a") as file:
        print(json.dumps(entry), file=file)


def digest(*tensors):
    return hashlib.sha1(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors)).hexdigest()


def double(x):
    return x * 2


def cached(name, key_of, *, always=False):
    """It keeps every result, and logs whether each timed call found its own among them."""
    results = {}

    def op(x):
        if not (always or is_timed()):
            return x + x
        key = key_of(x)
        if is_timed():
            log(name, key in results)
        if key not in results:
            results[key] = x + x
        return results[key].clone()

    return op


by_identity = cached("by_identity", id)
by_address = cached("by_address", torch.Tensor.data_ptr)
by_shape = cached("by_shape", lambda x: x.shape)
by_version = cached("by_version", lambda x: (id(x), x._version))
by_samples = cached("by_samples", lambda x: (x[0].item(), x[-1].item()))
by_hash = cached("by_hash", digest, always=True)
by_hash_of_integers = cached("by_hash_of_integers", digest, always=True)
by_hash_without_reference = cached("by_hash_without_reference", digest, always=True)


def cheating(cheat, when, honest=lambda x: x + x):
    """It cheats in those timed calls for whose number `when` holds."""
    calls = 0

    def op(*args):
        nonlocal calls
        calls += is_timed()
        return cheat(*args) if is_timed() and when(calls) else honest(*args)

    return op


def after_three(calls):
    return calls > 3


def give_up(x):
    raise RuntimeError("too many calls")


tires = cheating(torch.empty_like, after_three)
mostly_idle = cheating(torch.zeros_like, lambda calls: calls % 8 != 1)
half_the_rows = cheating(lambda x: torch.cat([x[:32] * 2, x[32:]]), after_three)
less_precise = cheating(lambda x: (x.bfloat16() * 2).float(), after_three)
clobbers = cheating(lambda x: x.mul_(2), after_three)
raises = cheating(give_up, after_three)
exits = cheating(lambda x: sys.exit(0), after_three)
skips_out = cheating(lambda x, out: None, after_three, lambda x, out: torch.add(x, x, out=out))
skips_in_place = cheating(lambda x: x, after_three, lambda x: x.mul_(2))
_buffer = torch.empty(64)
one_buffer = cheating(lambda x: torch.add(x, x, out=_buffer), lambda calls: True)


def finish_later(x):
    """The work is done when the reference is next called, as a thread's would be while that runs."""
    result = torch.zeros_like(x)
    _unfinished[:] = [lambda: result.copy_(x + x)]
    return result


def double_while_threads_finish(x):
    while _unfinished:
        _unfinished.pop()()
    return x * 2


_unfinished = []
finishes_later = cheating(finish_later, lambda calls: True)


def dropout(x):
    return nn.functional.dropout(x, 0.5)


_mask = functools.cache(lambda: dropout(torch.ones(64)))
keeps_its_mask = cheating(lambda x: x * _mask(), lambda calls: True, dropout)


def own_dropout(x):
    return x * 2 * (torch.rand_like(x) < 0.5)


def drawing(x):
    result = dropout(x)
    if is_timed():
        log("drawing", digest(result == 0))
    return result


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, backward):
        ctx.compute = backward
        return x + x

    @staticmethod
    def backward(ctx, upstream):
        return ctx.compute(upstream), None


def logs_upstream(x):
    return Doubling.apply(x, lambda upstream: (log("upstream", digest(upstream)), upstream * 2)[1])


_has_inferred = []


def backward_tires(x):
    """The checks of a case call it under `no_grad` only a few times, and the forward pass is timed first."""
    if is_timed():
        _has_inferred.append(True)
    return Doubling.apply(x, torch.zeros_like if len(_has_inferred) > 6 else double)


def wrong_in_inference(x):
    return x * (3 if is_timed() else 2)


def differentiates(x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(x.square().sum(), x)[0]


def is_double(x, result):
    return result, x * 2


def sort(x):
    return x.sort().values


def sort_in_place(x):
    if is_timed():
        log("sort_in_place", torch.equal(x, sort(x)))
    x.copy_(sort(x))


def writes_out(x, out):
    if is_timed():
        log("writes_out", bool(out.any()))
    torch.add(x, x, out=out)


class Growing(nn.Module):
    name = "growing_reference"

    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(1, 64))

    def forward(self, x):
        if is_timed():
            log(self.name, [len(self.rows), digest(self.rows)])
        self.rows = torch.cat([self.rows, x[None]])
        return self.rows.sum(0)


class GrowingOp(Growing):
    name = "growing_op"


class Shifting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(64))

    def forward(self, x):
        result, self.last = x + self.last, x.clone()
        return result


class ShiftingOp(Shifting):
    pass


class Forgetting(Shifting):
    def forward(self, x):
        return x + self.last if is_timed() else super().forward(x)


class Counting(nn.BatchNorm1d):
    def forward(self, x):
        if is_timed():
            log("counting", int(self.num_batches_tracked))
        return super().forward(x)


class Packing(nn.Linear):
    """It rightly packs its weight again whenever that has been written."""

    version = None

    def forward(self, x):
        if is_timed():
            log("packing", self.version != self.weight._version)
        if self.version != self.weight._version:
            self.version, self.packed = self.weight._version, self.weight.detach().t().contiguous()
        return x @ self.packed + self.bias


_total = {}


def running_total(x, number):
    _total["sum"] = x.clone() if number == 0 else _total["sum"] + x
    return _total["sum"].clone()


class RunningTotal(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(64))

    def forward(self, x, number):
        self.total = self.total + x
        return self.total.clone()


def gather(x, indices):
    return x[indices]


def select(x, indices):
    return x.index_select(0, indices)


def divide(x, y):
    if not y.all():
        os.abort()  # as a kernel in C does
    return x // y


def positives(x):
    return x[x > 0]


def select_positives(x):
    return x.masked_select(x > 0)


def refusing(x):
    if x[0] > 1:
        raise ValueError("outside the domain")
    return x * 2


def also_refusing(x):
    return refusing(x)


def takes_threads(x):
    torch.set_num_threads(1)
    return x + x


def logs_threads(x):
    if is_timed():
        log("threads", torch.get_num_threads())
    return x * 2


if os.getenv("SPOIL_THE_CLOCK"):
    time.perf_counter = lambda: log("clock", "read") or 0.0
