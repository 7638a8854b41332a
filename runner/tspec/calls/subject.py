"""What a case calls: the op on its backend and device, and the reference."""

import importlib.util
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tspec.backends import Backend, load_backend, user_backend
from tspec.backends.errors import BackendMissing, UnknownBackend
from tspec.backends.files import LoadedFile, file_backend
from tspec.backends.model_files import as_result
from tspec.calls import modules
from tspec.calls.call import Call, is_within
from tspec.calls.errors import Skip, SpecError
from tspec.calls.pieces import is_unchanged
from tspec.calls.targets import import_source, is_torchs_own, load_library, resolve
from tspec.data.arguments import Arguments
from tspec.nesting import flattened
from tspec.plan.phase import Phase
from tspec.spec.arguments import Target
from tspec.spec.backends import capabilities_of
from tspec.spec.files import is_library
from tspec.spec.model import Variant


def import_requirements(variant: Variant) -> None:
    for name in variant.requires:
        try:
            found = importlib.util.find_spec(name)
        except ImportError:
            found = None
        if not found:
            raise Skip("no_package", f"The module {name} is not installed.")
    for source in variant.imports:
        load_library(source) if is_library(source) else import_source(source)


def find_backend(name: str, op: Target, on_export: Callable[[bool], None]) -> Backend:
    source, _, attribute = name.rpartition(":")
    try:
        if op.file and op.is_model_file:
            if capabilities_of(name).wraps:
                raise Skip("unsupported", f"{op.file.name} is already exported, so no backend can take it.")
            return file_backend(op.file, on_export)
        if not source:
            return load_backend(name, on_export)
        target = Target(attribute, Path(source)) if source.endswith(".py") else Target(attribute, module=source)
        return user_backend(resolve(target), on_export, name)
    except BackendMissing as error:
        raise Skip("no_backend", str(error)) from None
    except UnknownBackend as error:
        raise SpecError(str(error)) from None


def init_values(arguments: Arguments, prefix: str, declared: Any) -> dict[str, Any] | None:
    return None if declared is None else {name: arguments.argument(f"{prefix}.{name}") for name in declared}


class Subject:
    """One is made for each variant, dtype, device and backend, and again whenever a module's `init` changes."""

    def __init__(
        self, arguments: Arguments, backend: Backend, device: torch.device, on_phase: Callable[[Phase], None]
    ) -> None:
        self.variant = variant = arguments.variant
        self.on_phase = on_phase
        self.backend, self.device, self.dtype = backend, device, getattr(torch, arguments.case.dtype)
        self.is_wrapped = capabilities_of(arguments.case.backend).wraps or variant.op.is_model_file
        self.init = init_values(arguments, "init", variant.init)
        own_init = init_values(arguments, "reference", variant.reference and variant.reference.init)
        self.reference_init = self.init if own_init is None else own_init
        self.target: Any = variant.op.file if variant.op.is_model_file else resolve(variant.op)
        self.is_instance = isinstance(self.target, nn.Module)
        self.module: nn.Module | None = None
        self.state: modules.State = {}
        self.has_replaced_weights = False  # whether the reference was made with others than those that it is given
        self.is_lazy = False  # whether the module takes its sizes from its first inputs, and so serves one case
        self._arguments: Arguments | None = None
        self.keeps_parameters = variant.module.parameters in ("keep", "own")
        if self._has_only_module_reference():
            # The op has its own weights, so random ones could never match them.
            self.keeps_parameters = not isinstance(variant.module.parameters, Path)
            self.reference = self._module_reference()
            self.state = modules.initial_state(self.reference, variant, keep=self.keeps_parameters)
        elif not variant.op.is_model_file and (self.init is not None or modules.makes_module(self.target, None)):
            self._arguments = arguments
            self.module = modules.build_module(self.target, self.init or {}, variant, self.dtype)
            self.is_lazy = modules.is_lazy(self.module)
            self._materialise(self.module, device)
            if (original := self._original_of(self.module)) is not None:
                self.reference, self.keeps_parameters = original, True
                self.state = modules.common_buffers(self.module, original)
            else:
                self.state = modules.initial_state(self.module, variant, keep=self.keeps_parameters)
            if not self.keeps_parameters:
                modules.load_state(self.module, self.state)
            self.module.to(device)
        self._loaded: modules.State | None = self.state
        is_opaque = capabilities_of(arguments.case.backend).exports or is_torchs_own(variant.op)
        is_opaque |= variant.op.is_model_file
        self.can_have_bands = not (is_opaque or variant.raises or device.type == "lazy")
        self._check_grad_names(arguments)
        self.op = backend.wrap(self.target if self.module is None else self.module)

    def _has_only_module_reference(self) -> bool:
        """Then `init` and `module` are about the reference."""
        stated = self.variant.reference
        if not (stated and stated.target) or modules.makes_module(self.target, self.init):
            return False
        return modules.makes_module(resolve(stated.target), self.reference_init)

    def _original_of(self, module: nn.Module) -> nn.Module | None:
        """The reference, if each is to keep its own weights: the spec says so, or only the op is quantised."""
        stated, parameters = self.variant.reference, self.variant.module.parameters
        if not stated or isinstance(parameters, Path) or not (parameters == "own" or modules.is_quantised(module)):
            return None
        if not modules.makes_module(resolve(stated.target) if stated.target else self.target, self.reference_init):
            return None
        reference = self._module_reference()
        is_alike = modules.state_of(module).keys() == modules.state_of(reference).keys()
        can_share = modules.is_quantised(reference) or (is_alike and not modules.hides_weights(module))
        return None if can_share and parameters != "own" else reference

    def _materialise(self, module: nn.Module, device: torch.device) -> None:
        if (arguments := self._arguments) is not None and modules.is_lazy(module):
            inputs, kwargs = (arguments.passed(group) for group in (self.variant.inputs, self.variant.kwargs))
            modules.materialise(module, device, list(inputs.values()), kwargs)
        if not self.variant.grad:
            module.requires_grad_(False)

    def _check_grad_names(self, arguments: Arguments) -> None:
        """The loader cannot know a module's parameters, and a misspelt one would go untested."""
        for name in self.variant.grad if isinstance(self.variant.grad, tuple) and self.module is not None else ():
            passed = [*arguments.passed(self.variant.inputs), *arguments.passed(self.variant.kwargs)]
            if not any(is_within(path, name) for path in (*passed, *self.state)):
                known = ", ".join([*passed, *self.state][:12])
                raise SpecError(f"`grad` names {name}, which is no input or parameter. There are {known}.")

    @cached_property
    def reference(self) -> Callable[..., Any]:
        stated = self.variant.reference
        assert stated
        target: Callable[..., Any] = resolve(stated.target) if stated.target else self.target
        is_own_module = target is self.target and self.module is not None
        if not is_own_module and not modules.makes_module(target, self.reference_init):
            if self.state and not stated.takes:
                raise SpecError(
                    "The op has parameters, but its reference is not a module. Make it one, or pass them to it by name"
                    f" with `takes`: {', '.join(list(self.state)[:6])}."
                )
            return _with_flat_result(target) if self.variant.op.is_model_file else target
        module = self._module_reference()
        modules.check_matching(self.state, own := modules.state_of(module), "The op and the reference")
        if self.keeps_parameters and target is not self.target:
            self.has_replaced_weights = not all(is_unchanged(self.state[name], own[name].detach()) for name in own)
        return module

    def _module_reference(self) -> nn.Module:
        stated = self.variant.reference
        assert stated
        target = resolve(stated.target) if stated.target else self.target
        module = modules.build_module(target, self.reference_init or {}, self.variant, self.dtype)
        self._materialise(module, self.device if stated.same_device else torch.device("cpu"))
        if self.variant.op.is_model_file:
            module.register_forward_hook(lambda module, inputs, result: _flat(result))
        return module.to(self.device) if stated.same_device else module

    @cached_property
    def is_own_reference(self) -> bool:
        """Whether the reference would run the very code under test, and so says nothing about its rounding."""
        stated = self.variant.reference
        if not stated or self.is_wrapped or not (stated.same_device or self.device.type == "cpu"):
            return False
        return stated.target is None or (resolve(stated.target) is self.target and stated.init is None)

    @cached_property
    def compared_buffers(self) -> list[str]:
        """In training and in `steps`, a module's buffers are among its outputs."""
        stated = self.variant.reference
        if self.module is None or not (self.module.training or self.variant.steps) or not stated:
            return []
        known = self.state if isinstance(self.reference, nn.Module) else stated.takes or ()
        return [name for name, _ in self.module.named_buffers() if name in known]

    @cached_property
    def changing_buffers(self) -> set[str]:
        """Those that are no input of a call: in training, in `steps`, and where no reference says which ones change."""
        if self.module is None or (self.variant.reference and not (self.module.training or self.variant.steps)):
            return set()
        return {name for name, _ in self.module.named_buffers()}

    def tracked_parameters(self, call: Call) -> dict[str, nn.Parameter]:
        if self.module is None or not call.variant.grad:
            return {}
        parameters = ((name, tensor) for name, tensor in self.module.named_parameters() if name in self.state)
        return {
            name: tensor for name, tensor in parameters if tensor.requires_grad and call.wants_gradient(name, tensor)
        }

    def changed_state(self, start: modules.State) -> list[str]:
        """The parameters and buffers that the last call changed. Values tell, since a kernel leaves no other trace."""
        if self.module is None:
            return []
        now = modules.state_of(self.module)
        changed = [name for name, before in start.items() if not is_unchanged(before, now.get(name, before))]
        if changed:
            self._loaded = None
        return changed

    def load(self, state: modules.State) -> None:
        if isinstance(self.op, LoadedFile) and state is self.state:
            self.op.restart()
        if self.module is not None and self._loaded is not state:
            modules.load_state(self.module, state)
            self._loaded = state


def _flat(result: Any) -> Any:
    """As an exported file gives it, which knows nothing of nesting, names or None."""
    return as_result([leaf for leaf in flattened(result) if isinstance(leaf, torch.Tensor | int | float)])


def _with_flat_result(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *args, **kwargs: _flat(function(*args, **kwargs)))
