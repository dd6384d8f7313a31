"""Find a place in a line's translation for each phrase that it must hold.

A search that is simply forced to write an unlikely phrase puts it off, and then invents a clause
for it. So the line is first translated without the phrase, and the model scores that translation
with the phrase in the place of each word. At the best place, the phrase is written into the source,
as a glossary's target is. If every place is too unlikely, the phrase is left out.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from jaxdebias.markup.spans import Place
from jaxdebias.text.alignment import Alignment
from jaxdebias.text.words import holds, whole_words
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import log_probs_of, pair_for
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.prepare import Preparer
from jaxdebias.translate.steps.restore import alignment_of
from jaxdebias.translate.steps.search import Searcher

_MOST_LOSS = (9.0, 12.0, 15.0)
"""The nats that a phrase of one, two or more tokens may cost.

With `t5-small`, most of the synonyms that it knows cost less, and most other words more.
"""
_FEW_PLACES = 5
"""Among more places, some are cheap by chance, so the allowance shrinks, to half at the least."""
_MOST_WORDS = 3
"""The most words that one phrase may replace."""


class _Trial(NamedTuple):
    """The plain translation of a part, and the same with a phrase in the place of some words."""

    part: int
    plain: str
    text: str
    place: Place
    """The source of those words, with the phrase as its reading."""


def with_required(
    parts: list[Part], direction: Direction, preparer: Preparer, searcher: Searcher
) -> list[Part]:
    """The parts, each set up to write those of its line's phrases that suit it best."""
    needy = [index for index, part in enumerate(parts) if part.tokens and part.line.required]
    if not needy:
        return parts
    plain, parts, trials = _plain(parts, needy, direction, searcher), list(parts), list[_Trial]()
    texts = _sure_texts(parts)
    for line, group in itertools.groupby(needy, lambda index: parts[index].line):
        own, absent = list(group), []
        given = " ".join(texts[line.number])
        for phrase in (each for each in dict.fromkeys(line.required) if not holds(given, each)):
            homes = [index for index in own if holds(plain[index].target, phrase)]
            # A model that does not translate, such as a summariser, is free to add the phrase.
            if homes or not direction.framing.translates:
                home = (homes or own)[0]
                parts[home] = parts[home]._replace(forced=[*parts[home].forced, phrase])
            else:
                absent.append(phrase)
        for index, phrase in itertools.product(own, absent):
            trials += _trials(index, parts[index], phrase, plain[index], direction)
    for index, places in _best_places(_affordable(trials, parts, direction), parts).items():
        parts[index] = preparer.with_spans(parts[index], places)
    return parts


def _sure_texts(parts: Sequence[Part]) -> dict[int, list[str]]:
    """What each line will hold in any case: spans, terms, and sentences from a memory."""
    texts = defaultdict[int, list[str]](list)
    for part in (part for part in parts if part.line.required):
        own = texts[part.line.number]
        own += [each.text for each in part.masked.placeholder_tokens]
        own += [each.text for each in part.segment.hypotheses]
        own += [term.target for term in part.terms if term.is_sure]
    return texts


def _plain(
    parts: Sequence[Part], needy: Sequence[int], direction: Direction, searcher: Searcher
) -> dict[int, Alignment]:
    """The best hypothesis of each needy part, as the model wrote it."""
    aligned = [parts[index]._replace(needs_alignment=True) for index in needy]
    return {
        needy[at]: alignment_of(aligned[at], each.found, 0, each.texts([0])[0], direction.tokenizer)
        for group in searcher(aligned)
        for at, each in group.items()
    }


def _trials(
    index: int, part: Part, phrase: str, plain: Alignment, direction: Direction
) -> Iterator[_Trial]:
    spelling, text = direction.tokenizer.target.alphabet.respell(phrase) or phrase, plain.target
    sources = [plain.most_attended(word.start) for word in plain.words]
    for size in range(1, min(len(phrase.split()), _MOST_WORDS) + 1):
        for first in range(len(plain.words) - size + 1):
            words = plain.characters(range(first, first + size))
            replaced = text[words.start : words.stop]
            is_kept = any(holds(other, replaced) for other in part.forced)
            if is_kept or words.start < len(part.masked.prefix[0]) or not _is_words(replaced):
                continue
            start = min(source.start for source in sources[first : first + size])
            stop = max(source.stop for source in sources[first : first + size])
            if (found := _in_marked_text(part, start, stop)) and not _has_term(part, found[0]):
                written = spelling if words.start else spelling[0].upper() + spelling[1:]
                changed = text[: words.start] + written + text[words.stop :]
                yield _Trial(index, text, changed, Place(*found.span(), "phrase", reading=phrase))


def _has_term(part: Part, words: str) -> bool:
    return any(holds(term.words, words) or holds(words, term.words) for term in part.terms)


def _is_words(text: str) -> bool:
    return bool(regex.fullmatch(r"[\p{L}\p{M} ]+", text)) and len(text.split()) <= _MOST_WORDS


def _in_marked_text(part: Part, start: int, stop: int) -> regex.Match[str] | None:
    """Find some ordinary words of the model's input in the text that it was made from."""
    read = part.masked.text
    is_placeholder_token = any(
        each.start < stop and start < each.stop for each in part.masked.placeholder_tokens
    )
    if is_placeholder_token or not _is_words(read[start:stop]):
        return None
    pattern = regex.compile(whole_words(read[start:stop]), regex.IGNORECASE)
    earlier = len(pattern.findall(read[:start]))
    return next(itertools.islice(pattern.finditer(part.marked.readable), earlier, None), None)


def _affordable(
    trials: Sequence[_Trial], parts: Sequence[Part], direction: Direction
) -> list[_Trial]:
    """The trials that lose little log-probability, those that lose the least first."""
    keys = dict.fromkeys((t.part, text) for t in trials for text in (t.plain, t.text))
    pairs = [pair_for(parts[i], direction.ways_to_write(text)[0], direction) for i, text in keys]
    lengths = (len(pair.target) for pair in pairs)
    scored = dict(zip(keys, zip(log_probs_of(direction, pairs), lengths, strict=True), strict=True))
    counts = Counter((trial.part, trial.place.reading) for trial in trials)

    def loss(trial: _Trial) -> float:
        return scored[trial.part, trial.plain][0] - scored[trial.part, trial.text][0]

    def allowance(trial: _Trial) -> float:
        """The loss that a phrase may cause, plus the usual cost of as many tokens."""
        log_prob, length = scored[trial.part, trial.plain]
        tokens = len(direction.tokenizer.target.encode(trial.place.reading or "")) or 1
        share = min(max(_FEW_PLACES / counts[trial.part, trial.place.reading], 0.5), 1)
        return share * _MOST_LOSS[:tokens][-1] - tokens * log_prob / length

    return sorted((trial for trial in trials if loss(trial) <= allowance(trial)), key=loss)


def _best_places(trials: Sequence[_Trial], parts: Sequence[Part]) -> dict[int, list[Place]]:
    """For each part, where its phrases go. Each takes its best place that is still free."""
    places, done = defaultdict[int, list[Place]](list), set()
    for index, _, _, place in trials:
        phrase = parts[index].line.number, place.reading
        taken = places.get(index, ())
        if phrase not in done and all(
            place.stop <= p.start or p.stop <= place.start for p in taken
        ):
            done.add(phrase)
            places[index].append(place)
    return places
