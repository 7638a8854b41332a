"""Scalars as YAML 1.2 reads them. PyYAML follows 1.1, where `no` is false, `010` is 8 and `1e-5` is text."""

import re

from tspec.spec.limits import MAX_INTEGER_BITS

Scalar = bool | int | float | str | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_DIGITS = r"[0-9]+(?:_[0-9]{3})*"  # `1_000` is text in YAML 1.2, but no one who writes it means that
_NUMBER = re.compile(
    rf"""(?P<decimal>[-+]?{_DIGITS})
    | (?P<prefixed>[-+]?(?:0x[0-9a-fA-F]+|0o[0-7]+))
    | (?P<float>[-+]?(?:\.[0-9]+|{_DIGITS}(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)
    | (?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))""",
    re.VERBOSE,
)


def read_scalar(text: str) -> Scalar:
    """What unquoted text means. Raises OverflowError for a whole number past the limit."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number.lastgroup == "float":
        return float(text)
    if number.lastgroup == "special":
        return float(text.replace(".", ""))
    if len(text) <= MAX_INTEGER_BITS:
        whole = int(text, 10 if number.lastgroup == "decimal" else 0)
        if whole.bit_length() < MAX_INTEGER_BITS:
            return whole
    raise OverflowError(f"this whole number passes the limit of {MAX_INTEGER_BITS} bits")
