"""Match brackets in one pass over a text."""

import regex


def closers(text: str, pair: str) -> dict[int, int]:
    """The position of each bracket that closes, by that of the one that it closes.

    >>> closers("a{b{c}}{", "{}")
    {3: 5, 1: 6}
    """
    waiting, partners = [], {}
    for found in regex.finditer(f"[{regex.escape(pair)}]", text) if pair[0] in text else ():
        if found[0] == pair[0]:
            waiting.append(found.start())
        elif waiting:
            partners[waiting.pop()] = found.start()
    return partners
