"""The state that the steps of unmasking share."""

from collections.abc import Callable
from functools import cached_property

from jaxdebias.protection.casing import in_capitals
from jaxdebias.protection.masking import Masked
from jaxdebias.protection.mending import Mend
from jaxdebias.text.alignment import Alignment
from jaxdebias.text.edits import Edit
from jaxdebias.text.notices import Notice


class Draft:
    """The model's output, and the edits that will turn it into the user's text.

    Attributes:
        prefix: The edit that restores the user's spelling of the target prefix.
        placed: The edit that restores each placeholder token, by the token's index.
        tags: The edits that write the tags.
        mends: The edits that correct the model's faults.
        faults: The number of further faults, such as dropped placeholder tokens.
    """

    def __init__(
        self, masked: Masked, output: str, align: Callable[[], Alignment], language: str | None
    ) -> None:
        self.masked, self.output, self._align, self.language = masked, output, align, language
        self.tokens = masked.placeholder_tokens
        spelled, given = masked.prefix
        self.prefix = Edit(0, len(spelled), given) if output.startswith(spelled) else Edit(0, 0)
        self.placed: dict[int, Edit] = {}
        self.tags: list[Edit] = []
        self.mends: list[Mend] = []
        self.notices: list[Notice] = []
        self.faults = 0

    @cached_property
    def alignment(self) -> Alignment:
        """The attention's alignment, with each token placed so far pinned to its source."""
        alignment = self._align()
        for index, edit in self.placed.items():
            alignment.pin(self.tokens[index].characters, range(edit.start, edit.stop))
        return alignment

    def is_free(self, start: int, stop: int) -> bool:
        """Whether no placeholder token lies in this range of the output."""
        return not any(edit.overlaps(start, stop) for edit in self.placed.values())

    def styled(self, text: str) -> str:
        """The text in the source's style: in capitals if that was, and escaped in the same way."""
        if self.masked.in_capitals:
            text = in_capitals(text, self.language)
        return text.translate(str.maketrans(dict(self.masked.escapes)))
