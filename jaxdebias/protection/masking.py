"""Turn a sentence with spans into one that the model can read.

A span that stands for a word becomes a placeholder token, such as `X1`. A glossary's target is
written in the place of its source, for the model to copy (Song et al. 2019). Tags are taken out.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from jaxdebias.markup.accelerators import key_of
from jaxdebias.markup.spans import TAGS, Marked, Span
from jaxdebias.protection.casing import in_ordinary_case, is_in_capitals
from jaxdebias.protection.tags import Tag
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import is_spaced_letter, with_ascii_digits, words_of

_MOST_SPELLINGS_TRIED = 200
_LOOKS_LIKE_X = str.maketrans("ХΧＸхχｘ", "XXXxxx")


class PlaceholderToken(NamedTuple):
    """What the model reads, and should write, in the place of some text."""

    text: str
    """What the translation must show."""
    spelling: str
    """What the model reads. It is empty if the model can spell no placeholder token."""
    role: Literal["span", "entry", "phrase", "respelled"] = "span"
    """An entry may be inflected. A respelled word may be translated, so it is never forced back."""
    start: int = 0
    """The position of the spelling in the model's input."""
    padding: tuple[bool, bool] = (False, False)
    """Whether a space was added before it, and after it."""
    lemma: str = ""
    """An entry's target as the glossary has it, if `text` is its plural."""

    @property
    def stop(self) -> int:
        return self.start + len(self.spelling)

    @property
    def characters(self) -> range:
        return range(self.start, self.stop)


class Masked(Struct, frozen=True, gc=False):
    """One sentence as the model reads it, and all that is needed to restore its translation."""

    text: str
    source: str = ""
    """The sentence as the user wrote it."""
    placeholder_tokens: Sequence[PlaceholderToken] = ()
    tags: Sequence[Tag] = ()
    in_capitals: bool = False
    escapes: Mapping[str, str] = field(default_factory=dict)
    accelerator: str = ""
    """The accelerator's sign and letter, such as `&F`."""
    prefix: tuple[str, str] = ("", "")
    """The target prefix as the model spells it, and as the user does."""
    language: str | None = None
    directives: int = 0
    """How many unnumbered directives the whole line has."""
    acronyms: Sequence[str] = ()
    """The words that keep their capitals, in a sentence that is all in capitals."""

    @property
    def needs_alignment(self) -> bool:
        return bool(self.tags) or any(each.role != "respelled" for each in self.placeholder_tokens)

    @property
    def is_plain(self) -> bool:
        """Whether the model's output can be shown as it is."""
        is_changed = self.placeholder_tokens or self.tags or self.in_capitals or self.accelerator
        return not (is_changed or self.escapes or self.prefix[0] != self.prefix[1])


@dataclasses.dataclass(frozen=True)
class Masker:
    source: Alphabet
    target: Alphabet
    language: str | None = None
    """The source language."""
    prefers_numbers: Callable[[], bool] = lambda: False
    """Whether the model copies `23` better than `X1`. It is called only when there is a span."""

    def mask(
        self,
        sentence: Marked,
        prefix: str = "",
        plural: tuple[str, int] | None = None,
        acronyms: Sequence[str] = (),
    ) -> Masked:
        """Mask a sentence. `plural` is a count's placeholder, and the number to show for it."""
        text = sentence.readable
        if is_shouted := is_in_capitals(text, str(sentence)):
            text = in_ordinary_case(text, self.source, self.language, acronyms)
        masked = self.mask_spans(sentence, prefix, plural, text)
        spelled = prefix and (self.target.respell(masked.prefix[0]) or "")
        return replace(masked, in_capitals=is_shouted, prefix=(spelled, prefix), acronyms=acronyms)

    def mask_spans(
        self,
        sentence: Marked,
        prefix: str = "",
        plural: tuple[str, int] | None = None,
        text: str | None = None,
    ) -> Masked:
        """Replace the spans only. The rest is read as it is written, or as `text` writes it."""
        source, spelled = str(sentence), prefix
        speller = _Speller(f"{source} {prefix}", self, plural)
        writer = _Writer(sentence, text or sentence.readable, speller)
        for token in writer.tokens if prefix else ():
            spelled = spelled.replace(token.text, token.spelling, 1)
        return Masked(
            writer.text,
            source,
            writer.tokens,
            writer.tags,
            escapes=sentence.escapes,
            accelerator=key_of(sentence),
            prefix=(spelled, prefix),
            language=self.language,
            directives=sentence.directives,
        )


class _Writer:
    """Writes the model's input from left to right, and notes where each span went."""

    def __init__(self, sentence: Marked, readable: str, speller: "_Speller") -> None:
        self.tokens = list[PlaceholderToken]()
        self._speller, self._characters = speller, list[str]()
        # The outermost tags, and then the tags within each pair that is still open.
        self._levels: list[list[Tag]] = [[]]
        partners, done = sentence.tag_partners(), 0
        spans = {at: span for at, span in sentence.spans.items() if span.kind != "character"}
        for at, span in spans.items():
            self._add(readable[done:at])
            done = at + 1
            if span.kind not in TAGS:
                self._add_token(span)
            elif at not in partners:
                self._add_single_tag(span, following=readable[done : done + 1])
            elif span.kind == "opens":
                # Two pairs that touch hold different words, so the model gets a space between them.
                touches = sentence.kind_at(at - 1) == "closes" and is_spaced_letter(self._last)
                self._open(span, is_gap=touches)
            else:
                self._close(span)
        self._add(readable[done:])
        self.text, self.tags = "".join(self._characters), self._levels[0]

    @property
    def _end(self) -> int:
        return len(self._characters)

    @property
    def _last(self) -> str:
        return "".join(self._characters[-1:])

    def _add(self, text: str) -> None:
        if self.tokens and self.tokens[-1].stop == self._end and _would_join(text[:1]):
            self.tokens[-1] = self.tokens[-1]._replace(padding=(self.tokens[-1].padding[0], True))
            text = f" {text}"
        self._characters += text.lstrip() if self._last.isspace() else text

    def _open(self, span: Span, is_gap: bool) -> None:
        if is_gap:
            self._add(" ")
        self._levels[-1].append(Tag(span.text, self._end, self._end, is_gap=is_gap))
        self._levels.append([])

    def _close(self, span: Span) -> None:
        inner, opener = self._levels.pop(), self._levels[-1].pop()
        self._levels[-1].append(opener._replace(stop=self._end, closing=span.text, inner=inner))

    def _add_single_tag(self, span: Span, following: str) -> None:
        """Note a tag without a partner. It keeps the spaces beside it that would be lost."""
        left, right = (" " if each.isspace() else "" for each in (self._last, following))
        is_in_word = is_spaced_letter(self._last) and is_spaced_letter(following)
        if span.kind == "gap" or (span.kind == "anchor" and is_in_word):
            text = left + span.text + right
            self._levels[-1].append(Tag(text, self._end, self._end, is_gap=True))
            self._add(" ")
        else:
            text = f" {span.text}" if left and right else span.text
            self._levels[-1].append(Tag(text, self._end, self._end))

    def _add_token(self, span: Span) -> None:
        token = self._speller.token_for(span, not any(map(str.isalnum, self._characters[:5])))
        if is_padded := _would_join(self._last) or span.text.startswith("~\\"):  # LaTeX's tie.
            self._add(" ")
        self.tokens.append(token._replace(start=self._end, padding=(is_padded, False)))
        self._characters += token.spelling


class _Speller:
    """Chooses spellings that both tokenizers keep, that models copy and that the source lacks."""

    def __init__(self, sentence: str, masker: Masker, plural: tuple[str, int] | None) -> None:
        self._sentence, self._masker, self._plural = sentence, masker, plural
        self._names = (f"X{number}" for number in itertools.count(1))
        self._numbers = map(str, itertools.count(23, 3))

    def token_for(self, span: Span, is_first: bool) -> PlaceholderToken:
        """The placeholder token for a span. `is_first` says that it begins the sentence."""
        if span.kind in ("entry", "phrase"):
            return self._token_for_target(span, is_first)
        preferred = []
        if self._plural and span.text == self._plural[0]:
            preferred.append(str(self._plural[1]))
        if span.reading and self._is_writable(span.reading):
            # A name must come through, but any other word is there to be translated.
            is_initial = is_first and span.reading == span.text.lower()
            if is_initial or not span.text[0].isupper():
                return PlaceholderToken(span.text, span.reading, "respelled")
            preferred.append(span.reading)
        if not (spelling := self._first_free(preferred)):
            spelling = self._first_free(self._numbers) if span.kind == "number" else self._name()
        return PlaceholderToken(span.text, spelling)

    def _token_for_target(self, span: Span, is_first: bool) -> PlaceholderToken:
        target = span.reading or ""
        spelling = self._masker.target.respell(target)
        spelling = spelling and self._masker.source.respell(spelling)
        if not (spelling and self._is_writable(spelling)):
            return PlaceholderToken(target, self._name())
        if is_first and span.text.lstrip("&_")[:1].isupper() and target.split()[0].islower():
            spelling = self._masker.source.respell(spelling[0].upper() + spelling[1:]) or spelling
        role: Literal["entry", "phrase"] = "entry" if span.kind == "entry" else "phrase"
        return PlaceholderToken(target, spelling, role, lemma=span.name)

    def _name(self) -> str:
        name = "" if self._masker.prefers_numbers() else self._first_free(self._names)
        return name or self._first_free(self._numbers)

    def _first_free(self, candidates: Iterable[str]) -> str:
        for spelling in itertools.islice(candidates, _MOST_SPELLINGS_TRIED):
            if spelling.lower() not in self._taken and self._is_writable(spelling):
                self._taken.add(spelling.lower())
                return spelling
        return ""

    @cached_property
    def _taken(self) -> set[str]:
        """The spellings that the translation may hold anyway. `11 p.m.` may become `23`."""
        sentence = f"{self._sentence} {in_plain_spelling(self._sentence)}".lower()
        numbers = re.findall(r"\d+", sentence)
        hours = (str(int(number) + 12) for number in numbers if len(number) <= 2)
        names = (f"x{number}" for number in re.findall(r"x[ -]?(\d+)", sentence))
        return {*words_of(sentence), *numbers, *hours, *names}

    def _is_writable(self, spelling: str) -> bool:
        return not (self._masker.source.lost(spelling) or self._masker.target.lost(spelling))


def _would_join(character: str) -> bool:
    """Whether the character would form one word with `X1`. Those of caseless scripts do not."""
    return character.isdigit() or character.lower() != character.upper()


def in_plain_spelling(text: str) -> str:
    """The text with ASCII in the place of each digit, and of each letter that looks like an X."""
    return text if text.isascii() else with_ascii_digits(text).translate(_LOOKS_LIKE_X)
