"""Self-contained HTML pages, with no script. A plain string is always shown as text."""

import base64
import itertools
import re
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

from jaxdebias.text.display import printable

_STYLE = """
.jaxdebias { font: 15px/1.5 system-ui, sans-serif; }
.jaxdebias table { border-collapse: collapse; margin: 1em 0; }
.jaxdebias th, .jaxdebias td { padding: .4em .8em; text-align: start; vertical-align: top; }
.jaxdebias td { border-top: 1px solid #8884; white-space: pre-wrap; overflow-wrap: break-word; }
.jaxdebias td { max-width: 34em; font-variant-numeric: tabular-nums; }
.jaxdebias img { max-width: 100%; }
.jaxdebias mark { color: #111; background: #ddd; border-radius: .2em; padding: 0 .1em; }
.jaxdebias .omission { background: #ffc9c2; } .jaxdebias .addition { background: #bfe0ff; }
.jaxdebias .untranslated { background: #ffe9a0; } .jaxdebias .repetition { background: #e2d0ff; }
.jaxdebias .number { background: #bdf0cb; }
"""


class Html(NamedTuple):
    """Markup that is safe to show as it is."""

    markup: str


class Mark(NamedTuple):
    kind: str
    start: int
    stop: int


def document(title: str, *sections: Html) -> str:
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width"><meta name="color-scheme" '
        f'content="light dark"><title>{_shown(title)}</title></head>\n<body style="margin: 2em">'
        f"{fragment(heading(title, level=1), *sections)}</body></html>\n"
    )


def fragment(*sections: Html) -> str:
    """For a notebook. The classes keep MathJax away from dollar signs."""
    body = "\n".join(section.markup for section in sections)
    return (
        f'<div class="jaxdebias tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'
    )


def heading(text: str, level: int = 2) -> Html:
    return Html(f"<h{level}>{_shown(text)}</h{level}>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{_shown(text)}</p>")


def image(png: bytes, description: str) -> Html:
    data = base64.b64encode(png).decode()
    return Html(f'<img alt="{_shown(description)}" src="data:image/png;base64,{data}">')


def table(header: Iterable[str], rows: Iterable[Iterable[str | Html]]) -> Html:
    def line(cells: Iterable[str | Html], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag} dir=auto>{_shown(cell)}</{tag}>' for cell in cells)}</tr>\n"

    body = "".join(line(row, "td") for row in rows)
    return Html(f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>")


def marked(text: str, marks: Iterable[Mark]) -> Html:
    """The text with its marks. Where two overlap, the earlier keeps the shared characters.

    >>> marked("a <b> c", [Mark("number", 2, 5)]).markup
    'a <mark class="number" title="number">&lt;b&gt;</mark> c'
    """
    pieces, done = [], 0
    for kind, start, stop in sorted(marks, key=lambda mark: mark.start):
        if stop > (start := max(start, done)):
            pieces += [_shown(text[done:start]), _mark(kind, text[start:stop])]
            done = stop
    return Html("".join(itertools.chain(pieces, _shown(text[done:]))))


def labels(kinds: Iterable[str]) -> Html:
    return Html(" ".join(_mark(kind, kind) for kind in dict.fromkeys(kinds)))


def _mark(kind: str, text: str) -> str:
    return f'<mark class="{_shown(kind)}" title="{_shown(kind)}">{_shown(text)}</mark>'


def _shown(content: str | Html) -> str:
    if isinstance(content, Html):
        return content.markup
    return escape(re.sub(r"[^\t\n]+", lambda line: printable(line[0]), content))
