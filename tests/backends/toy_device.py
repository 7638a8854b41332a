"""A second torch device, `toy`. Its tensors are plain ones with strides, whose memory is borrowed from the CPU."""

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("toy")
TOY = torch.device("toy:0")
CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
borrowed = {}  # the CPU storage at each address


def laid_like(tensor, blank, storage):
    geometry = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.ops.aten.set_.source_Storage_storage_offset.redispatch(CPU_KERNEL, blank, storage, *geometry)


def as_toy(tensor, blank=None):
    storage = borrowed[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
    labelled = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), TOY, storage.nbytes())
    return laid_like(
        tensor, torch._C._acc.create_empty_tensor((0,), tensor.dtype) if blank is None else blank, labelled
    )


def as_cpu(value):
    if isinstance(value, torch.Tensor) and value.device.type == "toy":
        return laid_like(value, torch.empty(0, dtype=value.dtype), borrowed[value.untyped_storage().data_ptr()])
    return torch.device("cpu") if isinstance(value, torch.device) else value


def run_on_cpu(op, *args, **kwargs):
    given = tree_leaves((args, kwargs))
    on_cpu = {id(value): as_cpu(value) for value in given}
    cpu_args, cpu_kwargs = tree_map(lambda value: on_cpu[id(value)], (args, kwargs))
    originals = {id(on_cpu[id(value)]): value for value in given}

    def result(value):
        if not isinstance(value, torch.Tensor):
            return value
        original = originals.get(id(value))
        return original if original is not None and original.is_cpu else as_toy(value, original)

    return tree_map(result, op(*cpu_args, **cpu_kwargs))


def copy_from(source, destination, non_blocking=False):
    as_cpu(destination).copy_(as_cpu(source))
    return destination


everything = torch.library.Library("_", "IMPL")
everything.fallback(run_on_cpu, "PrivateUse1")
aten = torch.library.Library("aten", "IMPL")
aten.impl("_copy_from", copy_from, "PrivateUse1")
