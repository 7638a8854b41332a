"""Numbers that a spec writes out: `data`, and complex scalars."""

from tspec.spec.syntax.nodes import Log, Node
from tspec.spec.wording import quote

_NUMBERS = (int, float, bool)
_SPELLINGS = {"nan": ".nan", "inf": ".inf", "+inf": ".inf", "-inf": "-.inf", "infinity": ".inf", "-infinity": "-.inf"}


def read_data(node: Node, log: Log) -> tuple[object, tuple[int, ...] | None]:
    """A number or nested lists of them, and their shape, which is None after a mistake."""
    if type(node.value) in _NUMBERS:
        return node.value, ()
    if node.broken:
        return 0, None
    if node.is_mapping:
        return read_complex(node, log), ()
    if not node.is_list:
        spelling = _SPELLINGS.get(node.text.lower())
        fix = f"; write `{spelling}`" if spelling else ""
        log.add(node, f"`data` holds only numbers, not {quote(node.text)}{fix}")
        return 0, None
    values: list[object] = []
    shape: tuple[int, ...] | None = ()
    for child in node.value:
        value, own = read_data(child, log)
        if own is None:
            return 0, None
        if values and own != shape:
            message = f"this part of `data` has shape {list(own)}, unlike the {list(shape or ())} before it"
            log.add(child, f"{message}; make all rows equally long")
            return 0, None
        values.append(value)
        shape = own
    return values, (len(values), *(shape or ()))


def read_complex(node: Node, log: Log) -> complex:
    parts = {key: part.value for key, part in node.items()}
    if parts and all(key in ("real", "imag") and type(part) in _NUMBERS for key, part in parts.items()):
        return complex(parts.get("real", 0), parts.get("imag", 0))
    log.add(node, "a complex number is written `{real: 1, imag: 2}`")
    return 0
