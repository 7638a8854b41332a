"""What planning raises."""


class PlanError(ValueError):
    """The spec asks for something that cannot be made. The message is for its author."""
