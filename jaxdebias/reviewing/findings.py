"""The results of a review, and their files: JSON lines and an HTML page."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import msgspec

from jaxdebias.display import page
from jaxdebias.files.reading import MAX_LINE, FilePath, iter_lines, label
from jaxdebias.files.writing import is_stream, open_output
from jaxdebias.lists.formats.native import parse_versioned
from jaxdebias.text.languages import english_name

VERSION = 2
"""The version of the JSON lines. Version 2 only added kinds of findings and optional fields."""
_LONGEST_RECORD = 8 * MAX_LINE
"""A record holds two lines and their findings."""
_SHOWN = 20
"""A notebook shows this many lines."""

Kind: TypeAlias = Literal[
    "omission",
    "addition",
    "untranslated",
    "repetition",
    "number",
    "placeholder",
    "name",
    "unknown_character",
]
_LEGEND: dict[Kind, str] = {
    "omission": "missing from the translation",
    "addition": "not in the source",
    "untranslated": "still in the source's language",
    "repetition": "said too often",
    "number": "another value, sign or unit",
    "placeholder": "a placeholder or tag that the source lacks",
    "name": "a name that the source lacks",
    "unknown_character": "the model could not write it",
}


@dataclasses.dataclass(frozen=True)
class Finding:
    """A span that is probably wrong. An omission is in the source, any other in the translation."""

    kind: Kind
    start: int
    stop: int
    """In characters, as for a slice."""
    text: str
    message: str = dataclasses.field(default="", compare=False, repr=False)
    """A short description, such as `the number '17' is missing`."""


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
    unsupported_languages: tuple[str, ...] = ()
    """The pair's languages that the encoder lacks. It then marks nothing, and scores say little."""

    def _repr_html_(self) -> str:
        return Reviews([self])._repr_html_()


class Reviews(list[Review]):
    """One `Review` for each pair, in order. A notebook shows the worst of them."""

    @classmethod
    def load(cls, path: FilePath) -> "Reviews":
        """Read the JSON lines that this release or an earlier one saved.

        Args:
            path: The file, which may be compressed.

        Returns:
            One `Review` for each record.

        Raises:
            JaxdebiasError: If the file cannot be read, or holds something else.
        """
        return cls(
            parse_versioned(text, Review, VERSION, f"{label(path)}, line {number}")
            for number, text in enumerate(iter_lines(path, limit=_LONGEST_RECORD), 1)
            if text.strip()
        )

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
        return page.fragment(*_sections(list(enumerate(self, 1)), _SHOWN))


@contextmanager
def open_reviews(
    path: FilePath, lines: Iterable[int] | None = None
) -> Iterator[Callable[[Iterable[Review]], None]]:
    """Yield a function that writes the next reviews. A page is sorted, so it is written at the end.

    `lines` are the reviews' line numbers. By default they count from 1.
    """
    is_page = os.fspath(path).lower().removesuffix(".gz").endswith((".html", ".htm"))
    held, numbers = list[tuple[int, Review]](), itertools.count(1) if lines is None else iter(lines)
    with open_output(path) as file:

        def write_lines(reviews: Iterable[Review]) -> None:
            for review in reviews:
                record = {"version": VERSION} | _record(next(numbers), review)
                file.write(msgspec.json.encode(record) + b"\n")
            if is_stream(path):
                file.flush()

        def hold(reviews: Iterable[Review]) -> None:
            held.extend((next(numbers), review) for review in reviews)

        yield hold if is_page else write_lines
        if is_page:
            file.write(page.document("Review", *_sections(held, None)).encode())


def _record(line: int, review: Review) -> dict[str, Any]:
    return {"line": line} | vars(review) | {"findings": [dict(vars(f)) for f in review.findings]}


def _sections(reviews: list[tuple[int, Review]], most: int | None) -> list[page.Html]:
    """Lines with a finding come first, and in each group the least confident."""
    order = sorted(reviews, key=lambda each: (not each[1].findings, each[1].confidence))
    rows = [_row(line, review) for line, review in order[:most]]
    flagged = sum(bool(review.findings) for _, review in reviews)
    shown = "The worst come first." if len(rows) == len(reviews) else f"These are the worst {most}."
    summary = (
        f"Lines with a finding: {flagged:,} of {len(reviews):,}. {shown} Confidence is the "
        "probability that people would rate a line 70 out of 100 or better."
    )
    header = ["Line", "Confidence", "Source", "Translation", "Findings"]
    return [
        page.paragraph(summary),
        page.labelled(_LEGEND.items(), style="legend"),
        page.table(header, rows, style="pairs"),
    ]


def _row(line: int, review: Review) -> list[str | page.Html]:
    marks = [page.Mark(each.kind, each.start, each.stop) for each in review.findings]
    notes: list[tuple[str, str]] = [(each.kind, each.message) for each in review.findings]
    if review.unsupported_languages:
        notes.append(("not checked", unsupported_message(review.unsupported_languages)))
    return [
        str(line),
        f"{review.confidence:.2f}",
        page.marked(review.source, (mark for mark in marks if mark.kind == "omission")),
        page.marked(review.translation, (mark for mark in marks if mark.kind != "omission")),
        page.labelled(dict.fromkeys(notes)),
    ]


def unsupported_message(languages: Iterable[str]) -> str:
    names = " or ".join(english_name(code, "source") for code in languages)
    return f"the encoder does not know {names}, so omissions and additions are not marked"
