"""Turn what the model wrote for a masked sentence into the user's text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from jaxdebias.checks import Checks
from jaxdebias.markup import accelerators
from jaxdebias.markup.messages import UNNUMBERED, has_directive, numbered, with_directives_of
from jaxdebias.protection import mending
from jaxdebias.protection.casing import in_capitals
from jaxdebias.protection.masking import Masked, PlaceholderToken, in_plain_spelling
from jaxdebias.protection.mending import Mend
from jaxdebias.protection.tags import place_tags
from jaxdebias.text.alignment import Alignment, max_subarray
from jaxdebias.text.edits import Edit, apply, deletion
from jaxdebias.text.inflection import any_form
from jaxdebias.text.notices import Notice
from jaxdebias.text.words import UNSPACED, whole_words

_NAME = regex.compile(r"X\d+")
_STRAY_NAME = regex.compile(r"(?<![A-Z])X[ -]?\d++|(?<=X ?\d+ )X(?![\w-])")
"""A lone `X` may be a word or a numeral, unless it follows a placeholder token."""
_OWN_NAME = regex.compile(r"(?<![A-Z])X[ -]?(\d++)", regex.IGNORECASE)
"""What a source may hold that looks like a placeholder token, as `BMW X5` does."""
_TRANSLATES = 0.4
"""A word with this share of its attention on a placeholder token is what the model made of it."""
_OUT_OF_ORDER = Notice(
    "placeholder",
    "the model reordered directives that a program fills in order, so they were put back, "
    "which may swap their meaning. Number them in the source, as in %1$s",
)


class Unmasked(NamedTuple):
    text: str
    repairs: int = 0
    """How many of the model's faults had to be mended. A hypothesis with fewer is better."""
    notices: tuple[Notice, ...] = ()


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
    `checks`, what the model added of its own accord is mended.
    """
    if _is_one_entry(masked):
        output = masked.text
    draft = _Draft(masked, output, align, language)
    if checks:
        draft.mend(is_cut_off)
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
        """By the number of the placeholder token."""
        self._repairs: list[Mend] = []
        self._faults, self._notices = 0, list[Notice]()
        self._plain = in_plain_spelling(output)
        self._find_placeholder_tokens()
        for number, placeholder_token in enumerate(masked.placeholder_tokens):
            if number not in self._placed and placeholder_token.role != "respelled":
                self._put_in(number, placeholder_token)

    def mend(self, is_cut_off: bool) -> None:
        output, masked, read = self._output, self._masked, self._masked.text
        spans = [
            (each.spelling, each.text) for each in masked.placeholder_tokens if each.role == "span"
        ]
        if mends := mending.proposals(output, read, spans, is_cut_off=is_cut_off):
            checks = Checks(read, masked.language, self._language)
            self._repairs += mending.accepted(mends, output, checks)
        if "%" not in read and any(has_directive(text) for _, text in spans):
            self._repairs += self._percent_signs()

    def finish(self) -> Unmasked:
        masked, prefix = self._masked, self._prefix
        tags = list(place_tags(masked.tags, self._alignment)) if masked.tags else []
        tags = self._keep_meaning_of_directives(tags)
        mends = [mend for mend in self._repairs if mend.edit.start >= prefix.stop]
        repairs = [mend.edit for mend in mends]
        marking = self._accelerator([prefix, *repairs]) if masked.accelerator else []
        # What the prefix holds is written with it, and a tag comes before the span that it opens.
        words = [edit for edit in self._in_order() if edit.start >= prefix.stop]
        edits = [prefix, *tags, *words, *self._padding(tags), *repairs, *marking]
        text = apply(self._output, edits, self._finished).strip(" ")
        if _OUT_OF_ORDER in self._notices:
            text = with_directives_of(masked.source, text)  # Some may be within tags.
        notices = self._notices + [Notice(mend.kind, mend.message) for mend in mends]
        return Unmasked(text, self._faults + len(mends), tuple(dict.fromkeys(notices)))

    def _percent_signs(self) -> Iterator[Mend]:
        """Beside format directives, a `%` would be one more. So it is doubled or dropped."""
        percentages = {edit.stop for edit in self._placed.values() if edit.text.endswith("%%")}
        for found in regex.finditer(r"\s?(%)", self._output):
            if found.start() in percentages:
                yield Mend(deletion(self._output, *found.span(1)), "the model repeated a %")
            elif not self._is_taken(*found.span(1)):
                yield Mend(Edit(*found.span(1), "%%"), "the model wrote a %, which was escaped")

    def _in_order(self) -> list[Edit]:
        return [self._placed[number] for number in self._as_written(self._placed)]

    def _as_written(self, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=lambda number: (*self._placed[number][:2], number))

    @cached_property
    def _alignment(self) -> Alignment:
        alignment, placeholder_tokens = self._align(), self._masked.placeholder_tokens
        alignment.pin(
            [
                (
                    range(placeholder_tokens[n].start, placeholder_tokens[n].stop),
                    range(edit.start, edit.stop),
                )
                for n, edit in self._placed.items()
            ]
        )
        return alignment

    def _is_taken(self, start: int, stop: int) -> bool:
        return any(edit.overlaps(start, stop) for edit in self._placed.values())

    def _find_placeholder_tokens(self) -> None:
        """The longest come first, since one entry's target may be part of another's."""
        placeholder_tokens, output = self._masked.placeholder_tokens, self._output
        alike = defaultdict(list)
        for number in sorted(
            range(len(placeholder_tokens)), key=lambda n: -len(placeholder_tokens[n].spelling)
        ):
            alike[
                placeholder_tokens[number].spelling.lower(), placeholder_tokens[number].role
            ].append(number)
        for numbers in alike.values():
            first = placeholder_tokens[numbers[0]]
            found = [m for m in self._occurrences(first) if not self._is_taken(*m.span())]
            for number, match in zip(numbers, found, strict=False):
                self._placed[number] = self._replacement(placeholder_tokens[number], match)
            for match in found[len(numbers) :] if first.role == "span" else ():
                edit = deletion(output, *match.span())
                self._repairs.append(Mend(edit, f"the model repeated {first.text}"))
        for number, placeholder_token in enumerate(placeholder_tokens):
            if number not in self._placed and placeholder_token.role == "span":
                self._find_in_other_spelling(number, placeholder_token)
        if any(
            _NAME.fullmatch(placeholder_token.spelling) for placeholder_token in placeholder_tokens
        ):
            own = set(_OWN_NAME.findall(in_plain_spelling(self._masked.source)))
            for match in _STRAY_NAME.finditer(self._plain):
                is_known = any(mend.edit.overlaps(*match.span()) for mend in self._repairs)
                if not (is_known or match[0].lstrip("X -") in own or self._is_taken(*match.span())):
                    edit = deletion(output, *match.span())
                    self._repairs.append(Mend(edit, "the model made up a placeholder token"))

    def _find_in_other_spelling(self, number: int, placeholder_token: PlaceholderToken) -> None:
        """The model may write the span itself, spell `X1` as it sounds, or lose its number."""
        spelling, read, ways = placeholder_token.spelling, self._masked.text, []
        bare = placeholder_token.text.strip('"()«»“”„ ')
        if any(map(str.isalpha, bare)) and bare.lower() not in read.lower():
            itself = rf"(?<![\p{{Latin}}\d]){regex.escape(bare)}(?![\p{{Latin}}\d])"
            for found in regex.finditer(itself, self._output, regex.IGNORECASE):
                if not self._is_taken(*found.span()):
                    self._placed[number] = Edit(*found.span(), bare)
                    return
        if _NAME.fullmatch(spelling):
            if not regex.search(rf"(?<![X\d]){spelling[1:]}(?!\d)", read):
                letters = rf"\b(?:[^\W\d_\p{{Latin}}{UNSPACED}]){{1,5}}"
                ways.append(regex.finditer(rf"{letters}{spelling[1:]}\b", self._plain))
            if not regex.search(r"(?i)\bx\b", read):
                ways.append(regex.finditer(r"\bX\b(?![ -]?\d|-)", self._output))
        for found in (found for way in ways for found in way):
            if not self._is_taken(*found.span()):
                self._placed[number] = Edit(*found.span(), placeholder_token.text)
                return

    def _occurrences(self, placeholder_token: PlaceholderToken) -> Iterator[regex.Match[str]]:
        """Models bend placeholder tokens, as in `X 2`, `x2`, `23e` and `২৩`."""
        spelling = placeholder_token.spelling
        text = self._plain if _NAME.fullmatch(spelling) or spelling.isdigit() else self._output
        if placeholder_token.role == "entry":
            pattern = "|".join(
                any_form(f, self._language) for f in (spelling, placeholder_token.lemma) if f
            )
        elif _NAME.fullmatch(spelling):
            pattern = rf"(?:(?-i:X)|\bx)[ -]?{spelling[1:]}(?!\d)"
        elif spelling.isdigit():
            pattern = rf"(?<![\dX]|\d[.,]){spelling}(?![.,]?\d)"
        else:
            pattern = whole_words(spelling) if spelling else "(?!)"
        return regex.finditer(pattern, text, regex.IGNORECASE)

    def _replacement(self, placeholder_token: PlaceholderToken, found: regex.Match[str]) -> Edit:
        if placeholder_token.role == "span":
            return Edit(*found.span(), placeholder_token.text)
        # An entry keeps the ending that the model gave it.
        is_exact = regex.fullmatch(
            whole_words(placeholder_token.spelling), found[0], regex.IGNORECASE
        )
        return self._as_word(*found.span(), placeholder_token.text if is_exact else found[0])

    def _as_word(self, start: int, stop: int, text: str) -> Edit:
        """A word that begins the translation takes the capital of the one that it replaces."""
        is_first = not any(map(str.isalnum, self._output[:start]))
        if (
            is_first
            and text.partition(" ")[0].islower()
            and self._output[start : start + 1].isupper()
        ):
            text = in_capitals(text[0], self._language, is_initial=True) + text[1:]
        return Edit(start, stop, self._finished(text))

    def _put_in(self, number: int, placeholder_token: PlaceholderToken) -> None:
        """It replaces what the model made of it, or else goes between its neighbours."""
        self._faults += 1
        if placeholder_token.role == "span":
            self._notices.append(
                Notice("mended", f"the model lost {placeholder_token.text}, so it was put in")
            )
        alignment, output = self._alignment, self._output
        words = self._words_for(placeholder_token)
        if words and not _is_made_up(placeholder_token.spelling):
            held = alignment.characters(words)
            edit = Edit(held.start, held.stop, placeholder_token.text)
            self._placed[number] = (
                self._as_word(*edit) if placeholder_token.role != "span" else edit
            )
            alignment.pin([(range(placeholder_token.start, placeholder_token.stop), held)])
        else:
            self._faults += 1
            text = (
                placeholder_token.text
                if placeholder_token.role == "span"
                else self._finished(placeholder_token.text)
            )
            word = alignment.split(
                placeholder_token.start, placeholder_token.stop, range(len(alignment.words))
            )
            at = max(alignment.gap_before(word).start, self._prefix.stop)
            right = " " * (at == 0 or output[at : at + 1].isalnum())
            self._placed[number] = Edit(at, at, f"{' ' * (at > 0)}{text}{right}")

    def _words_for(self, placeholder_token: PlaceholderToken) -> range:
        """The words, if any, that the model wrote for a placeholder token which it did not copy."""
        alignment = self._alignment
        gains = alignment.shares(placeholder_token.start, placeholder_token.stop) - _TRANSLATES
        for index, word in enumerate(alignment.words):
            if word.start < self._prefix.stop or self._is_taken(word.start, word.stop):
                gains[index] = -np.inf
            elif not self._output[word.start].isalnum():
                gains[index] = min(gains[index], -1e-3)
        words = max_subarray(gains, range(len(gains)))
        return words if gains[words].sum() > 0 else range(0)

    def _keep_meaning_of_directives(self, tags: list[Edit]) -> list[Edit]:
        """A program fills `%s` and `{}` in order. If they have moved, they get their numbers.

        Where the format has no numbers, they go back into the source's order. Returns the tags,
        which may hold directives too, as `<a href="%s">` does.
        """
        source, placed = self._masked.source, self._placed
        spans = [n for n in sorted(placed) if self._masked.placeholder_tokens[n].role == "span"]
        spans = [number for number in spans if UNNUMBERED.search(placed[number].text)]
        if not (spans or tags) or len(directives := list(UNNUMBERED.finditer(source))) < 2:
            return tags
        arguments = _arguments(source, tags, [placed[number] for number in spans])
        edits = [*tags, *(placed[number] for number in spans)]
        in_output = sorted(range(len(edits)), key=lambda n: (edits[n].start, n >= len(tags), n))
        if (order := [place for n in in_output for place in arguments[n]]) == sorted(order):
            return tags
        self._faults += 1
        forms = [numbered(found[0], place, source) for place, found in enumerate(directives)]
        # A format must number all its directives or none, and a prefix is written as it was given.
        is_whole = len(directives) == self._masked.directives and not self._prefix.text
        if is_whole and all(forms) and len({found[0][0] for found in directives}) == 1:
            edits = [
                _with_forms(e, [forms[at] for at in own])
                for e, own in zip(edits, arguments, strict=True)
            ]
            placed.update(zip(spans, edits[len(tags) :], strict=True))
            self._notices.append(Notice("mended", "directives changed places, and were numbered"))
            return edits[: len(tags)]
        self._faults += 1
        self._notices.append(_OUT_OF_ORDER)
        placeholder_tokens, before = self._masked.placeholder_tokens, dict(placed)
        for right, wrong in zip(spans, self._as_written(spans), strict=True):
            text = before[wrong].text.replace(
                placeholder_tokens[wrong].text, placeholder_tokens[right].text
            )
            placed[right] = before[wrong]._replace(text=text)
        return tags

    def _padding(self, tags: list[Edit]) -> Iterator[Edit]:
        """Take out the spaces that were added around placeholder tokens."""
        tagged = {tag.start for tag in tags}
        for number, (start, stop, _) in self._placed.items():
            left, right = self._masked.placeholder_tokens[number].padding
            for at in [start - 1] * left + [stop] * right:
                is_space = at >= self._prefix.stop and self._output[at : at + 1] == " "
                if is_space and start < stop and not tagged & {at, at + 1}:
                    yield Edit(at, at + 1)

    def _accelerator(self, others: list[Edit]) -> list[Edit]:
        key, placeholder_tokens = self._masked.accelerator, self._masked.placeholder_tokens
        if key[0] in self._prefix.text:
            return []
        if edit := accelerators.marking(key, self._output, [*others, *self._placed.values()]):
            return [edit]
        for number, word in self._placed.items():  # All words may be a glossary's.
            if placeholder_tokens[number].role != "span" and (
                edit := accelerators.marking(key, word.text, ())
            ):
                self._placed[number] = word._replace(text=apply(word.text, [edit]))
                return []
        return [accelerators.appended(key, self._output)]

    def _finished(self, text: str) -> str:
        text = in_capitals(text, self._language) if self._masked.in_capitals else text
        escapes = self._masked.escapes
        return "".join(escapes.get(each, each) for each in text) if escapes else text


def _arguments(source: str, tags: list[Edit], spans: list[Edit]) -> list[list[int]]:
    """Which of the source's directives each tag holds, and then each span. Spans are in order."""
    free = dict(enumerate(found.start() for found in UNNUMBERED.finditer(source)))
    held = []
    for edit in (*tags, *spans):
        text = edit.text.strip()
        offsets = [found.start() for found in UNNUMBERED.finditer(text)]
        fits = (place for place, at in free.items() if source.startswith(text, at - offsets[0]))
        first = next(fits, None) if offsets else None
        held.append([] if first is None else list(range(first, first + len(offsets))))
        for place in held[-1]:
            free.pop(place, None)
    return held


def _with_forms(edit: Edit, forms: list[str | None]) -> Edit:
    remaining = iter(forms)
    return edit._replace(
        text=UNNUMBERED.sub(lambda own: next(remaining, None) or own[0], edit.text)
    )


def _is_one_entry(masked: Masked) -> bool:
    """Whether the sentence is one entry of a glossary, to which the model could only add."""
    if (
        masked.tags
        or masked.prefix[1]
        or [each.role for each in masked.placeholder_tokens] != ["entry"]
    ):
        return False
    rest = masked.text.replace(masked.placeholder_tokens[0].spelling, "", 1)
    return not any(map(str.isalnum, rest))


def _is_made_up(spelling: str) -> bool:
    """A model may write a word for a single digit, but not for another placeholder token."""
    is_number = spelling.isdigit() and len(spelling) > 1
    return not spelling or is_number or bool(_NAME.fullmatch(spelling))
