"""Parallel text as token ids, and the vocabulary that gives them."""

import io
import itertools
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sentencepiece
from jaxtyping import Int

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.models.checkpoints.vocabulary import Vocabulary

EOS = 0
_VOCABULARY_SAMPLE = 4_000_000
"""Lines. SentencePiece holds them all in memory, and more would change little."""


class Corpus(NamedTuple):
    """Sentences end to end, each with its EOS: a source, its target, the next source, ..."""

    tokens: Int[np.ndarray, " token"]
    bounds: Int[np.ndarray, " 2*pair+1"]
    lines: Int[np.ndarray, " pair"]
    """Where each pair stood in the text."""

    @property
    def size(self) -> int:
        return len(self.lines)

    def pair(self, index: int) -> tuple[Int[np.ndarray, " source"], Int[np.ndarray, " target"]]:
        start, middle, end = self.bounds[2 * index : 2 * index + 3]
        return self.tokens[start:middle], self.tokens[middle:end]


def learn_vocabulary(sources: Sequence[str], targets: Sequence[str], size: int) -> bytes:
    """One SentencePiece model for both languages. Too little text gives a smaller one."""
    stride = 1 + 2 * len(sources) // _VOCABULARY_SAMPLE
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=itertools.chain(sources[::stride], targets[::stride]),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0 if stride == 1 else 0.9999,
            eos_id=EOS,
            unk_id=1,
            bos_id=-1,
            minloglevel=2,
        )
    except RuntimeError as error:
        cause = str(error).rpartition("] ")[2] or "it has no line of a usable length"
        raise JaxdebiasError(f"cannot learn {size:,} tokens from this text: {cause}") from None
    return model.getvalue()


def encode_corpus(
    name: str, sources: Sequence[str], targets: Sequence[str], vocabulary: Vocabulary, limit: int
) -> Corpus:
    """The pairs whose sides both have text, and at most `limit` tokens with EOS."""
    tokens, bounds, lines, empty = array("i"), array("q", [0]), array("q"), 0
    for line, texts in enumerate(zip(sources, targets, strict=True)):
        sides = [vocabulary.encode(text) for text in texts]
        empty += not all(sides)
        if all(0 < len(side) < limit for side in sides):
            lines.append(line)
            for side in sides:
                tokens.extend([*side, EOS])
                bounds.append(len(tokens))
    overlong = len(sources) - len(lines) - empty
    skipped = f"{empty:,} with an empty side and {overlong:,} of over max_length={limit} tokens"
    if not lines:
        raise JaxdebiasError(f"no {name} pair is left after skipping {skipped}")
    if empty or overlong:
        warn(f"of {len(sources):,} {name} pairs, skipped {skipped}")
    return Corpus(*map(np.asarray, (tokens, bounds, lines)))
