"""The unit of work in the pipeline: one sentence, with all that the steps have found out."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxdebias.lists.records import MemoryMatch, Segment
from jaxdebias.markup.spans import Marked
from jaxdebias.protection.masking import Masked
from jaxdebias.search.requests import FuzzyTarget
from jaxdebias.text.lines import Line
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.glossary.entries import Term


class Part(NamedTuple):
    """A line, or one sentence of it. Every step of the pipeline takes parts, and gives parts.

    A part with no tokens never reaches the model.
    """

    line: Line
    segment: Segment
    """Its n-best list before the search: its line, its source and the untranslated text nearby."""
    tokens: tuple[int, ...] = ()
    """The model's input, with the framing."""
    span: range = range(0)
    """Where the text lies in `tokens`."""
    marked: Marked = Marked("")
    masked: Masked = Masked("")
    """The text as the model reads it, and what its translation must get back."""
    forced: Sequence[str] = ()
    """The required phrases that the search itself must write."""
    needs_alignment: bool = False
    fuzzy_matches: Sequence["FuzzyMatch"] = ()
    """The nearest entries of a translation memory."""
    fuzzy_targets: Sequence[FuzzyTarget] = ()
    """Their targets, as the search takes them."""
    terms: Sequence[Term] = ()
    """The entries of a glossary that its source holds."""
    opening: tuple[int, ...] = ()
    """The tokens of an earlier translation, with which this one must begin."""
    found: FoundList | None = None
    """Its hypotheses, from the search until the last step."""
    ranked: Segment | None = None

    @property
    def searched(self) -> FoundList:
        assert self.found is not None, "this step must come after the search"
        return self.found

    @property
    def result(self) -> Segment:
        """Its ranked list. A part that was never searched has only its `segment`."""
        return self.segment if self.ranked is None else self.ranked


class FuzzyMatch(NamedTuple):
    """One sentence of a past translation, as the model would read it and write it."""

    match: MemoryMatch
    part: Part
    target: str
    quoting: dict[tuple[str, str], tuple[str, str]]
    """The marks that the target puts round a protected span, by those in the source."""
