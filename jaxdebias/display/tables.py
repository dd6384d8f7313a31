"""Write rows of text as a Markdown or LaTeX table. `page.table` writes HTML."""

import re
from collections.abc import Iterable, Sequence

from jaxdebias.display.escaping import printable

_LONGEST_LATEX_NAME = 24
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar\allowbreak{}"}
    | {'"': r'\texttt{"}', "`": r"\textasciigrave{}", "†": r"$\dagger$", "‡": r"$\ddagger$"}
)


def markdown_table(rows: Sequence[Iterable[str]]) -> str:
    """Write a table whose first row is the header. Its columns line up, to read as plain text."""
    cells = [[printable(re.sub(r"[\\|<*`[]", r"\\\g<0>", cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def latex_table(rows: Sequence[Sequence[str]], caption: str, notes: Iterable[str]) -> str:
    """Write a table for `booktabs`. Each row has a name and figures, or else only a title.

    The first row is the header. A figure may end in a dagger, which does not shift its digits.
    """
    columns, wraps = len(rows[0]), max(len(row[0]) for row in rows) > _LONGEST_LATEX_NAME
    share = 0.29 if columns > 5 else 0.45
    layout = (rf"p{{{share}\linewidth}}" if wraps else "l") + "r" * (columns - 1)

    def line(name: str, *figures: str) -> str:
        if not figures:
            return rf"\addlinespace\multicolumn{{{columns}}}{{l}}{{\textbf{{{name}}}}} \\"
        # Without an opening, the previous row's \\ would take a leading [ or * as its argument.
        first = rf"\raggedright\hangindent=1em {name}" if wraps else f"{{{name}}}"
        cells = (re.sub(r"\$(\\d?dagger)\$$", r"\\rlap{$^\1$}", each) for each in figures)
        return " & ".join([first, *cells]) + r" \\"

    header, *body = (line(*map(_latex, row)) for row in rows)
    return "\n".join([
        r"\begin{table}",
        r"\centering\small" + (r"\setlength{\tabcolsep}{4pt}" if columns > 6 else ""),
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule", header, r"\midrule", *body, r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_latex(caption)}}}",
        r"\smallskip\scriptsize\raggedright",
        *(rf"{_latex(note)}\par" for note in notes),
        r"\end{table}",
    ])  # fmt: skip


def _latex(text: str) -> str:
    r"""Escape text for LaTeX, and allow line breaks between the parts of a spec or a signature.

    >>> print(_latex("a_b --50%"))
    a\_b -{}-50\%
    """
    escaped = re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX_ESCAPES))
    return re.sub(r"(?<=,)(?=[a-z]+=)", r"\\allowbreak{}", escaped)
