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
from jaxdebias.translate.forced.forward import log_probs_of, pair_for
from jaxdebias.translate.part import Part

Spellings: TypeAlias = Mapping[tuple[str, bool], tuple[str, bool]]
"""From a word with an unknown token, and whether it begins a sentence, to the word that was meant,
and whether that is sure."""

_COST_OF_LETTER = 4.0
"""A letter may cost this many nats, beside the same word without it."""
_CLEAR_LEAD = 1.0
"""A guess that leads the next by fewer nats gets a notice."""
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
    chosen: list[dict[tuple[str, bool], tuple[str, bool]]] = [{} for _ in sentences]
    questions = []
    for question in _questions(direction, sentences):
        if len(question.guesses) == 1:
            chosen[question.sentence][question.key] = question.guesses[0].word, True
        elif question.guesses:
            questions.append(question)
    log_probs = _log_probs(direction, [part for part, _ in sentences], questions)
    for question in questions:
        *scores, without = (next(log_probs) for _ in question.guesses)
        best, *others = sorted(scores, reverse=True)
        if best > without - _COST_OF_LETTER:
            word = question.guesses[scores.index(best)].word
            is_sure = all(best > other + _CLEAR_LEAD for other in others)
            chosen[question.sentence][question.key] = word, is_sure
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
        word, is_sure = spellings.get(_key(found), (None, True))
        if word is None and alphabet.lost(source):
            at = align().most_attended(found.start())
            word = copied if alphabet.lost(copied := source[at.start : at.stop]) else None
        if word is not None:
            edits.append(Edit(*found.span(), word))
            if not is_sure:
                notices.append(
                    Notice("mended", f"{found[0]} was spelled out as {word}, by a close guess")
                )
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


def _log_probs(
    direction: Direction, parts: Sequence[Part], questions: Sequence[_Question]
) -> Iterator[float]:
    """For each guess in turn, the log-probability of the text up to a few words past it."""
    asked = [(each, guess) for each in questions for guess in each.guesses]
    texts = [each.before + guess.readable + each.after for each, guess in asked]
    pairs = [
        pair_for(parts[each.sentence], [*direction.framing.forced, *tokens], direction)
        for (each, _), tokens in zip(
            asked, direction.tokenizer.target.encode_all(texts), strict=True
        )
    ]
    return iter(log_probs_of(direction, pairs) if pairs else ())
