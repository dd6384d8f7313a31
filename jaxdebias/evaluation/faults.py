"""The ways in which a wide beam goes wrong, counted on words between spaces."""

from collections import Counter
from collections.abc import Sequence

from jaxdebias.scoring.guard import ngrams, share_of


def is_copy(output: str, source: str, references: Sequence[str]) -> bool:
    """Whether over half of its bigrams are the source's, while that is true of no reference.

    >>> is_copy("The cat sat .", "The cat sat .", ["Le chat est assis ."])
    True
    """
    known = set(ngrams(source.split(), 2))

    def mostly_source(text: str) -> bool:
        return share_of(known, text.split()) > 0.5

    return mostly_source(output) and not any(map(mostly_source, references))


def is_loop(output: str, references: Sequence[str]) -> bool:
    """Whether some trigram occurs three times or more, and at most once in each reference."""
    return any(
        count >= 3 and all(_trigrams(reference)[trigram] <= 1 for reference in references)
        for trigram, count in _trigrams(output).items()
    )


def _trigrams(text: str) -> Counter[tuple[str, ...]]:
    return Counter(ngrams(text.split(), 3))
