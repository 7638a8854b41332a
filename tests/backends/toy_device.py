"""A second torch device, `toy`, which behaves like a GPU. Its memory is borrowed from the CPU.

- Errors are asynchronous and sticky. A kernel calls `torch.toy.fault(text)`, and nothing happens until the host next
  waits for the device. From then on every op on the device raises.
- A kernel that gets an index or a value out of range faults in the same way, and none takes a tensor of the CPU.
- It draws from a generator of its own, and refuses the CPU's.
- It lacks some kernels for int16.
- It has streams and graphs: see `toy_streams.py`.
- `torch.toy.calls` counts the ops that it ran, by name.

| variable | meaning |
| --- | --- |
| `TOY_DEVICES=2` | so many indices. Torch has autograd only on the first, and `.to("toy")` always means the first |
| `TOY_FLOAT64=0` | it cannot hold float64 or complex128, like MPS |
| `TOY_MEMORY=1000000` | it has only so many bytes |
"""

import atexit
import ctypes
import os
import time
import types
import weakref
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend
from torch.utils.dlpack import to_dlpack
from toy_streams import Streams, timeline

DEVICES = int(os.getenv("TOY_DEVICES", 1))
MEMORY = int(os.getenv("TOY_MEMORY", 2**34))
UNKNOWN_DTYPES = (torch.float64, torch.complex128) if os.getenv("TOY_FLOAT64") == "0" else ()
CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
WAITING_OPS = ("_local_scalar_dense", "equal", "nonzero")
NO_KERNELS = ("empty", "set_", "resize_", "_unsafe_view")
TAKING_HOST_TENSORS = ("copy_", "index", "index_put_", "_index_put_impl_", "_copy_from_and_resize", "_to_copy")
ASSERTED = ("out of range in self", "out of bounds", "between 0 and 1")
NOT_FOR_INT16 = ("add", "mul", "sum", "mm", "abs", "sort")


class Toy(Streams, types.ModuleType):
    """`torch.toy`, with the functions of `torch.cuda`."""

    def __init__(self):
        super().__init__("toy")
        self.calls = Counter()
        self.generator = torch.Generator()
        self.storages = weakref.WeakSet()
        self.index, self.pending, self.error = 0, None, None

    def fault(self, text="an illegal memory access was encountered"):
        self.pending = self.pending or text

    def synchronize(self, device=None):
        self.wait_until(timeline.end)

    def wait_until(self, time):
        timeline.wait_until(time)
        self.error = self.pending
        self.raise_error()

    def raise_error(self):
        if self.error:
            raise torch.AcceleratorError(f"TOY error: {self.error}")

    def is_available(self):
        return True

    is_initialized = is_tf32_supported = is_available

    def _is_in_bad_fork(self):
        return False

    def device_count(self):
        return DEVICES

    def current_device(self):
        return self.index

    def set_device(self, device):
        self.index = device if isinstance(device, int) else torch.device(device).index

    def manual_seed(self, seed):
        if timeline.capture or timeline.has_failed_capture:
            raise RuntimeError("Cannot seed the generator during a capture.")
        self.generator.manual_seed(seed ^ 0x70F)  # a seed gives other numbers than on the CPU

    manual_seed_all = manual_seed

    def get_rng_state(self, device=None):
        return self.generator.get_state()

    def set_rng_state(self, state, device=None):
        self.generator.set_state(state)

    def memory_allocated(self, device=None):
        return sum(storage.nbytes() for storage in self.storages)

    def mem_get_info(self, device=None):
        return MEMORY - self.memory_allocated(), MEMORY

    def empty_cache(self):
        pass


toy = Toy()
_setup_privateuseone_for_python_backend("toy", toy)
# Autograd's thread lets go of its tensors just after a backward pass returns. Those of this device are Python's, and
# the process aborts if Python has begun to shut down by then.
atexit.register(time.sleep, 0.2)


def blank_on(index, dtype):
    """Torch makes tensors only on the first index, but DLPack can relabel one."""
    if not index:
        return torch._C._acc.create_empty_tensor((0,), dtype)
    capsule = to_dlpack(torch.empty(1, dtype=dtype))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(address + 8)[:] = [12, index]  # kDLExtDev, which follows the data pointer
    return torch.from_dlpack(capsule)


def laid_like(tensor, blank, storage):
    geometry = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.ops.aten.set_.source_Storage_storage_offset.redispatch(CPU_KERNEL, blank, storage, *geometry)


def as_toy(tensor, index, blank=None):
    if tensor.dtype in UNKNOWN_DTYPES:
        raise TypeError(f"Cannot convert a toy Tensor to {tensor.dtype}, as the toy framework doesn't support it.")
    storage = tensor.untyped_storage()
    if "TOY_MEMORY" in os.environ and storage not in toy.storages and storage.nbytes() > toy.mem_get_info()[0]:
        raise torch.OutOfMemoryError(f"TOY out of memory. Tried to allocate {storage.nbytes()} bytes.")
    toy.storages.add(storage)
    device = torch.device("toy", index)
    labelled = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), device, storage.nbytes())
    labelled.borrowed = storage
    return laid_like(tensor, blank_on(index, tensor.dtype) if blank is None else blank, labelled)


def as_cpu(value):
    if isinstance(value, torch.Tensor) and value.device.type == "toy":
        return laid_like(value, torch.empty(0, dtype=value.dtype), as_cpu(value.untyped_storage()))
    if isinstance(value, torch.UntypedStorage):
        return value.borrowed
    return torch.device("cpu") if isinstance(value, torch.device) else value


@contextmanager
def own_generator():
    cpus = torch.get_rng_state()
    torch.set_rng_state(toy.get_rng_state())
    try:
        yield
    finally:
        toy.set_rng_state(torch.get_rng_state())
        torch.set_rng_state(cpus)


def index_for(given):
    devices = [getattr(value, "device", value) for value in given if isinstance(value, torch.Tensor | torch.device)]
    indices = {toy.index if device.index is None else device.index for device in devices if device.type == "toy"}
    if len(indices) > 1:
        raise RuntimeError("Expected all tensors to be on the same device, but found at least two devices.")
    if (index := indices.pop()) >= DEVICES:
        raise torch.AcceleratorError("TOY error: invalid device ordinal")
    return index


def check_arguments(op, given):
    name = op.overloadpacket.__name__
    toy.calls[name] += 1
    toy.wait_until(toy.current_stream().free_at) if name in WAITING_OPS else toy.raise_error()
    if any(isinstance(value, torch.Generator) for value in given):
        raise RuntimeError("Expected a 'toy' device type for generator but found 'cpu'")
    has_host_tensor = any(isinstance(value, torch.Tensor) and value.is_cpu and value.dim() for value in given)
    if has_host_tensor and name not in TAKING_HOST_TENSORS:
        raise RuntimeError("Expected all tensors to be on the same device, but found at least two devices.")
    has_int16 = any(isinstance(value, torch.Tensor) and value.dtype == torch.int16 for value in given)
    if has_int16 and name in NOT_FOR_INT16:
        raise NotImplementedError(f"\"{name}_toy\" not implemented for 'Short'")


def run_on_cpu(op, *args, **kwargs):
    if op.name().startswith("aten::bitwise_") and "Tensor" in op.name() and not torch.is_tensor(args[1]):
        args = (args[0], torch.tensor(args[1], dtype=args[0].dtype), *args[2:])  # Python gets it as a number
    given = tree_leaves((args, kwargs))
    check_arguments(op, given)
    index = index_for(given)
    on_cpu = {id(value): as_cpu(value) for value in given}
    cpu_args, cpu_kwargs = tree_map(lambda value: on_cpu[id(value)], (args, kwargs))
    originals = {id(on_cpu[id(value)]): value for value in given}

    def result(value):
        if not isinstance(value, torch.Tensor):
            return value
        original = originals.get(id(value))
        return original if original is not None and original.is_cpu else as_toy(value, index, original)

    def kernel():
        with own_generator() if torch.Tag.nondeterministic_seeded in op.tags else nullcontext():
            try:
                return op(*cpu_args, **cpu_kwargs)
            except (IndexError, RuntimeError) as error:
                if not is_put_off and any(words in str(error) for words in ASSERTED):
                    toy.fault("device-side assert triggered")
                raise

    is_put_off = not (toy.current_stream().is_idle or op.is_view or op.overloadpacket.__name__.startswith(NO_KERNELS))
    return tree_map(result, put_off(kernel, op, cpu_args, cpu_kwargs) if is_put_off else kernel())


def put_off(kernel, op, args, kwargs):
    """Queues the kernel, and returns the tensors that it will write. New ones hold junk until then.

    The kernel also runs at once, to learn their shapes. So this does not suit one that checks its inputs' values.
    """
    if op._schema.is_mutable:
        if "out" in kwargs and not kwargs["out"].numel():
            kernel()  # which gives it its shape
        toy.current_stream().launch(kernel)
        return kwargs.get("out", args[0] if args else None)
    state, results = toy.get_rng_state(), kernel()
    toy.set_rng_state(state)
    for tensor in tree_leaves(results):
        tensor.untyped_storage().fill_(0x5B)
    toy.current_stream().launch(lambda: tree_map(torch.Tensor.copy_, tree_leaves(results), tree_leaves(kernel())))
    return results


def copy_from(source, destination, non_blocking=False):
    stream = toy.current_stream()
    toy.wait_until(stream.free_at) if source.is_cpu or destination.is_cpu else toy.raise_error()
    stream.launch(partial(as_cpu(destination).copy_, as_cpu(source)))
    return destination


everything = torch.library.Library("_", "IMPL")
everything.fallback(run_on_cpu, "PrivateUse1")
aten = torch.library.Library("aten", "IMPL")
aten.impl("_copy_from", copy_from, "PrivateUse1")
