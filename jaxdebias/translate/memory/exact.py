"""Fill in the lines and sentences that a translation memory has, with no search."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import final

from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, MemoryMatch, Segment
from jaxdebias.markup.keep import compile_patterns
from jaxdebias.protection.unmasking import unmask
from jaxdebias.text.edits import Edit, apply
from jaxdebias.text.inflection import holds_any_form
from jaxdebias.text.lines import Line
from jaxdebias.text.words import holds, ngrams
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import pair_for, score_pairs
from jaxdebias.translate.memory.adapting import Template, adapted
from jaxdebias.translate.memory.memory import TranslationMemory
from jaxdebias.translate.options import Options
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.restore import alignment_by

_TRIED = 20
"""The nearest entries, among which one may differ from a text only in its placeholders and tags."""


@final
class ExactMatches:
    def __init__(
        self, memory: TranslationMemory, direction: Direction, options: Options, *, adapts: bool
    ) -> None:
        self._memory, self._direction, self._options = memory, direction, options
        self._adapts, self._keep = adapts, compile_patterns(options.keep or ())

    def __call__(self, parts: list[Part]) -> list[Part]:
        """A match is used only if it keeps to all else that this call asks for."""
        lines = itertools.groupby(parts, lambda part: part.line.number)
        return [part for _, own in lines for part in self._of_line(list(own))]

    def with_new_tags(self, parts: list[Part]) -> list[Part]:
        """Fill in the sentences that differ from an entry only in tag pairs that the entry lacks.

        One forced pass over the entry's target aligns its words, and so places the tags.
        """
        direction, tokenizer, parts = self._direction, self._direction.tokenizer, list(parts)
        matches = {index: self._match_without_tags(part) for index, part in enumerate(parts)}
        found = [(index, *match) for index, match in matches.items() if match]
        pairs = [pair_for(parts[i], direction.ways_to_write(t)[0], direction) for i, _, t in found]
        for place, scored in score_pairs(direction, direction.attention(), pairs):
            index, entry, target = found[place]
            part, attention = parts[index], scored._aligned
            assert attention is not None
            align = partial(alignment_by, attention, part, scored.tokens, target, tokenizer)
            tagged = unmask(part.masked, target, align, direction.target_language, checks=False)
            parts[index] = Part(part.line, _recalled(part.segment, entry, tagged.text))
        return parts

    def beside_phrases(self, parts: list[Part]) -> list[Part]:
        """Once required phrases have their places, the other sentences of their lines are free."""

        def is_free(part: Part) -> bool:
            has_phrase = any(span.kind == "phrase" for span in part.marked.spans.values())
            is_split = part.segment.part is not None
            return bool(part.line.required) and is_split and not (has_phrase or part.forced)

        return [self._of_sentence(part) if is_free(part) else part for part in parts]

    def _of_line(self, parts: list[Part]) -> list[Part]:
        line = parts[0].line
        if line.is_code or not line.text:
            return parts
        match = self._match(line.text, line, parts)
        if match and all(holds(match[1], phrase) for phrase in line.required):
            whole = Segment(id=line.number, source=line.text, hypotheses=())
            before, after = _outer_spaces(line, match[0])
            return [Part(line, _recalled(replace(whole, before=before, after=after), *match))]
        if [part.segment.source for part in parts] == [line.text]:
            return parts
        filled = list(map(self._of_sentence, parts))
        texts = " ".join(h.text for part in filled for h in part.segment.hypotheses)
        return filled if all(holds(texts, phrase) for phrase in line.required) else parts

    def _of_sentence(self, part: Part) -> Part:
        match = part.tokens and self._match(part.segment.source or "", part.line, [part])
        return Part(part.line, _recalled(part.segment, *match)) if match else part

    def _match_without_tags(self, part: Part) -> tuple[MemoryMatch, str] | None:
        """The entry for a part's text without its tags, and its target with placeholder tokens."""
        masked, hidden = part.masked, part.masked.placeholder_tokens
        if not (part.tokens and masked.tags) or masked.in_capitals or part.line.required:
            return None
        text = apply(masked.text, [Edit(each.start, each.stop, each.text) for each in hidden])
        if (match := self._match(text, part.line, [part])) is None:
            return None
        entry, target = match
        for each in hidden:
            if each.text not in target:
                return None
            target = target.replace(each.text, each.spelling, 1)
        return entry, target

    def _match(
        self, text: str, line: Line, parts: Sequence[Part]
    ) -> tuple[MemoryMatch, str] | None:
        """The entry for a text, and the translation that it gives."""
        where = line.context, line.plural[1] if line.plural else None
        if entry := self._memory.entry(text, *where):
            found = [(MemoryMatch(*entry[:2], 1.0), entry.target.strip())]
        elif self._adapts and any(part.tokens for part in parts):
            new, found = Template.of(text), []
            for query in dict.fromkeys([text, new.prose]):
                for match in self._memory.matches(query, _TRIED, *where):
                    if _has_words_of(match.source, new) and (target := adapted(new, *match[:2])):
                        found.append((match._replace(similarity=1.0), target))
        else:
            return None
        return next((each for each in found if self._obeys(each[1], text, line, parts)), None)

    def _obeys(self, target: str, source: str, line: Line, parts: Sequence[Part]) -> bool:
        language, terms = self._direction.target_language, (t for p in parts for t in p.terms)
        kept = (found[0] for pattern in self._keep for found in pattern.finditer(source))
        return (
            target.startswith(parts[0].masked.prefix[1])
            and all(holds_any_form(target, t.target, language) for t in terms if t.is_sure)
            and not any(holds(target, phrase) for phrase in line.forbidden)
            and all(span in target for span in kept)
            and self._could_be_written(target)
        )

    def _could_be_written(self, target: str) -> bool:
        """Whether the search's controls on length and on tokens allow this output."""
        options = self._options
        size, banned = options.no_repeat_ngram_size, set(options.banned_tokens)
        if not (size or banned or options.min_length or options.max_length):
            return True
        tokens = self._direction.ways_to_write(target)[0]
        repeats = size and len(set(grams := ngrams(tokens, size))) < len(grams)
        is_in_range = options.min_length < len(tokens) <= (options.max_length or len(tokens))
        return is_in_range and not repeats and banned.isdisjoint(tokens)


def _has_words_of(source: str, new: Template) -> bool:
    """A quick test, which spares most entries the search for their spans."""
    return all(word in source for word in new.prose.split() if word.isalpha())


def _outer_spaces(line: Line, entry: MemoryMatch) -> tuple[str | None, str | None]:
    """The line's own. A final space is as the entry translates it, if its source has one too."""
    trailing = line.trailing or (" " if line.ends_in_space else "")
    if trailing == " " and entry.source.endswith(" "):
        trailing = entry.target[len(entry.target.rstrip()) :]
    return line.indent or None, trailing or None


def _recalled(segment: Segment, entry: MemoryMatch, target: str) -> Segment:
    hypothesis = Hypothesis(target, log_prob=0.0, length=len(target.split()) + 1, score=0.0)
    match = MemoryMatch(entry.source.strip(), entry.target.strip(), 1.0)
    return replace(segment, hypotheses=(hypothesis,), matches=(match,), recalled=True)
