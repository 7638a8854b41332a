"""Checks all that comes before values: the result's structure, and each output's shape, dtype and device."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy
import torch
from torch import Tensor

from tspec.execute.call import Call, Outcome, written_label
from tspec.execute.errors import SpecError
from tspec.execute.output_rules import constrains, rule_fault
from tspec.nesting import Position
from tspec.results import Fault
from tspec.spec.model import Output
from tspec.verdict.preprocess import as_tensor
from tspec.verdict.structure import device_fault, dtype_fault, is_comparable, label_of, paired, structure_fault

Pairs = dict[str, tuple[Tensor, Tensor]]  # actual and expected, by label

PLAIN_OBJECTS = (str, bytes, torch.dtype, torch.layout, torch.memory_format, type(None), tuple)


def paired_outputs(
    call: Call, actual: Outcome, expected: Outcome | None, rules: Mapping[str, Output], device: torch.device
) -> Pairs | Fault:
    """Each output with what the reference gave for it, or the first fault in their form."""
    if fault := _structure_fault(call, actual, expected, rules):
        return fault
    pairs = {}
    for label, output in actual.outputs.items():
        rule = rules.get(label)
        if (rule and rule.ignore) or is_repeated(label, actual, call):
            continue
        if not is_comparable(output):
            if expected and isinstance(output, PLAIN_OBJECTS) and output != (wanted := expected.outputs.get(label)):
                return Fault("values", f"{label} is {output!r:.80}, but should be {wanted!r:.80}.")
            continue
        if expected and label in expected.outputs:
            if isinstance(pair := _paired(call, label, output, expected.outputs[label], rule), Fault):
                return pair
            pairs[label] = pair
        if isinstance(output, Tensor) and (fault := device_fault(label, output, device_of(call, label, device))):
            return fault
        if rule and (fault := rule_fault(label, as_tensor(output), rule, call)):
            return fault
    return pairs


def is_repeated(label: str, outcome: Outcome, call: Call) -> bool:
    """A written input that the op also returns is judged as the result."""
    if not call.written or label in outcome.returned:
        return False
    return any(outcome.outputs[label] is outcome.outputs[returned] for returned in outcome.returned)


def _paired(call: Call, label: str, output: Any, wanted: Any, rule: Output | None) -> tuple[Tensor, Tensor] | Fault:
    if rule and rule.dtype and call.variant.reference and call.variant.reference.dtype:
        wanted = as_tensor(wanted).to(getattr(torch, rule.dtype))
    # NumPy widens to 64 bits unasked, so only a narrower float of the case's dtype says what the op's should be.
    is_meant = isinstance(wanted, numpy.ndarray) and wanted.dtype.name == call.case.dtype in ("float16", "float32")
    if is_meant and isinstance(output, Tensor) and (fault := dtype_fault(label, output, as_tensor(wanted).dtype)):
        return fault
    return paired(label, output, wanted)


def _structure_fault(
    call: Call, actual: Outcome, expected: Outcome | None, rules: Mapping[str, Output]
) -> Fault | None:
    if expected and not (isinstance(actual.result, Tensor) and isinstance(expected.result, Tensor)):
        ignored = [label for label, rule in rules.items() if rule.ignore]
        if fault := structure_fault(*(without(ignored, side.result) for side in (actual, expected))):
            return structure_fault(actual.result, expected.result) or fault
    listed, count = len(call.variant.outputs), len((expected or actual).returned)
    is_all_there_is = listed and not expected and not call.variant.check
    if listed > count or (is_all_there_is and len(rules) < count):
        problem = f"`outputs` lists {listed}, but the {'reference' if expected else 'op'} gave {count}."
        if expected:
            raise SpecError(problem)
        return Fault("structure", problem)
    for label, rule in rules.items():
        if constrains(rule) and not is_comparable(actual.outputs[label]):
            return Fault("structure", f"{label} is {actual.outputs[label]!r:.80}, not a tensor-or-scalar-like.")
    return None


def without(labels: Collection[str], value: Any, position: Position = ()) -> Any:
    """The result, with None in place of the outputs that have these labels."""
    if isinstance(value, Mapping):
        return {key: without(labels, item, (*position, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without(labels, item, (*position, index)) for index, item in enumerate(value)]
    return None if label_of(position) in labels else value


def device_of(call: Call, label: str, device: torch.device) -> torch.device:
    """The case's `device`, unless the spec put the tensors that matter elsewhere."""
    for path, values, _, _ in call.operands if call.written or call.gradients else ():
        if label == written_label(path) or call.gradients.get(label) == path:
            return values.device
    for operand in call.operands:
        if operand.values.device.type == device.type:
            return device
    return call.operands[0].values.device if call.operands else device
