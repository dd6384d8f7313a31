"""What a review says of one pair of texts, and of many."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import msgspec

from jaxdebias.text import page
from jaxdebias.text.reading import FilePath
from jaxdebias.text.writing import is_stream, open_output

VERSION = 1
"""Of the JSON lines."""
_SHOWN = 20
"""A notebook shows this many lines."""

Kind: TypeAlias = Literal["omission", "addition", "untranslated", "repetition", "number"]


@dataclasses.dataclass(frozen=True)
class Finding:
    """A stretch that is probably wrong: of the source if omitted, and else of the translation."""

    kind: Kind
    start: int
    stop: int
    """In characters, as for a slice."""
    text: str


@dataclasses.dataclass(frozen=True)
class Review:
    """The verdict on one translation."""

    source: str
    translation: str
    confidence: float
    """The probability that people would rate it 70 out of 100 or better."""
    omission: float
    """The probability that a professional would mark a major omission."""
    addition: float
    """The same for a major addition."""
    findings: tuple[Finding, ...]
    metric: float | None = None
    """The score of a neural metric, if one was given."""

    def _repr_html_(self) -> str:
        return Reviews([self])._repr_html_()


class Reviews(list[Review]):
    """One `Review` for each pair, in order. A notebook shows the worst of them."""

    def records(self) -> list[dict[str, Any]]:
        """Flatten the reviews, as for `pandas.DataFrame(reviews.records())`.

        Returns:
            One dict for each pair, with its `line`, counted from 1.
        """
        return [_record(line, review) for line, review in enumerate(self, 1)]

    def save(self, path: FilePath) -> None:
        """Write the reviews to a file, whole or not at all.

        Args:
            path: If its name ends in `.html`, a page with the worst lines first. Else JSON lines.

        Raises:
            JaxdebiasError: If the file cannot be written.
        """
        with open_reviews(path) as write:
            write(self)

    def _repr_html_(self) -> str:
        return page.fragment(*_sections(self, _SHOWN))


@contextmanager
def open_reviews(path: FilePath) -> Iterator[Callable[[Iterable[Review]], None]]:
    """Gives a function that takes the next reviews. A page must wait for all, to sort them."""
    is_page = os.fspath(path).lower().removesuffix(".gz").endswith((".html", ".htm"))
    held, lines = list[Review](), itertools.count(1)
    with open_output(path) as file:

        def write_lines(reviews: Iterable[Review]) -> None:
            for review in reviews:
                record = {"version": VERSION} | _record(next(lines), review)
                file.write(msgspec.json.encode(record) + b"\n")
            if is_stream(path):
                file.flush()

        yield held.extend if is_page else write_lines
        if is_page:
            file.write(page.document("Review", *_sections(held, None)).encode())


def _record(line: int, review: Review) -> dict[str, Any]:
    return {"line": line} | vars(review) | {"findings": [dict(vars(f)) for f in review.findings]}


def _sections(reviews: list[Review], most: int | None) -> list[page.Html]:
    """Lines with a finding come first, and in each group the least confident."""
    order = sorted(
        enumerate(reviews, 1), key=lambda each: (not each[1].findings, each[1].confidence)
    )
    rows = [_row(line, review) for line, review in order[:most]]
    flagged = sum(bool(review.findings) for review in reviews)
    shown = "The worst come first." if len(rows) == len(reviews) else f"These are the worst {most}."
    header = ["Line", "Confidence", "Source", "Translation", "Findings"]
    summary = f"Lines with a finding: {flagged:,} of {len(reviews):,}. {shown}"
    return [page.paragraph(summary), page.table(header, rows)]


def _row(line: int, review: Review) -> list[str | page.Html]:
    marks = [page.Mark(each.kind, each.start, each.stop) for each in review.findings]
    return [
        str(line),
        f"{review.confidence:.2f}",
        page.marked(review.source, (mark for mark in marks if mark.kind == "omission")),
        page.marked(review.translation, (mark for mark in marks if mark.kind != "omission")),
        page.labels(mark.kind for mark in marks),
    ]
