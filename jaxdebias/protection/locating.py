"""Find each placeholder token in the model's output, or choose a place for a dropped one."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import regex

from jaxdebias.protection.casing import in_capitals
from jaxdebias.protection.draft import Draft
from jaxdebias.protection.masking import PlaceholderToken, in_plain_spelling
from jaxdebias.protection.mending import Mend
from jaxdebias.text.alignment import max_subarray
from jaxdebias.text.edits import Edit, deletion
from jaxdebias.text.inflection import any_form
from jaxdebias.text.notices import Notice
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import UNSPACED, whole_words

_NAME = re.compile(r"X\d+")
_NAME_IN_OUTPUT = lazy_regex(r"(?<![A-Z])X[ -]?\d++|(?<=X ?\d+ )X(?![\w-])")
"""A lone `X` may be a word or a numeral, so it counts only after a placeholder token."""
_NAME_IN_SOURCE = lazy_regex(r"(?i)(?<![A-Z])X[ -]?(\d++)")
"""Source text that looks like a placeholder token, such as `BMW X5`."""
_TRANSLATES = 0.4
"""A word that gives a placeholder token this share of its attention is its translation."""


def place_tokens(draft: Draft) -> None:
    """Fill `draft.placed`, and add mends that delete repeated and hallucinated tokens."""
    _place_copies(draft)
    for index, token in enumerate(draft.tokens):
        if index not in draft.placed and token.role == "span":
            free = (edit for edit in _variants(draft, token) if draft.is_free(*edit[:2]))
            if edit := next(free, None):
                draft.placed[index] = edit
    if any(_NAME.fullmatch(token.spelling) for token in draft.tokens):
        _delete_hallucinated(draft)
    for index, token in enumerate(draft.tokens):
        if index not in draft.placed and token.role != "respelled":
            draft.placed[index] = _place_dropped(draft, token)


def _place_copies(draft: Draft) -> None:
    """Place the tokens that the model copied, longest first, since one may contain another."""
    alike = defaultdict(list)
    for index, token in sorted(enumerate(draft.tokens), key=lambda each: -len(each[1].spelling)):
        alike[token.spelling.lower(), token.role].append(index)
    for indices in alike.values():
        token = draft.tokens[indices[0]]
        copies = [found for found in _copies(draft, token) if draft.is_free(*found.span())]
        for index, found in zip(indices, copies, strict=False):
            draft.placed[index] = _replacement(draft, draft.tokens[index], found)
        if token.role == "span":
            for found in copies[len(indices) :]:
                edit = deletion(draft.output, *found.span())
                draft.mends.append(Mend(edit, f"the model repeated {token.text}"))


def _copies(draft: Draft, token: PlaceholderToken) -> Iterator[regex.Match[str]]:
    """The occurrences of a token, also in the forms `X 2`, `x2`, `23e` and `২৩`."""
    spelling, text = token.spelling, draft.output
    if _NAME.fullmatch(spelling) or spelling.isdigit():
        text = in_plain_spelling(text)
    if token.role == "entry":
        pattern = "|".join(any_form(f, draft.language) for f in (spelling, token.lemma) if f)
    elif _NAME.fullmatch(spelling):
        pattern = rf"(?:(?-i:X)|\bx)[ -]?{spelling[1:]}(?!\d)"
    elif spelling.isdigit():
        pattern = rf"(?<![\dX]|\d[.,]){spelling}(?![.,]?\d)"
    else:
        pattern = whole_words(spelling) if spelling else "(?!)"
    return regex.finditer(pattern, text, regex.IGNORECASE)


def _replacement(draft: Draft, token: PlaceholderToken, found: regex.Match[str]) -> Edit:
    """The edit for a copied token. A glossary's target keeps the ending that the model gave it."""
    if token.role == "span":
        return Edit(*found.span(), token.text)
    is_exact = regex.fullmatch(whole_words(token.spelling), found[0], regex.IGNORECASE)
    return _as_word(draft, *found.span(), token.text if is_exact else found[0])


def _as_word(draft: Draft, start: int, stop: int, text: str) -> Edit:
    """An edit that writes an ordinary word, capitalised if it replaces the initial capital."""
    is_first = not any(map(str.isalnum, draft.output[:start]))
    if is_first and text.partition(" ")[0].islower() and draft.output[start : start + 1].isupper():
        text = in_capitals(text[0], draft.language, is_initial=True) + text[1:]
    return Edit(start, stop, draft.styled(text))


def _variants(draft: Draft, token: PlaceholderToken) -> Iterator[Edit]:
    """Edits for what the model may write instead of `X1`: the span, a transliteration or `X`."""
    source, bare = draft.masked.text, token.text.strip('"()«»“”„ ')
    if any(map(str.isalpha, bare)) and bare.lower() not in source.lower():
        itself = rf"(?i)(?<![\p{{Latin}}\d]){regex.escape(bare)}(?![\p{{Latin}}\d])"
        yield from (Edit(*found.span(), bare) for found in regex.finditer(itself, draft.output))
    if not _NAME.fullmatch(token.spelling):
        return
    if not regex.search(rf"(?<![X\d]){token.spelling[1:]}(?!\d)", source):
        transliterated = rf"\b[^\W\d_\p{{Latin}}{UNSPACED}]{{1,5}}{token.spelling[1:]}\b"
        for found in regex.finditer(transliterated, in_plain_spelling(draft.output)):
            yield Edit(*found.span(), token.text)
    if not regex.search(r"(?i)\bx\b", source):
        for found in regex.finditer(r"\bX\b(?![ -]?\d|-)", draft.output):
            yield Edit(*found.span(), token.text)


def _delete_hallucinated(draft: Draft) -> None:
    in_source = _NAME_IN_SOURCE.findall(in_plain_spelling(draft.masked.source))
    for found in _NAME_IN_OUTPUT.finditer(in_plain_spelling(draft.output)):
        is_deleted = any(mend.edit.overlaps(*found.span()) for mend in draft.mends)
        is_explained = is_deleted or found[0].lstrip("X -") in in_source
        if not is_explained and draft.is_free(*found.span()):
            edit = deletion(draft.output, *found.span())
            draft.mends.append(Mend(edit, "the model hallucinated a placeholder token"))


def _place_dropped(draft: Draft, token: PlaceholderToken) -> Edit:
    """An edit that replaces the model's translation of a token, or else inserts the token."""
    alignment, is_span = draft.alignment, token.role == "span"
    draft.faults += 1
    if is_span:
        draft.notices.append(Notice("mended", f"the model lost {token.text}, so it was put in"))
    if words := _translation_of(draft, token):
        held = alignment.characters(words)
        alignment.pin(token.characters, held)
        edit = Edit(held.start, held.stop, token.text)
        return edit if is_span else _as_word(draft, *edit)
    draft.faults += 1
    word = alignment.split(token.start, token.stop, range(len(alignment.words)))
    at = max(alignment.gap_before(word).start, draft.prefix.stop)
    text = token.text if is_span else draft.styled(token.text)
    left = " " if at > 0 else ""
    right = " " if at == 0 or draft.output[at : at + 1].isalnum() else ""
    return Edit(at, at, left + text + right)


def _translation_of(draft: Draft, token: PlaceholderToken) -> range:
    """The words, if any, that translate a token. Models spell out `2`, but never `23` or `X1`."""
    if not token.spelling or re.fullmatch(r"[X\d]\d+", token.spelling):
        return range(0)
    gains = draft.alignment.shares(token.start, token.stop) - _TRANSLATES
    for index, word in enumerate(draft.alignment.words):
        if word.start < draft.prefix.stop or not draft.is_free(word.start, word.stop):
            gains[index] = -np.inf
        elif not draft.output[word.start].isalnum():
            gains[index] = min(gains[index], -1e-3)
    words = max_subarray(gains, range(len(gains)))
    return words if gains[words].sum() > 0 else range(0)
