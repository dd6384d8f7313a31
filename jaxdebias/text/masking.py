"""Give the model a sentence that it can read, and put the user's spans back into its answer.

A span that stands for a word is replaced by a stand-in, which the search must write exactly once.
Tags are taken out, and later put around the words that translate theirs.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from jaxdebias.text.alignment import Alignment, TagPair
from jaxdebias.text.glossary import Glossary
from jaxdebias.text.spans import MARK, Marked, Span
from jaxdebias.text.spelling import Alphabet, is_unspaced, whole_words


class Wanted(NamedTuple):
    """Something that the translation should hold."""

    text: str
    spelling: str
    """What the model writes for it. If this is empty, the model never sees it."""
    start: int = 0
    stop: int = 0
    """Where in the model's input it comes from, if that is known."""
    is_span: bool = False
    """It must occur exactly once, whatever the model does. Otherwise it is a term."""
    is_required: bool = True
    padding: tuple[bool, bool] = (False, False)
    """Whether a space was added before and after its stand-in."""

    def find(self, text: str) -> list[re.Match[str]]:
        return (
            list(re.finditer(whole_words(self.spelling), text, re.IGNORECASE))
            if self.spelling
            else []
        )


@dataclasses.dataclass(frozen=True)
class Masked:
    """One sentence as the model reads it."""

    text: str
    wanted: Sequence[Wanted] = ()
    tags: Sequence[TagPair] = ()
    in_capitals: bool = False
    prefix: tuple[str, str] = ("", "")
    """How the translation must begin: as the model spells it, and as the user does."""

    @property
    def is_plain(self) -> bool:
        return not (
            self.wanted or self.tags or self.in_capitals or self.prefix[0] != self.prefix[1]
        )

    def needs_alignment(self, output: str) -> bool:
        missing = (w.is_span and w.is_required and not w.find(output) for w in self.wanted)
        return bool(self.tags) or any(missing)

    def restore(self, output: str, align: Callable[[Sequence[range]], Alignment]) -> str:
        """`align` is called only if `needs_alignment`, with the ranges that tags must not split."""
        edits = list(self._replacements(output))
        if self.needs_alignment(output):
            alignment = align([range(start, stop) for start, stop, _ in edits])
            edits += [(at, at, tag) for at, tag in alignment.place_tags(self.tags)]
            for wanted in self.wanted:
                if wanted.is_span and wanted.is_required and not wanted.find(output):
                    at = max(alignment.place_for(wanted.start, wanted.stop), len(self.prefix[0]))
                    left, right = (
                        " " * bool(s.strip()) for s in (output[:at][-1:], output[at:][:1])
                    )
                    edits.append((at, at, f"{left}{wanted.text}{right}"))
        parts, done, case = [], 0, str.upper if self.in_capitals else str
        # The prefix comes before all else, and a tag before the span that it opens.
        for start, stop, text in sorted(
            edits, key=lambda e: (e[0], e[1] > e[0] and not self._is_prefix(e))
        ):
            parts += [case(output[done:start]), text]
            done = max(done, stop)
        return ("".join(parts) + case(output[done:])).strip()

    def _is_prefix(self, edit: tuple[int, int, str]) -> bool:
        return edit == (0, len(self.prefix[0]), self.prefix[1])

    def _replacements(self, output: str) -> Iterator[tuple[int, int, str]]:
        taken = [range(len(self.prefix[0]) if output.startswith(self.prefix[0]) else 0)]
        if taken[0]:
            yield 0, len(taken[0]), self.prefix[1]
        for wanted in self.wanted:
            for number, found in enumerate(wanted.find(output)):
                start, stop = found.span()
                if any(start < other.stop and other.start < stop for other in taken):
                    continue
                text = wanted.text
                if wanted.is_span:  # The search forbids a repeat, but may have had to give up.
                    is_repeat = number > 0 and wanted.is_required
                    start -= (wanted.padding[0] or is_repeat) and output[start - 1 : start] == " "
                    stop += wanted.padding[1] and output[stop : stop + 1] == " "
                    text = "" if is_repeat else text
                elif self.in_capitals:
                    text = text.upper()
                elif (
                    text.islower()
                    and not re.search(r"\w", output[:start])
                    and found[0][0].isupper()
                ):
                    text = text[0].upper() + text[1:]
                taken.append(range(start, stop))
                yield start, stop, text


@dataclasses.dataclass(frozen=True)
class Masker:
    source: Alphabet
    target: Alphabet
    glossary: Glossary | None
    protects: bool

    def mask(self, sentence: Marked, prefix: str = "", required: Sequence[str] = ()) -> Masked:
        text, in_capitals = sentence.text, self.protects and _is_in_capitals(sentence.text)
        if in_capitals:
            text = re.sub(r"[^\W\d_]|\bi\b", lambda c: c[0].upper(), text.lower(), count=1)
            text = re.sub(r"\bi\b", "I", text)
        if not (sentence.spans or self.glossary or prefix or required):
            return Masked(text, in_capitals=in_capitals)

        stand_ins, plain, wanted = _StandIns(text + prefix, self), "", list[Wanted]()
        tags: list[tuple[int, Span]] = []
        for part, following in itertools.pairwise(
            [*filter(None, re.split(f"({MARK.pattern})", text)), ""]
        ):
            if not sentence.spans or not MARK.match(part):
                plain += part.lstrip() if plain[-1:].isspace() else part
            elif (span := sentence.span(part)).is_tag:
                is_apart = (
                    span.kind == "anchor" and plain[-1:].isspace() and following[:1].isspace()
                )
                tags.append((len(plain), span._replace(text=span.text + " " * is_apart)))
                plain += " " * (
                    span.kind == "anchor" and _is_letter(plain[-1:]) and _is_letter(following[:1])
                )
            else:
                spelling, is_required = stand_ins.choose(span, begins_sentence=not plain)
                padding = _is_letter(plain[-1:]), _is_letter(following[:1])
                start = len(plain) + padding[0]
                plain += f"{' ' * padding[0]}{spelling}{' ' * padding[1]}"
                wanted.append(
                    Wanted(
                        span.text,
                        spelling,
                        start,
                        start + len(spelling),
                        True,
                        is_required,
                        padding,
                    )
                )

        terms = self._terms(plain, sentence, wanted)
        terms += [
            Wanted(phrase, self.target.respell(phrase) or stand_ins.next_name())
            for phrase in required
        ]
        for term in (term for term in terms if not term.spelling):
            terms[terms.index(term)] = term._replace(spelling=stand_ins.next_name())
        spelled = prefix
        for span_wanted in wanted:
            spelled = spelled.replace(span_wanted.text, span_wanted.spelling, 1)
        spelled = (self.target.respell(spelled) or "") if self.protects else spelled
        return Masked(
            plain, [*wanted, *terms], _pairs(tags, len(plain)), in_capitals, (spelled, prefix)
        )

    def _terms(self, plain: str, sentence: Marked, spans: Sequence[Wanted]) -> list[Wanted]:
        """A term may hold a word that has been respelled, but no other stand-in."""
        if self.glossary is None:
            return []
        text, terms = plain, dict[str, Wanted]()
        for span in spans:
            is_respelled = len(span.text) == len(span.spelling) and self.source.respell(span.text)
            filler = span.text if is_respelled else "\0" * len(span.spelling)
            text = f"{text[: span.start]}{filler}{text[span.stop :]}"
        for start, stop, target in self.glossary.find(text):
            terms.setdefault(target, Wanted(target, self.target.respell(target) or "", start, stop))
            for span in (span for span in spans if start <= span.start < stop):
                spans[spans.index(span)] = span._replace(is_required=False)  # type: ignore[index]
        return list(terms.values())


class _StandIns:
    """Words that both tokenizers keep, that models copy, and that the sentence does not hold."""

    def __init__(self, sentence: str, masker: Masker) -> None:
        self._used, self._masker = sentence.lower(), masker
        self._names = (f"X{number}" for number in itertools.count(1))
        self._numbers = map(str, itertools.count(23, 3))

    def choose(self, span: Span, begins_sentence: bool) -> tuple[str, bool]:
        """A stand-in, and whether the translation must hold it.

        A word with a nearest spelling gets that. It must come through only if it looks like a name.
        """
        if span.spelling and self._is_writable(span.spelling):
            is_name = span.text[0].isupper() and not (
                begins_sentence and span.spelling == span.text.lower()
            )
            if not is_name or self._is_free(span.spelling):
                return self._take(span.spelling), is_name
        return self._next(self._numbers) if span.kind == "number" else self.next_name(), True

    def next_name(self) -> str:
        return self._next(self._names) or self._next(self._numbers)

    def _next(self, candidates: Iterator[str]) -> str:
        usable = (
            c
            for c in itertools.islice(candidates, 200)
            if self._is_free(c) and self._is_writable(c)
        )
        return self._take(next(usable, ""))

    def _take(self, spelling: str) -> str:
        self._used += f" {spelling.lower()}"
        return spelling

    def _is_free(self, spelling: str) -> bool:
        return spelling.lower() not in self._used

    def _is_writable(self, spelling: str) -> bool:
        return not (self._masker.source.lost(spelling) or self._masker.target.lost(spelling))


def _is_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def _is_in_capitals(text: str) -> bool:
    """Three letters may well be an acronym."""
    return text.isupper() and sum(map(str.isupper, text)) > 3


def _pairs(tags: Sequence[tuple[int, Span]], end: int) -> list[TagPair]:
    """A tag whose partner is in another sentence becomes an anchor."""
    levels: list[tuple[int, Span | None, list[TagPair]]] = [(0, None, [])]

    def close(at: int, closing: str) -> None:
        start, opener, inner = levels.pop()
        assert opener is not None
        if closing:
            levels[-1][2].append(TagPair(opener.text, closing, start, at, inner))
        else:
            levels[-1][2].extend([TagPair(opener.text, "", start, start), *inner])

    for at, span in tags:
        if span.kind == "opens":
            levels.append((at, span, []))
        elif span.kind == "closes" and any(o and o.name == span.name for _, o, _ in levels):
            while (opener := levels[-1][1]) and opener.name != span.name:
                close(at, "")
            close(at, span.text)
        else:
            levels[-1][2].append(TagPair(span.text, "", at, at))
    while len(levels) > 1:
        close(end, "")
    return levels[0][2]
