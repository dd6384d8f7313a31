"""Find the words that were left in the source's language, and the names that were not kept.

Both texts come as prose: their code, their placeholders and a glossary's terms are blanked out.
"""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import regex

from jaxdebias.checks.copies import Copies
from jaxdebias.checks.faults import Fault
from jaxdebias.text.patterns import lazy_re, lazy_regex
from jaxdebias.text.words import find_words, is_ordinary, size, words_of

_ASIDE = lazy_re(
    r"""[(（«»“„「『"][^()（）«»“”„「」『』"]{1,80}+[)）«»”“」』"]"""
    r"|(?<!\w)['‘‚`][^'‘’`]{1,80}+['‘’](?!\w)"
)
_NOT_LATIN = lazy_re(r"[\u0370-\u1dff\u3040-\ud7ff]")
_AFTER_STOP = lazy_regex(r"""(?r)(?:^|[.!?:…|\n\t"“„«(\[—–•¿¡])\W{0,8}""")
_LATIN_WORD = re.compile(r"(?<![A-Za-z])[a-z]{4}")
_SHORT_LINE = 6
"""A line of this many chunks between spaces is too short to be judged by their pairs."""
_ENOUGH_COPIED = 3.0
"""This many ordinary words of the source in a row count as untranslated."""
_NAME_SIZE = 0.2
"""A name counts for this much of a copied word, since it is meant to stay."""
_CAPITALISES_NOUNS = ("de", "lb")
_SAME_NAME = 66
"""The least similarity, out of 100, of two spellings of one name."""
_MOST_COMPARED = 200
"""A name is looked for within this many words of its own place, so that time stays linear."""
_SAME_WRITING = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}


def may_be_untranslated(source: str, text: str) -> bool:
    """A quick test that is false for most texts with no `copied_runs` or `foreign_words`."""
    if not _is_latin(text) and (not _is_latin(source) or _LATIN_WORD.search(text)):
        return True
    theirs, ours = source.split(), text.split()
    known = set(theirs)
    if len(ours) <= _SHORT_LINE:
        return len(known.intersection(ours)) >= max(len(ours) // 2, 1)
    if not (pairs := {(a, b) for a, b in itertools.pairwise(ours) if a in known and b in known}):
        return False
    pairs.intersection_update(itertools.pairwise(theirs))
    return len(pairs) > 3 or any(a.islower() and b.islower() for a, b in pairs)


def copied_runs(source: str, text: str) -> Iterator[Fault]:
    """Find the runs of words that were copied from the source, or a copy of all of it.

    >>> [each.text for each in copied_runs("It is closed today.", "Il is closed today.")]
    ['is closed today']
    """
    words = words_of(text)
    if source.isupper() and len(words) > 2:  # Capitals then say nothing about names.
        source = source.lower()
    if words and words_of(source.lower()) == words_of(text.lower()):
        if sum(map(_copied_size, words_of(source))) > 1:
            start = text.index(words[0])
            yield Fault.at("untranslated", text, (start, text.rindex(words[-1]) + len(words[-1])))
        return
    is_in_capitals = text.isupper()
    for start, stop in Copies(source).spans(text):
        run = words_of(text[start:stop].lower() if is_in_capitals else text[start:stop])
        if run[0][0].isupper() and run[-1][0].isupper():  # A name may hold `of` and `the`.
            run = [word for word in run if len(word) > 3]
        if sum(map(_copied_size, run)) >= _ENOUGH_COPIED:
            yield Fault.at("untranslated", text, (start, stop))


def foreign_words(source: str, text: str) -> Iterator[Fault]:
    """Find the words in the source's script, if the translation has another script.

    Latin letters are common in any text, so only ordinary words in lower case count for them.

    >>> [each.text for each in foreign_words("我知道他来了。", "I 知道 he came.")]
    ['知道']
    """
    if _is_latin(source) and _is_latin(text):
        return
    if (script := _main_script(source)) == _main_script(text):
        return
    runs = itertools.groupby(find_words(without_asides(text)), lambda word: _script(word[0][0]))
    for run in (list(run) for own, run in runs if own == script):
        is_lower_case = all(word[0].islower() and word[0].isascii() for word in run)
        if script != "LATIN" or (is_lower_case and any(len(word[0]) > 3 for word in run)):
            yield Fault.at("untranslated", text, (run[0].start(), run[-1].end()))


def shared_words(source: str, text: str, language: str | None) -> Iterator[Fault]:
    """Find each word that the source has too, except names. Many are right, as `menu` is."""
    names = {name[0] for name in _names(source, language)}
    known = {word.lower() for word in words_of(source) if word not in names}
    for word in find_words(text):
        if len(word[0]) > 2 and word[0].lower() in known and is_ordinary(word[0].lower()):
            yield Fault.at("untranslated", text, word.span()).unsure()


def lost_names(own: str, other: str, language: str | None, *, in_source: bool) -> Iterator[Fault]:
    """Find the names of one text that the other lacks, even in a similar spelling.

    These faults are unsure, since many names are rightly translated.

    >>> lost = lost_names("We met with Putin in Oslo.", "Путина нет.", "en", in_source=True)
    >>> [each.text for each in lost]
    ['Oslo']
    """
    from rapidfuzz import fuzz, process

    if not (names := _names(own, language)):
        return
    words = list(map(_sound_of, words_of(other)))
    for name in names:
        middle = name.start() * len(words) // len(own)
        near = words[max(middle - _MOST_COMPARED, 0) : middle + _MOST_COMPARED]
        sound = _sound_of(name[0])
        if not process.extractOne(sound, near, scorer=fuzz.ratio, score_cutoff=_SAME_NAME):
            yield Fault.at("name", own, name.span(), in_source=in_source).unsure()


def without_asides(text: str) -> str:
    """The text with its brackets and quotations blanked out, since they may cite the original."""
    return _ASIDE.sub(lambda found: " " * len(found[0]), text)


def _is_latin(text: str) -> bool:
    """Whether the text has no letter of another script."""
    return text.isascii() or not _NOT_LATIN.search(text)


@lru_cache(16_384)
def _sound_of(word: str) -> str:
    """The word transliterated into lower-case ASCII, so that scripts can be compared."""
    if word.isascii():
        return word.lower()
    from anyascii import anyascii

    return anyascii(word).lower()


@lru_cache(16)  # Each candidate asks again for those of its source.
def _names(text: str, language: str | None) -> list[regex.Match[str]]:
    """The words with a capital that neither a sentence's start nor a title explains."""
    words = [word for word in find_words(text) if word[0][0].isalpha() and len(word[0]) > 1]
    capitals = [word for word in words if word[0][0].isupper()]
    if not any(word[0].islower() and len(word[0]) > 3 for word in words):
        return []
    starts, stops = {word.start() for word in capitals}, {word.end() for word in capitals}

    def is_name(word: regex.Match[str]) -> bool:
        if _AFTER_STOP.match(text, 0, word.start()):
            return word[0].isupper()
        is_in_run = word.end() + 1 in starts or word.start() - 1 in stops
        return language not in _CAPITALISES_NOUNS or is_in_run or word[0].isupper()

    return list(filter(is_name, capitals))


def _copied_size(word: str) -> float:
    if size(word) < 1:
        return size(word) / 2
    return 1 if is_ordinary(word) else _NAME_SIZE


def _main_script(text: str) -> str:
    sizes = defaultdict[str, float](float)
    for word in filter(is_ordinary, words_of(text.lower() if text.isupper() else text)):
        sizes[_script(word[0])] += size(word)
    return max(sizes, key=sizes.__getitem__, default="LATIN")


@lru_cache(16_384)
def _script(letter: str) -> str:
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "").partition(" ")[0]
    return _SAME_WRITING.get(name, name)
