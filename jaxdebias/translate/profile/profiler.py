"""Find a model's profile once, and keep it."""

import dataclasses
import math
import threading
from collections.abc import Mapping
from typing import Any

import regex

from jaxdebias.models.interface import Checkpoint
from jaxdebias.runtime.program_store import remembered
from jaxdebias.runtime.progress import waiting
from jaxdebias.text.words import count_words
from jaxdebias.tokenization.vocabulary import Vocabulary
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.profile.probe import probe
from jaxdebias.translate.profile.profile import MOST_TOKENS_PER_WORD, Profile, checked_fields

_TUNED: dict[str, dict[str, Any]] = {"d6e4b08aba728d56": {"coverage_weight": 0.5}}
"""What was tuned on one model's development set, by the fingerprint of its weights: `t5-small`.

Coverage lengthens the output of a model that has no length bias, so no other gets it unasked.
"""
_UNITS = (
    "duration-year duration-month duration-week duration-day duration-hour duration-minute "
    "length-meter mass-kilogram volume-liter temperature-celsius length-foot area-square-meter"
)
_USUAL_RATIO = 1.3
"""The default length limit suits a language that needs up to this many times the tokens."""


class Profiler:
    """Gives the profile of each pair of languages, with the fields that the user has set."""

    def __init__(self, checkpoint: Checkpoint, given: Mapping[str, Any] | Profile | None) -> None:
        self.overrides = checked_fields({} if given is None else given, checkpoint.model.facts)
        self._profiles, self._lock = dict[tuple, Profile](), threading.Lock()

    def __call__(self, direction: Direction) -> Profile:
        if len(self.overrides) == len(dataclasses.fields(Profile)):
            return Profile(**self.overrides)
        checkpoint, framing, facts = direction.checkpoint, direction.framing, direction.facts
        tokenizer = direction.tokenizer
        around = framing.shared, framing.before, framing.after, framing.start, framing.forced
        key = *around, direction.source_language, direction.target_language
        with self._lock:
            if key not in self._profiles:
                sample = [side.encode(_UNITS) for side in (tokenizer.source, tokenizer.target)]
                whole = checkpoint.fingerprint and (checkpoint.fingerprint, facts, key, sample)
                fields = remembered(whole, lambda: _measured(direction))
                fields |= _TUNED.get(checkpoint.fingerprint, {}) | self.overrides
                self._profiles[key] = Profile(**fields)
            return self._profiles[key]


def _measured(direction: Direction) -> dict[str, Any]:
    facts, fast = direction.facts, direction.checkpoint.fast_output()
    # Without a probe, the lowest layer is the best guess. It aligns a token as it reads it.
    guess = {"alignment_heads": tuple((0, head, 1) for head in range(facts.heads))}
    source, target = direction.tokenizer.source, direction.tokenizer.target
    phrases = _quantities(direction.source_language), _quantities(direction.target_language)
    with waiting("Probing the model"):
        measured = probe(direction, fast and fast.preview, phrases)
    # The same few words in both languages show how many more tokens the target needs. With a
    # tokenizer that was made for English, Bengali may need eight times as many.
    in_source = len(source.encode(" ".join(phrases[0] or _quantities("en"))))
    ratio = len(target.encode(" ".join(phrases[1]))) / max(in_source, 1)
    measured["length_factor"] = float(math.ceil(1.2 * ratio)) if ratio > _USUAL_RATIO else 1.0
    measured["tokens_per_word"] = tuple(map(_tokens_per_word, (source, target), phrases))
    return guess | measured


def _tokens_per_word(vocabulary: Vocabulary, phrases: list[str]) -> int:
    names = " ".join(regex.sub(r"\d", "", " ".join(phrases)).split())
    tokens = int(len(vocabulary.encode(names)) / max(count_words(names), 1))
    return min(max(tokens, 1), MOST_TOKENS_PER_WORD)


def _quantities(language: str | None) -> list[str]:
    """The same few words in any language, or none if CLDR lacks it."""
    from babel import localedata, units

    if language is None or not localedata.exists(language):
        return []
    return [units.format_unit(2, unit, locale=language) for unit in _UNITS.split()]
