"""Plain output that holds users' text."""

import sys

from tspec.report.escaping import inert, printable


def say(text: str) -> None:
    print(_harmless(text))


def complain(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def _harmless(text: str) -> str:
    return "\n".join(map(inert, printable(text).split("\n")))
