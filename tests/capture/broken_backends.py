"""Backends that each get one thing wrong, each by another means."""

import copy
import ctypes

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


def under(mode, op):
    def call(*args, **kwargs):
        with mode():
            return op(*args, **kwargs)

    return call


def dispatching(op, replace):
    class Mode(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return replace(function, function(*args, **kwargs or {}))

    return under(Mode, op)


def bad_tanh(op):
    return dispatching(op, lambda function, result: result * 1.01 if function is aten.tanh.default else result)


def bad_relu_in_place(op):
    return dispatching(op, lambda function, result: result.add_(0.1) if function is aten.relu_.default else result)


def bad_gelu_backward(op):
    class Gelu(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return functional.gelu(x)

        @staticmethod
        def backward(context, gradient):
            return gradient

    class Mode(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            is_gelu = function in (functional.gelu, aten.gelu.default)
            return Gelu.apply(*args) if is_gelu else function(*args, **kwargs or {})

    return under(Mode, op)


def crashes_in_relu(op):
    return dispatching(op, lambda function, result: ctypes.string_at(0) if function is aten.relu.default else result)


def drifting(op):
    return dispatching(op, lambda function, result: result * 1.0004)


def rough_gelu_function(op):
    class Mode(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            return function(*args, **{"approximate": "tanh"} if function is functional.gelu else kwargs or {})

    return under(Mode, op)


def swaps_second_norm(model):
    model = copy.deepcopy(model)
    model.blocks[1].norm.eps = 0.1
    return model


def rewritten(module, examples, rewrite):
    graph = torch.export.export(module, examples, strict=False).module()
    for node in graph.graph.nodes:
        rewrite(node)
    graph.recompile()
    return graph


def rewrites_gelu(module, examples):
    def rewrite(node):
        if node.target is aten.gelu.default:
            node.target = aten.silu.default

    return rewritten(module, examples, rewrite)


def fuses_add_and_relu(module, examples):
    def rewrite(node):
        if node.target is aten.relu.default and node.args[0].target is aten.add.Tensor:
            node.target = aten.abs.default

    return rewritten(module, examples, rewrite)
