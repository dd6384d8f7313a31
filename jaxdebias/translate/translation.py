"""The results of translating one line, and of scoring one target."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from jaxdebias.lists.records import Hypothesis, MemoryMatch, Segment, join_line
from jaxdebias.reviewing.findings import Review
from jaxdebias.text.alignment import token_links
from jaxdebias.text.notices import Notice
from jaxdebias.translate.forced.words import Side, Word


@dataclass(frozen=True, eq=False)
class Scored:
    """One target under the model, token by token."""

    tokens: tuple[int, ...]
    target_pieces: tuple[str, ...]
    source_pieces: tuple[str, ...]
    """The source's text only, without task prefix, language tag or EOS."""
    token_log_probs: Float[np.ndarray, " target"]
    attention: Float[np.ndarray, "target source"]
    """The map that counts as coverage."""
    _aligned: Float[np.ndarray, "target source"] | None = field(default=None, repr=False)
    """The alignment of each step, by the heads that the model's profile names."""
    _sides: tuple[Side, ...] = field(default=(), repr=False)
    """The source and the target, whose words are found when they are first asked for."""

    @property
    def log_prob(self) -> float:
        return float(self.token_log_probs.sum(dtype=np.float64))

    @property
    def length(self) -> int:
        return len(self.tokens)

    @property
    def coverage(self) -> Float[np.ndarray, " source"]:
        return self.attention.sum(axis=0)

    @property
    def alignment(self) -> list[tuple[int, int]]:
        """`(source, target)` indices: for each target token, the source it attends to most."""
        if not self.attention.size:
            return []
        return list(zip(self.attention.argmax(axis=1).tolist(), range(self.length), strict=True))

    @property
    def links(self) -> Float[np.ndarray, "target source"]:
        """How much each target token comes from each source token, by the heads that align."""
        if self._aligned is None:  # It was made by hand, and not by a model.
            return self.attention
        sizes = self._sides[1].vocabulary.sizes(self.tokens)
        return token_links(self._aligned, np.array(sizes) > 0)

    @property
    def source_words(self) -> list[str]:
        """Its words and marks. A protected span or a tag is one word."""
        return [word for word, _ in self._words[0]]

    @property
    def target_words(self) -> list[str]:
        return [word for word, _ in self._words[1]]

    @property
    def word_confidences(self) -> list[float]:
        """The probability of each target word: the product of its tokens'."""
        return [float(np.exp(self.token_log_probs[tokens].sum())) for _, tokens in self._words[1]]

    @property
    def word_alignment(self) -> list[tuple[int, int]]:
        """`(source, target)` indices: for each target word, the source word that it comes from."""
        (source, target), by_token = self._words, self.links

        def link(one: Word, other: Word) -> float:
            if not other.tokens:  # The model never saw it. So it is a tag, which the source has.
                return one.text == other.text
            return by_token[other.tokens].sum(axis=0)[one.tokens].sum()

        links = ([link(one, other) for one in source] for other in target if source)
        return [(int(np.argmax(row)), place) for place, row in enumerate(links)]

    @cached_property
    def _words(self) -> list[list[Word]]:
        return [side.words() for side in self._sides]


def with_texts(scored: Scored, source: str, target: str, spans: Sequence[str]) -> Scored:
    """The same scores, with the words of the texts that the user gave and got."""
    pairs = zip(scored._sides, (source, target), strict=True)
    return replace(scored, _sides=tuple(side._replace(text=t, spans=spans) for side, t in pairs))


@dataclass(frozen=True)
class Translation:
    """One line's translation."""

    text: str
    score: float
    """The score by which the method's last stage ranked it, as a mean over the line's parts.

    It orders the alternatives of one line, and is no measure of quality. After `mbr` it is the
    expected chrF against the other candidates, from 0 to 1, which is high wherever they agree.
    """
    log_prob: float
    """The model's own log-probability, summed over all tokens of all parts."""
    cut_off: bool
    """Some part reached the length limit."""
    alternatives: tuple["Translation", ...] = field(default=(), repr=False)
    """With `n_best`, the runners-up in order. Their texts all differ."""
    details: tuple[Scored, ...] = field(default=(), repr=False, compare=False)
    """With `details=True`, the token log-probabilities and alignment of each part."""
    matches: tuple[MemoryMatch, ...] = field(default=(), repr=False)
    """The entries of a translation memory that it drew on. An exact match has a `log_prob` of 0."""
    review: Review | None = field(default=None, repr=False)
    """With `review=True`, its confidence and its findings."""
    notices: tuple[Notice, ...] = field(default=(), repr=False)
    """What is still wrong with it, or was changed in it. Most translations have none."""


def assemble(parts: Sequence[Segment], n_best: int, details: Sequence[Scored]) -> Translation:
    """Join the best hypotheses of a line's parts, and find the next best combinations."""
    if n_best == len(parts) == 1 and parts[0].hypotheses:  # As nearly always.
        h = parts[0].hypotheses[0]
        more = (), tuple(details), parts[0].matches, None, parts[0].notices + h.notices
        return Translation(join_line(parts, [h.text]), h.score or 0.0, h.log_prob, h.cut_off, *more)
    choices: list[tuple[Hypothesis, ...]] = [()]
    for part in (part for part in parts if part.hypotheses):
        distinct = _distinct(part.hypotheses)
        first, *rest = [(*chosen, h) for chosen in choices for h in distinct[:n_best]]
        choices = [first, *heapq.nlargest(n_best - 1, rest, key=_mean_score)]
    of_parts = [notice for part in parts for notice in part.notices]
    best, *others = (
        Translation(
            text=join_line(parts, (h.text for h in chosen)),
            score=_mean_score(chosen),
            log_prob=float(sum(h.log_prob for h in chosen)),
            cut_off=any(h.cut_off for h in chosen),
            matches=tuple(match for part in parts for match in part.matches),
            notices=tuple(dict.fromkeys([*of_parts, *(n for h in chosen for n in h.notices)])),
        )
        for chosen in choices
    )
    return replace(best, alternatives=tuple(others), details=tuple(details))


def _mean_score(hypotheses: Sequence[Hypothesis]) -> float:
    return sum(h.score or 0 for h in hypotheses) / max(len(hypotheses), 1)


def _distinct(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """The first hypothesis with each text. Samples repeat, and a text has several tokenisations."""
    first: dict[str, Hypothesis] = {}
    for hypothesis in hypotheses:
        first.setdefault(hypothesis.text, hypothesis)
    return list(first.values())
