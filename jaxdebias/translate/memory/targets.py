"""Turn a part's fuzzy matches into the targets that steer its search.

The model scores each match's target with the match's own source. That sets a bar for each token,
which `search/terms/fuzzy_votes.py` holds it to. The weights were tuned on French software messages.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from rapidfuzz.distance import Levenshtein

from jaxdebias.search.requests import FuzzyTarget
from jaxdebias.tokenization.vocabulary import Vocabulary
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import LARGEST_TREE, Pair, score_pairs
from jaxdebias.translate.part import FuzzyMatch, Part
from jaxdebias.translate.translation import Scored

_STRENGTH, _SHARPNESS = 15.0, 4
"""A target's votes weigh `_STRENGTH * similarity ** _SHARPNESS`, where the model's weigh 1."""
_STALE, _STRAY_ATTENTION = 8.0, 0.15
"""A token's bar rises by this many nats, times its attention on changed words beyond this."""
_WITHIN_WORD = 3.0
"""The later pieces of a word have a lower bar, so that one which is begun is also finished."""
_BEFORE_INSERTION = 0.5
"""A word counts as this much changed if a new one follows it."""


def with_fuzzy_targets(parts: Sequence[Part], direction: Direction) -> list[Part]:
    most_tokens = min(LARGEST_TREE - 1, direction.facts.max_positions // 2)
    pairs = [
        Pair(0, past.tokens, past.span, direction.ways_to_write(target)[0][:most_tokens])
        for part in parts
        for _, past, target, _ in part.fuzzy_matches
    ]
    scored = dict(score_pairs(direction, direction.attention(), pairs))
    in_order = (scored[index] for index in range(len(pairs)))
    return [
        part._replace(
            fuzzy_targets=[_target(part, p, next(in_order), direction) for p in part.fuzzy_matches]
        )
        for part in parts
    ]


def _target(part: Part, fuzzy: FuzzyMatch, scored: Scored, direction: Direction) -> FuzzyTarget:
    """A word that translates a changed part of the past source must clear a higher bar."""
    changed = _changed_tokens(fuzzy.part, part, direction.tokenizer.source)
    shares = scored.links @ changed
    bars = scored.token_log_probs.copy()
    for _, places in direction.tokenizer.target.words(scored.tokens):
        bars[places] += _STALE * max(shares[places].mean() - _STRAY_ATTENTION, 0)
        bars[places[2:]] -= _WITHIN_WORD
    weight = _STRENGTH * fuzzy.match.similarity**_SHARPNESS
    return FuzzyTarget(scored.tokens, bars.tolist(), weight)


def _changed_tokens(past: Part, part: Part, vocabulary: Vocabulary) -> Float[np.ndarray, " token"]:
    """How much each token of the past source has changed in the new one, from 0 to 1."""
    old, new = (vocabulary.words(p.tokens[p.span.start : p.span.stop]) for p in (past, part))
    changes = _changed_words([word.lower() for word, _ in old], [word.lower() for word, _ in new])
    by_token = np.zeros(len(past.span))
    for change, (_, places) in zip(changes, old, strict=True):
        by_token[places] = change
    return by_token


def _changed_words(old: list[str], new: list[str]) -> list[float]:
    """How much each old word has changed: wholly if it is gone, and partly if a new one follows.

    >>> _changed_words(["it", "is", "open"], ["it", "is", "not", "shut"])
    [0.0, 0.5, 1.0]
    """
    changes = [float(word not in new) for word in old]
    for edit in Levenshtein.opcodes(old, new):
        if edit.tag == "insert" and edit.src_start:
            changes[edit.src_start - 1] = max(changes[edit.src_start - 1], _BEFORE_INSERTION)
    return changes
