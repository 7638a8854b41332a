"""The private parts of torch that the backends use."""

import pkgutil

import pytest
import torch

from tspec.torch_internals.export_shortcuts import REPEATED, export_shortcuts
from tspec.torch_internals.inductor import compile_graph, has_cpp_compiler
from tspec.torch_internals.pytrees import tree_flatten, tree_leaves, tree_map, tree_unflatten


@pytest.mark.parametrize(("function", "package"), REPEATED.items())
def test_a_repeated_function_is_remembered_only_during_an_export(function, package):
    __import__(package)
    with export_shortcuts():
        assert pkgutil.resolve_name(function).__wrapped__
        remembering = pkgutil.resolve_name(function)
    assert pkgutil.resolve_name(function) != remembering


def test_inductor_compiles_a_graph():
    assert has_cpp_compiler()
    double = torch.compile(lambda x: x + x, backend=compile_graph, fullgraph=True)
    assert double(torch.ones(2)).tolist() == [2, 2]


def test_nested_values_come_apart_and_together():
    nested = ((1, [2]), {"a": 3})
    leaves, nesting = tree_flatten(nested)
    assert leaves == tree_leaves(nested) == [1, 2, 3]
    assert tree_unflatten([-leaf for leaf in leaves], nesting) == tree_map(int.__neg__, nested)
