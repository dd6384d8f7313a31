"""Turn what the model wrote for a masked sentence into the user's text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from jaxdebias.text import inventions, quotes
from jaxdebias.text.alignment import Alignment, best_run
from jaxdebias.text.edits import Edit, apply, deletion
from jaxdebias.text.inflection import any_form
from jaxdebias.text.markup import accelerators
from jaxdebias.text.markup.messages import UNNUMBERED, has_directive, with_directives_of
from jaxdebias.text.masking import Masked, StandIn
from jaxdebias.text.tags import place_tags
from jaxdebias.text.words import whole_words

_NAME = regex.compile(r"X\d+")
_STRAY_NAME = regex.compile(r"(?<![A-Z])X(?:[ -]?\d++|(?![\w-]))")
_OWN_NAME = regex.compile(r"(?<!\p{L})x(?:[ -]?\d++|\b)", regex.IGNORECASE)
"""What a source may hold that looks like a stand-in, as `X-ray` does."""
_TRANSLATES = 0.4
"""A word with this share of its attention on a stand-in is what the model made of it."""


class Unmasked(NamedTuple):
    text: str
    repairs: int = 0
    """How many of the model's faults had to be mended. A hypothesis with fewer is better."""


def needs_checking(masked: Masked) -> bool:
    """Whether the source invites a fault that `unmask` would mend."""
    source = masked.text
    return (
        inventions.has_currency(source)
        or inventions.repeats_itself(source)
        or quotes.has_only_pairs(source)
    )


def unmask(
    masked: Masked,
    output: str,
    align: Callable[[], Alignment],
    language: str | None = None,
    *,
    checks: bool = True,
    is_cut_off: bool = False,
) -> Unmasked:
    """Put spans and tags back into an output in the target `language`.

    `align` is called only if it is needed, and never unless `masked.needs_alignment`. With
    `checks`, what the model invented is taken out.
    """
    if _is_one_entry(masked):
        output = masked.text
    draft = _Draft(masked, output, align, language)
    if checks:
        draft.remove_inventions(is_cut_off)
    return draft.finish()


class _Draft:
    """The model's output, and the edits that it needs."""

    def __init__(
        self, masked: Masked, output: str, align: Callable[[], Alignment], language: str | None
    ) -> None:
        self._masked, self._output, self._align, self._language = masked, output, align, language
        spelled, given = masked.prefix
        self._prefix = Edit(0, len(spelled), given) if output.startswith(spelled) else Edit(0, 0)
        self._placed: dict[int, Edit] = {}
        """By the number of the stand-in."""
        self._repairs: list[Edit] = []
        self._faults = 0
        self._find_stand_ins()
        for number, stand_in in enumerate(masked.stand_ins):
            if number not in self._placed and stand_in.role != "respelled":
                self._put_in(number, stand_in)

    def remove_inventions(self, is_cut_off: bool) -> None:
        output, source, read = self._output, self._masked.source, self._masked.text
        if is_cut_off or inventions.repeats_itself(read):
            self._repairs += inventions.loops(output, read)
        if inventions.has_currency(source):
            self._repairs += inventions.other_currencies(output, source, read)
        if "%" not in read and any(has_directive(each.text) for each in self._masked.stand_ins):
            self._repairs += inventions.percent_signs(output, self._placed.values())
        if not is_cut_off and quotes.has_only_pairs(read):
            self._repairs += quotes.balancing(output, read)

    def finish(self) -> Unmasked:
        masked, prefix = self._masked, self._prefix
        self._keep_directives_in_order()
        tags = list(place_tags(masked.tags, self._alignment)) if masked.tags else []
        repairs = [edit for edit in self._repairs if edit.start >= prefix.stop]
        marking = self._accelerator([prefix, *repairs]) if masked.accelerator else []
        # What the prefix holds is written with it, and a tag comes before the span that it opens.
        words = [edit for edit in self._in_order() if edit.start >= prefix.stop]
        edits = [prefix, *tags, *words, *self._padding(tags), *repairs, *marking]
        text = apply(self._output, edits, self._finished).strip(" ")
        # A tag may hold a directive too, as `<a href="%s">` does, and take it elsewhere.
        text = with_directives_of(masked.source, text) if tags else text
        return Unmasked(text, self._faults + len(repairs))

    def _in_order(self) -> list[Edit]:
        return [self._placed[number] for number in self._as_written(self._placed)]

    def _as_written(self, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=lambda number: (*self._placed[number][:2], number))

    @cached_property
    def _alignment(self) -> Alignment:
        alignment, stand_ins = self._align(), self._masked.stand_ins
        alignment.pin(
            [
                (range(stand_ins[n].start, stand_ins[n].stop), range(edit.start, edit.stop))
                for n, edit in self._placed.items()
            ]
        )
        return alignment

    def _is_taken(self, start: int, stop: int) -> bool:
        return any(edit.overlaps(start, stop) for edit in self._placed.values())

    def _find_stand_ins(self) -> None:
        """The longest come first, since one entry's target may be part of another's."""
        stand_ins, output = self._masked.stand_ins, self._output
        alike = defaultdict(list)
        for number in sorted(range(len(stand_ins)), key=lambda n: -len(stand_ins[n].spelling)):
            alike[stand_ins[number].spelling.lower(), stand_ins[number].role].append(number)
        for numbers in alike.values():
            first = stand_ins[numbers[0]]
            found = [m for m in self._occurrences(first) if not self._is_taken(*m.span())]
            for number, match in zip(numbers, found, strict=False):
                self._placed[number] = self._replacement(stand_ins[number], match)
            if first.role == "span":
                self._repairs += (deletion(output, *match.span()) for match in found[1:])
        if any(_NAME.fullmatch(stand_in.spelling) for stand_in in stand_ins):
            own = {m[0].upper() for m in _OWN_NAME.finditer(self._masked.source)}
            for match in _STRAY_NAME.finditer(output):
                is_known = any(edit.overlaps(*match.span()) for edit in self._repairs)
                if not (is_known or match[0] in own or self._is_taken(*match.span())):
                    self._repairs.append(deletion(output, *match.span()))

    def _occurrences(self, stand_in: StandIn) -> Iterator[regex.Match[str]]:
        """Models bend stand-ins, as in `X 2`, `x2` and `23e`."""
        spelling = stand_in.spelling
        if stand_in.role == "entry":
            pattern = "|".join(any_form(f, self._language) for f in (spelling, stand_in.lemma) if f)
        elif _NAME.fullmatch(spelling):
            pattern = rf"(?:(?-i:X)|\bx)[ -]?{spelling[1:]}(?!\d)"
        elif spelling.isdigit():
            pattern = rf"(?<![\dX]){spelling}(?!\d)"
        else:
            pattern = whole_words(spelling) if spelling else "(?!)"
        return regex.finditer(pattern, self._output, regex.IGNORECASE)

    def _replacement(self, stand_in: StandIn, found: regex.Match[str]) -> Edit:
        if stand_in.role == "span":
            return Edit(*found.span(), stand_in.text)
        # An entry keeps the ending that the model gave it.
        is_exact = regex.fullmatch(whole_words(stand_in.spelling), found[0], regex.IGNORECASE)
        return self._as_word(*found.span(), stand_in.text if is_exact else found[0])

    def _as_word(self, start: int, stop: int, text: str) -> Edit:
        """A word that begins the translation takes the capital of the one that it replaces."""
        is_first = not any(map(str.isalnum, self._output[:start]))
        if is_first and text.islower() and self._output[start : start + 1].isupper():
            text = text[0].upper() + text[1:]
        return Edit(start, stop, self._finished(text))

    def _put_in(self, number: int, stand_in: StandIn) -> None:
        """It replaces what the model made of it, or else goes between its neighbours."""
        self._faults += 1
        alignment, output = self._alignment, self._output
        words = self._words_for(stand_in)
        if words and not _is_made_up(stand_in.spelling):
            held = alignment.characters(words)
            edit = Edit(held.start, held.stop, stand_in.text)
            self._placed[number] = self._as_word(*edit) if stand_in.role != "span" else edit
            alignment.pin([(range(stand_in.start, stand_in.stop), held)])
        else:
            self._faults += 1
            text = stand_in.text if stand_in.role == "span" else self._finished(stand_in.text)
            word = alignment.split(stand_in.start, stand_in.stop, range(len(alignment.words)))
            at = max(alignment.gap_before(word).start, self._prefix.stop)
            right = " " * (at == 0 or output[at : at + 1].isalnum())
            self._placed[number] = Edit(at, at, f"{' ' * (at > 0)}{text}{right}")

    def _words_for(self, stand_in: StandIn) -> range:
        """The words, if any, that the model wrote for a stand-in which it did not copy."""
        alignment = self._alignment
        gains = alignment.shares(stand_in.start, stand_in.stop) - _TRANSLATES
        for index, word in enumerate(alignment.words):
            if word.start < self._prefix.stop or self._is_taken(word.start, word.stop):
                gains[index] = -np.inf
            elif not self._output[word.start].isalnum():
                gains[index] = min(gains[index], -1e-3)
        words = best_run(gains, range(len(gains)))
        return words if gains[words].sum() > 0 else range(0)

    def _keep_directives_in_order(self) -> None:
        """A program fills `%s` and `{}` in order, so they must not change places."""
        stand_ins, placed = self._masked.stand_ins, dict(self._placed)
        spans = (number for number in sorted(placed) if stand_ins[number].role == "span")
        numbers = [number for number in spans if UNNUMBERED.search(stand_ins[number].text)]
        written = self._as_written(numbers)
        self._faults += written != numbers
        for right, wrong in zip(numbers, written, strict=True):
            text = placed[wrong].text.replace(stand_ins[wrong].text, stand_ins[right].text)
            self._placed[right] = placed[wrong]._replace(text=text)

    def _padding(self, tags: list[Edit]) -> Iterator[Edit]:
        """Take out the spaces that were added around stand-ins."""
        tagged = {tag.start for tag in tags}
        for number, (start, stop, _) in self._placed.items():
            left, right = self._masked.stand_ins[number].padding
            for at in [start - 1] * left + [stop] * right:
                is_space = at >= self._prefix.stop and self._output[at : at + 1] == " "
                if is_space and start < stop and not tagged & {at, at + 1}:
                    yield Edit(at, at + 1)

    def _accelerator(self, others: list[Edit]) -> list[Edit]:
        key, stand_ins = self._masked.accelerator, self._masked.stand_ins
        if key[0] in self._prefix.text:
            return []
        if edit := accelerators.marking(key, self._output, [*others, *self._placed.values()]):
            return [edit]
        for number, word in self._placed.items():  # All words may be a glossary's.
            if stand_ins[number].role != "span" and (
                edit := accelerators.marking(key, word.text, ())
            ):
                self._placed[number] = word._replace(text=apply(word.text, [edit]))
                return []
        return [accelerators.appended(key, self._output)]

    def _finished(self, text: str) -> str:
        text = text.upper() if self._masked.in_capitals else text
        escapes = self._masked.escapes
        return "".join(escapes.get(each, each) for each in text) if escapes else text


def _is_one_entry(masked: Masked) -> bool:
    """Whether the sentence is one entry of a glossary, to which the model could only add."""
    if masked.tags or masked.prefix[1] or [each.role for each in masked.stand_ins] != ["entry"]:
        return False
    rest = masked.text.replace(masked.stand_ins[0].spelling, "", 1)
    return not any(map(str.isalnum, rest))


def _is_made_up(spelling: str) -> bool:
    return not spelling or spelling.isdigit() or bool(_NAME.fullmatch(spelling))
