"""Cut a request's source in two, and join what the search finds for the halves."""

import math
from collections.abc import Sequence

import numpy as np

from jaxdebias.search.options import default_max_length
from jaxdebias.search.requests import Found, Request
from jaxdebias.text.words import count_words, is_spaced_letter
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.tokenization.vocabulary import Vocabulary

_AFTER_MARK, _BEFORE_CAPITAL = 24, 6
"""A cut at such a place is worth being this many tokens further from the fault."""
_FEWEST_WORDS = 2
"""In a half, unless it is cut at a mark. A word on its own has lost what decides its meaning."""
_WIDE_MARKS = tuple("，；。、")
_MARKS = (*",;:.!?-–—", *_WIDE_MARKS)


def cut_near(request: Request, fault: range, vocabulary: Vocabulary) -> list[Request]:
    """Two requests, cut between words near an edge of the fault, or else in the middle.

    There are none if the text has no such place.
    """
    tokens = request.source[request.text.start : request.text.stop]
    pieces = [vocabulary.written(token).decode(errors="ignore") for token in tokens]
    edges = [at for at in (fault.start, fault.stop) if 2 < at < len(pieces) - 2]

    def follows_mark(at: int) -> bool:
        return pieces[at - 1].rstrip("\"'”’»)").endswith(_MARKS)

    def leaves_enough(at: int) -> bool:
        sides = "".join(pieces[:at]), "".join(pieces[at:])
        least = 0 if follows_mark(at) else _FEWEST_WORDS
        return all(any(map(str.isalpha, side)) and count_words(side) >= least for side in sides)

    def worth(at: int) -> float:
        is_capital = "".join(pieces[at : at + 2]).lstrip()[:1].isupper()
        bonus = _AFTER_MARK if follows_mark(at) else _BEFORE_CAPITAL if is_capital else 0
        return bonus - min(abs(at - edge) for edge in edges or [len(pieces) // 2])

    starts = [
        at
        for at in range(1, len(pieces))
        if (pieces[at].startswith(" ") or pieces[at - 1].endswith(_WIDE_MARKS))
    ]
    if (cut := next(filter(leaves_enough, sorted(starts, key=worth, reverse=True)), None)) is None:
        return []
    forced = request.prefix[: request.unscored]
    return [
        with_text(request, tokens[:cut], request.prefix),
        with_text(request, tokens[cut:], forced),
    ]


def with_text(request: Request, tokens: Sequence[int], prefix: Sequence[int]) -> Request:
    """The request for another text, in the same framing."""
    source, text = request.source, request.text
    share = default_max_length(len(tokens)) / default_max_length(len(text))
    return request._replace(
        source=(*source[: text.start], *tokens, *source[text.stop :]),
        text=range(text.start, text.start + len(tokens)),
        max_length=min(math.ceil(share * request.max_length) + len(prefix), request.max_length),
        prefix=prefix,
        expected_length=request.expected_length * len(tokens) / max(len(text), 1),
    )


def joined(request: Request, left: Found, right: Found, tokenizer: Tokenizer) -> Found:
    """Row by row, the left output without its EOS, and the right without its forced tokens."""
    rows, skipped = list(range(min(len(left.tokens), len(right.tokens)))), request.unscored
    outputs, alignments, size = [], [], len(left.request.text)
    for row in rows:
        first, second = left.tokens_of(row), right.tokens_of(row)[skipped:]
        first = first[:-1] if first[-1] in tokenizer.eos else first
        # A character may take up to four tokens.
        opening = b"".join(map(tokenizer.target.written, second[:4])).decode(errors="ignore")[:1]
        needs_space = is_spaced_letter(opening) and second[0] not in tokenizer.eos
        outputs.append([*first, *(tokenizer.target.space if needs_space else ()), *second])
        if left.alignment is not None and right.alignment is not None:
            both = np.zeros((len(outputs[-1]), len(request.text)), np.float32)
            both[: len(first), :size] = left.alignment[row, : len(first)]
            both[-len(second) :, size:] = right.alignment[row, skipped:][: len(second)]
            alignments.append(both)
    whole = left.take(rows).followed_by(right.take(rows), outputs, alignments)
    limit = left.request.max_length + right.request.max_length
    return whole._replace(request=request._replace(max_length=limit))
