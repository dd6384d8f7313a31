"""Keep users' text from acting as markup or as commands, wherever it is shown."""

import re
from collections.abc import Iterable, Sequence
from html import escape


def printable(text: str) -> str:
    r"""Spell out control characters, so that none reaches a terminal.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def markdown_table(rows: Sequence[Iterable[str]]) -> str:
    """A table whose first row is the header. Its columns line up, so it reads as plain text."""
    cells = [[printable(re.sub(r"[\\|<*`[]", r"\\\g<0>", cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def html_table(rows: Sequence[Iterable[str]], caption: str) -> str:
    """A table whose first row is the header. Its classes keep MathJax away from dollar signs."""

    def line(cells: Iterable[str], tag: str) -> str:
        joined = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{joined}</tr>"

    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side:bottom;text-align:left">{escape(caption)}</caption>'
        f"<thead>{line(rows[0], 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in rows[1:])}</tbody></table>"
    )
