"""Mend what a model adds of its own accord: loops, wrong currencies and lone quotation marks.

Each mend is a proposal. It is made only if the shared checks find the text no worse for it.
"""

import bisect
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from jaxdebias.checks import Checks
from jaxdebias.checks.loops import Loops, longest_run, may_repeat
from jaxdebias.protection import quotes
from jaxdebias.protection.masking import Masked
from jaxdebias.text.edits import Edit, apply, deletion
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import with_ascii_digits

_SIGN = lazy_regex(r"\p{Sc}")
_CURRENCY = lazy_regex(r"(?i)\p{Sc}|\b(?:d[oó]ll?ar(?:e?s)?|euros?)\b")
"""Any currency sign, and the names of the two currencies that models fall back on."""
_AMOUNT = re.compile(r"X?\d++(?:[.,\u00a0\u202f]\d++| \d{3}(?!\d))*+")
_BETWEEN = lazy_regex(r" ?|\p{L}{0,2} (?:\p{L}{1,12}\.? )(?:de |d['’])?| de | d['’]")
"""The text allowed between an amount and its currency, as in `5 millions de dollars`."""
_JOINT = lazy_regex(r"(?r)\b(?:de |d['’])")
_MOST_MENDS = 16
"""Each mend is checked on the whole text, so this bounds the time for a hopeless output."""


class Mend(NamedTuple):
    edit: Edit
    message: str
    kind: str = "mended"
    """The kind of its notice. A fault that cannot be mended has another kind, and an empty edit."""


def may_be_needed(source: str) -> bool:
    """Whether `proposals` could find anything in an output of this source that was not cut off."""
    return _has_sign(source) or quotes.has_marks(source) or longest_run(source) > 0


def proposals(
    output: str, source: str, spans: Sequence[tuple[str, str]] = (), *, is_cut_off: bool = False
) -> list[Mend]:
    """The mends that an output seems to need.

    Args:
        output: The output as the model wrote it.
        source: The source as the model read it.
        spans: Each placeholder token of the source, with the text that it stands for.
        is_cut_off: Whether the output reached the length limit.

    >>> [mend.edit for mend in proposals("C'est 5 euros, ou 6 dollars.", "It is £5, or 6 bucks.")]
    [Edit(start=8, stop=13, text='£')]
    """
    mends: list[Mend] = []
    if _has_sign(source) or any(_has_sign(text) for _, text in spans):
        mends += _currencies(output, source, spans)
    if is_cut_off or (may_repeat(output) and longest_run(source)):
        mends += (Mend(Edit(*run), "a loop was shortened") for run in Loops(source).runs(output))
    if not is_cut_off and (lone := quotes.lone_marks(output, source)):
        mark = output[lone[0]]
        if edit := quotes.closing(output, source, lone):
            mends.append(Mend(edit, f"the model did not close its {mark}"))
        else:
            mends.append(Mend(Edit(lone[0], lone[0]), f"{mark} has no partner", "lone_mark"))
    return mends


def accepted(
    mends: Sequence[Mend], output: str, masked: Masked, language: str | None
) -> list[Mend]:
    """The mends that leave the text no worse, each judged on top of those before it.

    The checks read only words and numbers, so an inserted quotation mark is not checked.
    """
    kept, text, checks = list[Mend](), output, Checks(masked.text, masked.language, language)
    for mend in mends[:_MOST_MENDS]:
        candidate = apply(output, [each.edit for each in (*kept, mend)])
        only_adds_mark = mend.edit.start == mend.edit.stop and not mend.edit.text.isalnum()
        if only_adds_mark or checks.is_no_worse(candidate, than=text):
            kept, text = [*kept, mend], candidate
    return kept


def _currencies(output: str, source: str, spans: Iterable[tuple[str, str]]) -> Iterator[Mend]:
    """Mends for each currency beside an amount to which the source gives another sign.

    A currency anywhere else is left alone, since it may translate a word of the source.
    """
    hidden = {token: found[0] for token, text in spans if (found := _SIGN.search(text))}
    signs = defaultdict(set, {_value(token): {sign} for token, sign in hidden.items()})
    for amount in (each for each in _AMOUNT.finditer(source) if each[0] not in hidden):
        beside = _SIGN.findall(source, max(amount.start() - 2, 0), amount.end() + 2)
        signs[_value(amount[0])].update(beside or [""])
    amounts = list(_AMOUNT.finditer(output))
    for found in _CURRENCY.finditer(output):
        after = bisect.bisect(amounts, found.start(), key=re.Match.start)
        neighbours = amounts[max(after - 1, 0) : after + 1]
        near = [each[0] for each in neighbours if _belong_together(each, found)]
        meant = {sign for amount in near for sign in signs.get(_value(amount), [""])}
        if len(meant) != 1 or not (right := meant.pop()):
            continue
        if near[0] in hidden:
            joint = _JOINT.match(output, 0, found.start())
            edit = deletion(output, (joint or found).start(), found.end())
            yield Mend(edit, f"the model added {found[0]!r} to an amount that has {right!r}")
        elif _plain_sign(right) != _plain_sign(found[0]):
            yield Mend(Edit(*found.span(), right), f"the model wrote {found[0]!r} for {right!r}")


def _has_sign(text: str) -> bool:
    return "$" in text or (not text.isascii() and bool(_SIGN.search(text)))


def _belong_together(amount: re.Match[str], currency: regex.Match[str]) -> bool:
    if currency.end() <= amount.start():
        return len(currency[0]) == 1 and currency.string[currency.end() : amount.start()] in " "
    return bool(_BETWEEN.fullmatch(currency.string, amount.end(), currency.start()))


def _value(amount: str) -> str:
    """An amount without its separators, which is the same in any language."""
    return "".join(filter(str.isalnum, with_ascii_digits(amount)))


def _plain_sign(currency: str) -> str:
    """The usual sign for a match of `_CURRENCY`."""
    if len(currency) == 1:
        return unicodedata.normalize("NFKC", currency)
    return "€" if currency[0] in "eE" else "$"
