"""Match brackets in one pass over a text."""

import re


def closers(text: str, pair: str) -> dict[int, int]:
    """A map from the position of each opening bracket to that of its closing bracket.

    >>> closers("a{b{c}}{", "{}")
    {3: 5, 1: 6}
    """
    waiting, partners = [], {}
    for found in re.finditer(f"[{re.escape(pair)}]", text):
        if found[0] == pair[0]:
            waiting.append(found.start())
        elif waiting:
            partners[waiting.pop()] = found.start()
    return partners
