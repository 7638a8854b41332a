"""What a backend raises when the op is not to blame."""


class Unsupported(Exception):
    """The backend did not run the op: it declares that it cannot, or it would have left the work to another."""


class NotDynamic(Exception):
    """One export cannot serve these sizes. That is a fault only where the spec says that it must."""


class Misfit(Exception):
    """An exported file does not load, or does not take the spec's inputs."""


class BackendMissing(Exception):
    """Something that the backend needs is not installed. The message says how to install it."""


class UnknownBackend(Exception):
    """No usable backend has this name."""
