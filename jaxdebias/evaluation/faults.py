"""Detect the copies and loops in an output that its references do not justify."""

from collections.abc import Sequence

from jaxdebias.checks.copies import Copies
from jaxdebias.checks.loops import Loops


def is_copy(output: str, source: str, references: Sequence[str]) -> bool:
    """Whether over half of the output is copied from the source, unlike every reference.

    >>> is_copy("The cat sat .", "The cat sat .", ["Le chat est assis ."])
    True
    """
    copies = Copies(source, counts_names=True)  # The references show which names should stay.
    return copies.is_copy(output) and not any(map(copies.is_copy, references))


def is_loop(output: str, references: Sequence[str]) -> bool:
    """Whether the output repeats itself more than every reference does."""
    return all(Loops(reference).are_in(output) for reference in references or [""])
