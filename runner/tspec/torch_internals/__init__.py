"""The only place that uses private parts of torch. Each has a test, which shows when a release of torch changes it."""

# How a saved script imports what it uses of them, by name.
SCRIPT_IMPORTS = {
    "StorageWeakRef": "from torch.multiprocessing.reductions import StorageWeakRef",
    "TorchDispatchMode": "from torch.utils._python_dispatch import TorchDispatchMode",
    **{name: f"from torch.utils._pytree import {name}" for name in ("tree_leaves", "tree_map_only")},
    **{name: f"from torch.utils._pytree import {name}" for name in ("tree_flatten", "tree_unflatten")},
}
