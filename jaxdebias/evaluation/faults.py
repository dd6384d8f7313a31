"""The ways in which a wide beam goes wrong. The references say what is meant."""

from collections.abc import Sequence

from jaxdebias.checks.copies import Copies
from jaxdebias.checks.loops import Loops


def is_copy(output: str, source: str, references: Sequence[str]) -> bool:
    """Whether over half of it is copied from the source, while that is true of no reference.

    >>> is_copy("The cat sat .", "The cat sat .", ["Le chat est assis ."])
    True
    """
    copies = Copies(source, counts_names=True)  # The references show which names should stay.
    return copies.is_copy(output) and not any(map(copies.is_copy, references))


def is_loop(output: str, references: Sequence[str]) -> bool:
    """Whether it repeats itself more than any reference gives reason to."""
    return all(Loops(reference).are_in(output) for reference in references or [""])
