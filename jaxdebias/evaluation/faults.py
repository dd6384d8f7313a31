"""The ways in which a wide beam goes wrong, counted on words between spaces."""

from collections import Counter
from collections.abc import Sequence


def is_copy(output: str, source: str, references: Sequence[str]) -> bool:
    """Over half of its bigrams are the source's, and that is true of no reference.

    >>> is_copy("The cat sat .", "The cat sat .", ["Le chat est assis ."])
    True
    """
    known = _ngrams(source, 2)

    def mostly_source(text: str) -> bool:
        bigrams = _ngrams(text, 2)
        return 2 * sum(n for bigram, n in bigrams.items() if bigram in known) > bigrams.total()

    return mostly_source(output) and not any(map(mostly_source, references))


def is_loop(output: str, references: Sequence[str]) -> bool:
    """Some trigram occurs three times or more, and at most once in each reference."""
    return any(
        count >= 3 and all(_ngrams(reference, 3)[trigram] <= 1 for reference in references)
        for trigram, count in _ngrams(output, 3).items()
    )


def _ngrams(text: str, size: int) -> Counter[tuple[str, ...]]:
    words = text.split()
    return Counter(zip(*(words[start:] for start in range(size)), strict=False))
