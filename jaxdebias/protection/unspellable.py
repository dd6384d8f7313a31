"""Find the words and signs that a model's tokenizer would lose."""

import unicodedata
from collections.abc import Iterator

import regex

from jaxdebias.markup.spans import MARK, Kind, Marked, Place
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import find_units


def unspellable(marked: Marked, alphabet: Alphabet) -> Iterator[Place]:
    """Find each word that has a lost letter, and each lost sign with any number that it touches."""
    text = marked.readable
    if not (lost := alphabet.lost(text.replace(MARK, ""))):
        return
    runs: list[list[regex.Match[str]]] = []
    for unit in find_units(text.replace(MARK, " ")):
        if unit[0][0].isdigit() or not lost.isdisjoint(unit[0]):
            if runs and runs[-1][-1].end() == unit.start():
                runs[-1].append(unit)
            else:
                runs.append([unit])
    for start, stop in ((run[0].start(), run[-1].end()) for run in runs):
        if not lost.isdisjoint(found := text[start:stop]):
            yield Place(start, stop, _kind(found), reading=alphabet.respell(found))


def _kind(text: str) -> Kind:
    categories = set(map(unicodedata.category, text))
    classes = {category[0] for category in categories}
    if not classes & {"L", "N"}:
        return "symbol"
    # Beside a plain number, a model would hallucinate a currency.
    return "word" if "L" in classes or "Sc" in categories else "number"
