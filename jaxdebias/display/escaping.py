"""Keep users' text from acting as commands in a terminal."""

import re


def printable(text: str) -> str:
    r"""Spell out control characters, so that none reaches a terminal.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
