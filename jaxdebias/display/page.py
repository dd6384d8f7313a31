"""Self-contained HTML pages, with no script. A plain string is always shown as text."""

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from jaxdebias.display.escaping import printable

_STYLE = """
.jaxdebias { font: 15px/1.5 system-ui, sans-serif; }
.jaxdebias table { border-collapse: collapse; margin: 1em 0; }
.jaxdebias th, .jaxdebias td { padding: .4em .8em; text-align: start; vertical-align: top; }
.jaxdebias td { border-top: 1px solid #8884; white-space: pre-wrap; overflow-wrap: break-word; }
.jaxdebias td { max-width: 34em; font-variant-numeric: tabular-nums; }
.jaxdebias img { width: 36em; max-width: 100%; } .jaxdebias .scrolls { overflow-x: auto; }
.jaxdebias p { max-width: 48em; overflow-wrap: anywhere; } .jaxdebias summary { cursor: pointer; }
.jaxdebias .before { background: #ffc9c2; } .jaxdebias .after { background: #bfe0ff; }
.jaxdebias mark { color: #111; background: #ddd; border-radius: .2em; padding: 0 .1em; }
.jaxdebias .omission { background: #ffc9c2; } .jaxdebias .addition { background: #bfe0ff; }
.jaxdebias .untranslated { background: #ffe9a0; } .jaxdebias .repetition { background: #e2d0ff; }
.jaxdebias .number { background: #bdf0cb; } .jaxdebias .name { background: #ffd3a1; }
.jaxdebias .placeholder { background: #a9ecec; } .jaxdebias .unknown_character { background: #fbe; }
.jaxdebias ul { list-style: none; margin: 0; padding: 0; font-size: .9em; }
.jaxdebias .legend { display: flex; flex-wrap: wrap; gap: .3em 1.5em; }
.jaxdebias .pairs { table-layout: fixed; width: 100%; }
.jaxdebias .pairs td { max-width: none; overflow-wrap: anywhere; text-align: start; }
.jaxdebias .pairs th:nth-child(1) { width: 3.5em; }
.jaxdebias .pairs th:nth-child(2) { width: 6em; }
.jaxdebias .pairs th:last-child { width: 22%; }
@media (max-width: 760px) {
  .jaxdebias table:not(.pairs) :is(th, td) { padding: .3em .35em; font-size: .85em; }
  .jaxdebias .pairs thead { display: none; }
  .jaxdebias .pairs tr { display: flex; flex-wrap: wrap; gap: .4em 1.5em; padding: .8em 0; }
  .jaxdebias .pairs tr { border-top: 1px solid #8886; }
  .jaxdebias .pairs td { border: 0; padding: 0; min-width: 0; }
  .jaxdebias .pairs td::before { content: attr(data-label) " "; font-size: .8em; opacity: .7; }
  .jaxdebias .pairs td:nth-child(n+3) { width: 100%; }
  .jaxdebias .pairs td:nth-child(n+3)::before { display: block; }
  .jaxdebias .pairs td:empty { display: none; }
}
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
        f'content="light dark"><title>{_shown(title)}</title></head>\n'
        '<body style="margin: min(2em, 4vw)">'
        f"{fragment(heading(title, level=1), *sections)}</body></html>\n"
    )


def fragment(*sections: Html) -> str:
    """Wrap sections for a notebook. The classes keep MathJax away from dollar signs."""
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


def table(header: Sequence[str], rows: Iterable[Iterable[str | Html]], style: str = "") -> Html:
    """In the style `pairs`, a narrow screen shows each row as a block of labelled cells."""
    names = list(map(_shown, header))

    def line(cells: Iterable[str | Html]) -> str:
        named = zip(names, map(_shown, cells), strict=True)
        return "".join(f'<td dir="auto" data-label="{name}">{cell}</td>' for name, cell in named)

    head = "".join(f'<th dir="auto">{name}</th>' for name in names)
    body = "".join(f"<tr>{line(row)}</tr>\n" for row in rows)
    inner = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return Html(f'<div class="scrolls"><table class="{style}">{inner}</table></div>')


def folded(summary: str, content: Html) -> Html:
    return Html(f"<details><summary>{_shown(summary)}</summary>{content.markup}</details>")


def marked(text: str, marks: Iterable[Mark]) -> Html:
    """Highlight spans of a text. Where two marks overlap, the earlier keeps the shared characters.

    >>> marked("a <b> c", [Mark("number", 2, 5)]).markup
    'a <mark class="number" title="number">&lt;b&gt;</mark> c'
    """
    pieces, done = [], 0
    for kind, start, stop in sorted(marks, key=lambda mark: mark.start):
        if stop > (start := max(start, done)):
            pieces += [_shown(text[done:start]), _mark(kind, text[start:stop])]
            done = stop
    return Html("".join(pieces) + _shown(text[done:]))


def labelled(notes: Iterable[tuple[str, str]], style: str = "") -> Html:
    """List each `(kind, note)`, with the kind as a coloured label."""
    items = "".join(
        f"<li>{_mark(kind, kind.replace('_', ' '))} {_shown(note)}</li>" for kind, note in notes
    )
    return Html(items and f'<ul class="{style}">{items}</ul>')


def _mark(kind: str, text: str) -> str:
    return f'<mark class="{_shown(kind)}" title="{_shown(kind)}">{_shown(text)}</mark>'


def _shown(content: str | Html) -> str:
    if isinstance(content, Html):
        return content.markup
    return escape(re.sub(r"[^\t\n]+", lambda line: printable(line[0]), content))
