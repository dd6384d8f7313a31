"""Keep users' text from acting as markup or as commands, wherever it is shown."""

import re
from collections.abc import Iterable, Sequence

_LONGEST_LATEX_NAME = 24
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar\allowbreak{}"}
    | {'"': r'\texttt{"}', "`": r"\textasciigrave{}", "†": r"$\dagger$", "‡": r"$\ddagger$"}
)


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


def latex_table(rows: Sequence[Sequence[str]], caption: str, notes: Iterable[str]) -> str:
    """A table for the package `booktabs`. Each row has a name and figures, or else a title alone.

    The first row is the header. A figure may end in a dagger, which does not shift its digits.
    """
    columns, wraps = len(rows[0]), max(len(row[0]) for row in rows) > _LONGEST_LATEX_NAME
    share = 0.29 if columns > 5 else 0.45
    layout = (rf"p{{{share}\linewidth}}" if wraps else "l") + "r" * (columns - 1)

    def line(name: str, *figures: str) -> str:
        if not figures:
            return rf"\addlinespace\multicolumn{{{columns}}}{{l}}{{\textbf{{{name}}}}} \\"
        # Either opening keeps a name's first [ or * from the command before it.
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
    r"""Text that LaTeX prints as it stands. A spec or a signature may break between its parts.

    >>> print(_latex("a_b --50%"))
    a\_b -{}-50\%
    """
    escaped = re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX_ESCAPES))
    return re.sub(r"(?<=,)(?=[a-z]+=)", r"\\allowbreak{}", escaped)
