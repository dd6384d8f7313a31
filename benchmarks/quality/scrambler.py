"""A fake translator, which passes a line through the text layer without a model."""

import random
import re
import unicodedata
from collections.abc import Callable

import numpy as np

from jaxdebias.protection.masking import Masked, Masker
from jaxdebias.protection.segmentation import Segmenter
from jaxdebias.protection.unmasking import unmask
from jaxdebias.text.alignment import Alignment, Tokens
from jaxdebias.text.lines import numbered_lines
from jaxdebias.text.spelling import Alphabet

ASCII = Alphabet(
    lambda text: [ord(c) if c.isascii() else 0 for c in unicodedata.normalize("NFKC", text)],
    lambda tokens: "".join(map(chr, tokens)),
    unknown_token=0,
)
Rewrite = Callable[[list[str]], list[tuple[int, str]]]
"""Maps a sentence's words to the output's words, each with the index of its source word."""


def copying(words: list[str]) -> list[tuple[int, str]]:
    return list(enumerate(words))


def scrambling(rng: random.Random) -> Rewrite:
    """A rewrite that reorders, drops and repeats words, splits tokens, and aligns at random."""

    def rewrite(words: list[str]) -> list[tuple[int, str]]:
        drawn = rng.choices(words, k=rng.randrange(2 * len(words) + 1))
        if not any(word.strip().isalpha() for word in drawn):  # It would test nothing.
            drawn.append(" mot")
        bent = (word.replace("X", "X ") if rng.random() < 0.2 else word for word in drawn)
        return [(rng.randrange(len(words)), word) for word in bent]

    return rewrite


def translate(text: str, rewrite: Rewrite = copying, segmenter: Segmenter | None = None) -> str:
    segmenter = segmenter or Segmenter(ASCII, "en")
    sentences, after = segmenter.segment(next(numbered_lines(text, None)))
    masker, parts = Masker(segmenter.alphabet, segmenter.alphabet), list[str]()
    for marked, before in sentences:
        gap = " " if parts else ""
        parts += [gap if before is None else before, _sentence(masker.mask(marked), rewrite)]
    return "".join(parts) + after


def _sentence(masked: Masked, rewrite: Rewrite) -> str:
    words = re.findall(r"\s*(?:\w+|\S)", masked.text)
    written = rewrite(words) if words else []
    output = "".join(word for _, word in written).strip()

    def align() -> Alignment:
        # A model looks at a word's source on the step after it.
        attention = np.eye(len(words) or 1)[[0, *(origin for origin, _ in written)], : len(words)]
        sizes = (*(len(word.replace(" ", "")) for _, word in written), 0)
        source = Tokens(masked.text, tuple(len(word.strip()) for word in words))
        return Alignment(attention, source, Tokens(output, sizes))

    return unmask(masked, output, align, "fr").text
