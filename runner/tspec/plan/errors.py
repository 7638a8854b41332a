"""What planning raises."""

from tspec.spec.expressions import ExpressionError


class PlanError(ValueError):
    """The spec asks for something that cannot be made. The message is for its author."""


class NotMadeYet(ExpressionError):
    """An expression names what a `make` function returns, which planning does not call."""
