"""Parallel text as token ids, and the vocabulary that gives them."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import sentencepiece
from jaxtyping import Int

from jaxdebias.errors import JaxdebiasError, check_aligned, warn
from jaxdebias.text.lines import iter_clean_lines
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.training.disk import Disk, Lines, as_array

EOS = 0
_VOCABULARY_SAMPLE = 4_000_000
"""The most lines that the vocabulary is learnt from, since SentencePiece holds them in memory."""
_AT_ONCE = 4096

Text: TypeAlias = tuple[Lines, Lines]


class Corpus(NamedTuple):
    """Sentences end to end, as the model sees them: a source, its target, the next source, ..."""

    tokens: Int[np.ndarray, " token"]
    bounds: Int[np.ndarray, " 2*pair+1"]
    lines: Int[np.ndarray, " pair"]
    """Each pair's line number in the text, from 0."""

    @property
    def size(self) -> int:
        return len(self.lines)

    def pair(self, index: int) -> tuple[Int[np.ndarray, " source"], Int[np.ndarray, " target"]]:
        start, middle, end = self.bounds[2 * index : 2 * index + 3]
        return self.tokens[start:middle], self.tokens[middle:end]


def read_text(name: str, sources: Iterable[str], targets: Iterable[str], disk: Disk) -> Text:
    left = Lines(iter_clean_lines(sources, f"{name} source line"), disk)
    right = Lines(iter_clean_lines(targets, f"{name} target line"), disk)
    check_aligned((f"the {name} source", len(left)), ("its target", len(right)))
    if not any(map(all, zip(left, right, strict=True))):
        raise JaxdebiasError(f"the {name} text has no pair with words on both sides")
    return left, right


def learn_vocabulary(sources: Lines, targets: Lines, size: int) -> bytes:
    """One SentencePiece model for both languages. Too little text gives a smaller one."""
    stride = 1 + 2 * len(sources) // _VOCABULARY_SAMPLE
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=itertools.chain(
                *(itertools.islice(side, 0, None, stride) for side in (sources, targets))
            ),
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
    name: str, text: Text, tokenizer: Tokenizer, framing: Framing, limit: int, disk: Disk
) -> Corpus:
    """The pairs whose sides both have text, and at most `limit` tokens with their framing."""
    tokens, bounds, lines = disk.file(), disk.file(), disk.file()
    bounds.write(np.int64(0).tobytes())
    kept = empty = written = 0
    for line, sides in enumerate(_framed(text, tokenizer, framing)):
        if not sides:
            empty += 1
        elif max(map(len, sides)) <= limit:
            kept += 1
            lines.write(np.int64(line).tobytes())
            for side in sides:
                written += len(side)
                tokens.write(np.array(side, np.int32).tobytes())
                bounds.write(np.int64(written).tobytes())
    sources, overlong = text[0], len(text[0]) - kept - empty
    skipped = f"{empty:,} with an empty side and {overlong:,} of over max_length={limit} tokens"
    if not kept:
        raise JaxdebiasError(f"no {name} pair is left after skipping {skipped}")
    if empty or overlong:
        warn(f"of {len(sources):,} {name} pairs, skipped {skipped}")
    return Corpus(as_array(tokens, np.int32), as_array(bounds, np.int64), as_array(lines, np.int64))


def _framed(text: Text, tokenizer: Tokenizer, framing: Framing) -> Iterator[list[list[int]]]:
    """The tokens of each pair's two sides, or an empty list if either side is empty."""
    pairs = enumerate(zip(*text, strict=True))
    while part := list(itertools.islice(pairs, _AT_ONCE)):
        openings = [framing.opening(line, source) for line, (source, _) in part]
        sources = tokenizer.source.encode_all([source for _, source in openings])
        targets = tokenizer.target.encode_all([target for _, (_, target) in part])
        for (tag, _), source, target in zip(openings, sources, targets, strict=True):
            before = framing.before if tag is None else (framing.tags[tag],)
            sides = [
                [*before, *source, *framing.after],
                [*framing.forced, *target, tokenizer.eos[0]],
            ]
            yield sides if source and target else []
