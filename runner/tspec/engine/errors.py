"""What can stop a run, other than its specs."""


class CallError(ValueError):
    """The call is at fault: an option, or a path to write to. The message is for the user."""


class EngineError(Exception):
    """The workers cannot be started or reached. The message is for the user."""


class Cancelled(Exception):
    """A slot was told to drop what it was doing."""


class WorkerLost(Exception):
    """The machine of a worker has left the cluster, so what it was doing must be done again."""
