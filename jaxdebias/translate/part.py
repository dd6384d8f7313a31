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
    """The output record, with no hypotheses yet: its line, its source and the text around it."""
    tokens: tuple[int, ...] = ()
    """The source's token ids, with any task prefix, language tag and EOS."""
    span: range = range(0)
    """Where the text lies in `tokens`."""
    marked: Marked = Marked("")
    """The source, with its tags and protected spans identified."""
    masked: Masked = Masked("")
    """The source with placeholder tokens, and all that is needed to unmask its translation."""
    forced: Sequence[str] = ()
    """Required phrases to enforce by constrained decoding."""
    needs_alignment: bool = False
    fuzzy_matches: Sequence["FuzzyMatch"] = ()
    """The nearest entries of a translation memory."""
    fuzzy_targets: Sequence[FuzzyTarget] = ()
    """Their targets, as the search takes them."""
    terms: Sequence[Term] = ()
    """The entries of a glossary that its source holds."""
    opening: tuple[int, ...] = ()
    """A forced prefix, by which a glossary's candidate begins as the plain translation does."""
    found: FoundList | None = None
    """Its hypotheses, from the search until the last step."""
    ranked: Segment | None = None

    @property
    def searched(self) -> FoundList:
        """`found`, for a step that comes after the search."""
        assert self.found is not None, "this step must come after the search"
        return self.found

    @property
    def result(self) -> Segment:
        """`ranked`, or the bare `segment` if the part was never searched."""
        return self.segment if self.ranked is None else self.ranked


class FuzzyMatch(NamedTuple):
    """One sentence of a past translation, as the model would read it and write it."""

    match: MemoryMatch
    part: Part
    target: str
    quoting: dict[tuple[str, str], tuple[str, str]]
    """Maps the source's quotation marks around a protected span to those of the target."""
