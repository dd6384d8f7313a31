"""Give the model a sentence that it can read.

A span that stands for a word gives way to a placeholder token, such as `X1`. A glossary's target is
written in the place of its source, for the model to copy (Song et al. 2019). Tags are taken out.
"""

import dataclasses
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import regex
from msgspec import Struct, field

from jaxdebias.markup.accelerators import key_of
from jaxdebias.markup.spans import TAGS, Marked, Span
from jaxdebias.protection.casing import in_ordinary_case, is_in_capitals
from jaxdebias.protection.tags import Tag
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import is_spaced_letter, words_of

_PLACEHOLDER_TOKENS_TRIED = 200
_LOOKS_LIKE_X = dict(zip("ХΧＸхχｘ", "XXXxxx", strict=True))
_OTHER_SPELLING = regex.compile(rf"[^\D0-9]|[{''.join(_LOOKS_LIKE_X)}]")


class PlaceholderToken(NamedTuple):
    """What the model reads, and should write, in the place of some text."""

    text: str
    """What the translation is to show."""
    spelling: str
    """What the model reads. It is empty if the model can spell no placeholder token."""
    start: int
    """Where that lies in the model's input."""
    role: Literal["span", "entry", "phrase", "respelled"]
    """All but a respelled word come back, whatever the model does. An entry may be inflected."""
    padding: tuple[bool, bool] = (False, False)
    """Whether a space was added before it, and after it."""
    lemma: str = ""
    """An entry's target as the glossary has it, if `text` is its plural."""

    @property
    def stop(self) -> int:
        return self.start + len(self.spelling)


class Masked(Struct, frozen=True, gc=False):
    """One sentence as the model reads it, and all that is needed to restore its translation."""

    text: str
    source: str = ""
    """As the user wrote it."""
    placeholder_tokens: Sequence[PlaceholderToken] = ()
    tags: Sequence[Tag] = ()
    in_capitals: bool = False
    escapes: Mapping[str, str] = field(default_factory=dict)
    accelerator: str = ""
    """The sign and the letter, such as `&F`."""
    prefix: tuple[str, str] = ("", "")
    """How the translation must begin: as the model spells it, and as the user does."""
    language: str | None = None
    directives: int = 0
    """How many unnumbered ones the whole line has."""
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
    protects: bool
    language: str | None = None
    """That of the source."""
    prefers_numbers: Callable[[], bool] = bool
    """Whether the model copies `23` better than `X1`. It is asked only when there is a span."""

    def mask(
        self,
        sentence: Marked,
        prefix: str = "",
        plural: tuple[str, int] | None = None,
        acronyms: Sequence[str] = (),
    ) -> Masked:
        """`plural` is a placeholder for a count, and the number for the model to read there."""
        text, language = sentence.readable, self.language
        if is_shouted := self.protects and is_in_capitals(text, str(sentence)):
            text = in_ordinary_case(text, self.source, language, acronyms)
        if not (sentence.spans or prefix):
            return Masked(
                text,
                sentence.text,
                (),
                (),
                is_shouted,
                sentence.escapes,
                language=language,
                acronyms=acronyms,
            )
        writer = _Writer(sentence, text, _Spellings(f"{sentence} {prefix}", self, plural))
        spelled = prefix
        for placeholder_token in writer.placeholder_tokens if prefix else ():
            spelled = spelled.replace(placeholder_token.text, placeholder_token.spelling, 1)
        return Masked(
            writer.text,
            str(sentence),
            writer.placeholder_tokens,
            writer.tags,
            is_shouted,
            sentence.escapes,
            accelerator=key_of(sentence),
            directives=sentence.directives,
            prefix=((self.target.respell(spelled) or "") if self.protects else spelled, prefix),
            language=language,
            acronyms=acronyms,
        )


class _Writer:
    """Writes the model's input from left to right, and notes where each span went."""

    def __init__(self, sentence: Marked, readable: str, spellings: "_Spellings") -> None:
        self.placeholder_tokens = list[PlaceholderToken]()
        self._spellings, self._characters = spellings, list[str]()
        # The outermost tags, and then those within each pair that is still open.
        self._levels: list[list[Tag]] = [[]]
        partners, done = sentence.tag_partners(), 0
        spans = {at: span for at, span in sentence.spans.items() if span.kind != "character"}
        for at, span in spans.items():
            self._add(readable[done:at])
            done = at + 1
            if span.kind not in TAGS:
                self._add_placeholder_token(span)
            elif at not in partners:
                self._add_single_tag(span, following=readable[done : done + 1])
            elif span.kind == "opens":
                self._open(span, follows_pair=sentence.kind_at(at - 1) == "closes")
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
        if (
            self.placeholder_tokens
            and self.placeholder_tokens[-1].stop == self._end
            and _would_join(text[:1])
        ):
            touched, text = self.placeholder_tokens.pop(), f" {text}"
            self.placeholder_tokens.append(touched._replace(padding=(touched.padding[0], True)))
        self._characters += text.lstrip() if self._last.isspace() else text

    def _open(self, span: Span, follows_pair: bool) -> None:
        """Two pairs that touch hold different words, so the model gets a space between them."""
        is_gap = follows_pair and is_spaced_letter(self._last)
        self._add(" " * is_gap)
        self._levels[-1].append(Tag(span.text, self._end, self._end, is_gap=is_gap))
        self._levels.append([])

    def _close(self, span: Span) -> None:
        inner, opener = self._levels.pop(), self._levels[-1].pop()
        self._levels[-1].append(opener._replace(stop=self._end, closing=span.text, inner=inner))

    def _add_single_tag(self, span: Span, following: str) -> None:
        """The tag takes along the spaces around it that would otherwise be lost."""
        left, right = " " * self._last.isspace(), " " * following.isspace()
        is_in_word = is_spaced_letter(self._last) and is_spaced_letter(following)
        is_gap = span.kind == "gap" or (span.kind == "anchor" and is_in_word)
        text = f"{left}{span.text}{right}" if is_gap else f"{left and right}{span.text}"
        self._levels[-1].append(Tag(text, self._end, self._end, is_gap=is_gap))
        self._add(" " * is_gap)

    def _add_placeholder_token(self, span: Span) -> None:
        is_first = not any(map(str.isalnum, self._characters[:5]))
        is_tied = _would_join(self._last) or span.text.startswith("~\\")  # As LaTeX ties.
        self._add(" " * is_tied)
        placeholder_token = self._spellings.choose(span, is_first)
        self.placeholder_tokens.append(
            placeholder_token._replace(start=self._end, padding=(is_tied, False))
        )
        self._characters += placeholder_token.spelling


class _Spellings:
    """Chooses words that both tokenizers keep, that models copy, and that the sentence lacks."""

    def __init__(self, sentence: str, masker: Masker, plural: tuple[str, int] | None) -> None:
        sentence = f"{sentence} {in_plain_spelling(sentence)}".lower()
        numbers = regex.findall(r"\d+", sentence)
        hours = (
            str(int(each) + 12) for each in numbers if len(each) <= 2
        )  # 11 p.m. may become 23.
        names = (f"x{number}" for number in regex.findall(r"x[ -]?(\d+)", sentence))
        self._masker, self._plural = masker, plural
        self._taken = {*words_of(sentence), *numbers, *hours, *names}
        self._names = (f"X{number}" for number in itertools.count(1))
        self._numbers = map(str, itertools.count(23, 3))

    def choose(self, span: Span, is_first: bool) -> PlaceholderToken:
        if span.kind in ("entry", "phrase"):
            return self._for_target(span, is_first)
        count = [str(self._plural[1])] if self._plural and span.text == self._plural[0] else []
        if spelling := self._first_free(iter(count)):
            return PlaceholderToken(span.text, spelling, 0, "span")
        if span.reading and self._is_writable(span.reading):
            # A name must come through, but any other word is there to be translated.
            is_name = span.text[0].isupper() and not (
                is_first and span.reading == span.text.lower()
            )
            if not is_name:
                return PlaceholderToken(span.text, span.reading, 0, "respelled")
            if spelling := self._first_free(iter([span.reading])):
                return PlaceholderToken(span.text, spelling, 0, "span")
        spelling = self._first_free(self._numbers) if span.kind == "number" else self._name()
        return PlaceholderToken(span.text, spelling, 0, "span")

    def _for_target(self, span: Span, is_first: bool) -> PlaceholderToken:
        target = span.reading or ""
        spelling = self._masker.target.respell(target)
        spelling = spelling and self._masker.source.respell(spelling)
        if not (spelling and self._is_writable(spelling)):
            return PlaceholderToken(target, self._name(), 0, "span")
        if is_first and span.text.lstrip("&_")[:1].isupper() and target.split()[0].islower():
            spelling = self._masker.source.respell(spelling[0].upper() + spelling[1:]) or spelling
        return PlaceholderToken(
            target, spelling, 0, "entry" if span.kind == "entry" else "phrase", lemma=span.name
        )

    def _name(self) -> str:
        name = "" if self._masker.prefers_numbers() else self._first_free(self._names)
        return name or self._first_free(self._numbers)

    def _first_free(self, candidates: Iterator[str]) -> str:
        for spelling in itertools.islice(candidates, _PLACEHOLDER_TOKENS_TRIED):
            if spelling.lower() not in self._taken and self._is_writable(spelling):
                self._taken.add(spelling.lower())
                return spelling
        return ""

    def _is_writable(self, spelling: str) -> bool:
        return not (self._masker.source.lost(spelling) or self._masker.target.lost(spelling))


def _would_join(character: str) -> bool:
    """Whether it would make one word with a placeholder token. A particle in another script
    does not.
    """
    return character.isdigit() or character.lower() != character.upper()


def in_plain_spelling(text: str) -> str:
    """With ASCII for each digit and each letter that looks like an X, as in placeholder tokens.

    >>> in_plain_spelling("২৩") == "23"
    True
    """
    if text.isascii():
        return text
    return _OTHER_SPELLING.sub(
        lambda found: _LOOKS_LIKE_X.get(found[0]) or str(unicodedata.digit(found[0], 0)), text
    )
