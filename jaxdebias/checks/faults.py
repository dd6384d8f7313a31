"""What a check finds."""

from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal[
    "untranslated",
    "repetition",
    "number",
    "placeholder",
    "name",
    "unknown_character",
    "missing_term",
]

_MESSAGES: dict[tuple[Kind, bool], str] = {
    ("untranslated", False): "{} seems to be left untranslated",
    ("repetition", False): "{} repeats more often than anything in the source",
    ("number", False): "the number {} differs from the source's",
    ("number", True): "the number {} is missing",
    ("placeholder", False): "the placeholder or tag {} is not in the source",
    ("placeholder", True): "the placeholder or tag {} is missing",
    ("name", False): "the name {} is not in the source",
    ("name", True): "the name {} is missing",
    ("unknown_character", False): "{} has a character that the model could not write",
    ("missing_term", True): "the glossary's term for {} is missing",
}
_LONGEST_QUOTE = 60


class Fault(NamedTuple):
    """A stretch of the translation that is wrong, or a stretch of the source that it lacks."""

    kind: Kind
    start: int
    stop: int
    text: str
    in_source: bool = False
    """Whether `start` and `stop` count the characters of the source."""
    is_sure: bool = True
    """False if right translations often have it too. It then only serves to compare candidates."""

    @classmethod
    def at(
        cls, kind: Kind, text: str, span: tuple[int, int], *, in_source: bool = False
    ) -> "Fault":
        return cls(kind, *span, text[slice(*span)], in_source)

    def unsure(self) -> "Fault":
        return self._replace(is_sure=False)

    @property
    def message(self) -> str:
        """The sentence that a notice shows.

        >>> Fault("number", 5, 7, "12", in_source=True).message
        "the number '12' is missing"
        """
        is_long = len(self.text) > _LONGEST_QUOTE
        quote = f"{self.text[:_LONGEST_QUOTE]}…" if is_long else self.text
        return _MESSAGES[self.kind, self.in_source].format(repr(quote))
