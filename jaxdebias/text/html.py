"""Tables for notebooks, in which text stays text."""

from collections.abc import Iterable, Sequence
from html import escape


def html_table(rows: Sequence[Iterable[str]], caption: str) -> str:
    """The first row is the header. The classes keep MathJax away from dollar signs."""

    def line(cells: Iterable[str], tag: str) -> str:
        joined = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{joined}</tr>"

    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side:bottom;text-align:left">{escape(caption)}</caption>'
        f"<thead>{line(rows[0], 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in rows[1:])}</tbody></table>"
    )
