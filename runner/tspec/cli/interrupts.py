"""Ctrl-C and SIGTERM, which both end a run with its reports written."""

import signal

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def interrupt_once() -> None:
    """The first signal raises KeyboardInterrupt. Later ones are ignored, since `timeout` and CI servers send two."""

    def interrupt(*_: object) -> None:
        ignore_interrupts()
        raise KeyboardInterrupt

    for number in _SIGNALS:
        signal.signal(number, interrupt)


def ignore_interrupts() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
