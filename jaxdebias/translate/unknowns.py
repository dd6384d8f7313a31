"""Spell out the unknown tokens of hypotheses, such as the `Ö` that `t5-small` cannot write.

The model can write the small letter, or the letter without its accent. So it scores the sentence
with each of those, and the likeliest says which letter it meant.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import regex

from jaxdebias.text.alignment import Alignment
from jaxdebias.text.edits import Edit, apply
from jaxdebias.text.notices import Notice
from jaxdebias.text.spelling import UNKNOWN, UNKNOWN_WORD, Guess, guesses
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import Pair, score_pairs
from jaxdebias.translate.prepare import Part

Spellings: TypeAlias = Mapping[tuple[str, bool], str]
"""For a word with an unknown token, and whether it begins a sentence, the word that was meant."""

_COST_OF_INITIAL = 4.0
"""A word's first letter may cost this many nats, beside the same word without it."""
_WITHIN_SENTENCE = regex.compile(r"(?r)\w[^.!?:«\"“|–—-]{0,40}")
_SOME_WORDS = regex.compile(r"\S*+(?: \S++){0,2}")


class _Question(NamedTuple):
    sentence: int
    key: tuple[str, bool]
    guesses: Sequence[Guess]
    before: str
    after: str


def choose_spellings(
    direction: Direction, sentences: Sequence[tuple[Part, Sequence[str]]]
) -> list[Spellings]:
    """The spellings for each part, given the texts of its hypotheses."""
    chosen: list[dict[tuple[str, bool], str]] = [{} for _ in sentences]
    questions = []
    for question in _questions(direction, sentences):
        if len(question.guesses) == 1:
            chosen[question.sentence][question.key] = question.guesses[0].word
        elif question.guesses:
            questions.append(question)
    pairs = [
        _pair(direction, sentences[each.sentence][0], each.before + guess.readable + each.after)
        for each in questions
        for guess in each.guesses
    ]
    scored = dict(score_pairs(direction, direction.attention(), pairs)) if pairs else {}
    log_probs = (scored[index].log_prob for index in range(len(pairs)))
    for question in questions:
        *scores, without = (round(next(log_probs), 3) for _ in question.guesses)
        allowance = _COST_OF_INITIAL if question.key[0].startswith(UNKNOWN) else 0.0
        if max(scores) > without - allowance:
            chosen[question.sentence][question.key] = question.guesses[
                scores.index(max(scores))
            ].word
    return list(chosen)


def spelled_out(
    text: str,
    spellings: Spellings,
    part: Part,
    direction: Direction,
    align: Callable[[], Alignment],
) -> tuple[str, list[Notice]]:
    """Fill in unknown tokens: by their spellings, or else with the source word they attend to."""
    alphabet, source = direction.tokenizer.target.alphabet, part.masked.text
    edits, notices = [], []
    for found in UNKNOWN_WORD.finditer(text):
        word = spellings.get(_key(found))
        if word is None and alphabet.lost(source):
            at = align().most_attended(found.start())
            word = copied if alphabet.lost(copied := source[at.start : at.stop]) else None
        if word is not None:
            edits.append(Edit(*found.span(), word))
            if word not in source:
                notices.append(Notice("mended", f"{found[0]} was spelled out as {word}"))
    return apply(text, edits), notices


def _questions(
    direction: Direction, sentences: Sequence[tuple[Part, Sequence[str]]]
) -> Iterator[_Question]:
    """A word is asked about once, in the first hypothesis that has it."""
    alphabet, language = direction.tokenizer.target.alphabet, direction.target_language
    for number, (part, texts) in enumerate(sentences):
        words = [
            found for text in texts if UNKNOWN in text for found in UNKNOWN_WORD.finditer(text)
        ]
        for key, found in {_key(found): found for found in reversed(words)}.items():
            following = _SOME_WORDS.match(found.string, found.end())
            before, after = found.string[: found.start()], following[0] if following else ""
            # A lone letter is a guess that only a sentence's start or a word after it supports.
            if found[0] != UNKNOWN or key[1] or regex.match(r" \p{L}", after):
                own = guesses(*key, alphabet, language, part.masked.text)
                yield _Question(number, key, own, before, after)


def _key(found: regex.Match[str]) -> tuple[str, bool]:
    return found[0], not _WITHIN_SENTENCE.match(found.string, 0, found.start())


def _pair(direction: Direction, part: Part, text: str) -> Pair:
    target = [*direction.framing.forced, *direction.tokenizer.target.encode(text)]
    return Pair(
        part.line.number, part.tokens, part.span, target[: direction.room_after(part.tokens)]
    )
