"""Mend what a model adds of its own accord: loops, other currencies and lone quotation marks.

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
from jaxdebias.checks.loops import Loops, may_repeat
from jaxdebias.protection import quotes
from jaxdebias.text.edits import Edit, apply, deletion

_SIGN = regex.compile(r"\p{Sc}")
_CURRENCY = regex.compile(r"\p{Sc}|\b(?:(?P<dollar>d[oó]ll?ar(?:e?s)?)|euros?)\b", regex.IGNORECASE)
"""Any sign, and the two currencies that models fall back on."""
_AMOUNT = re.compile(r"X?\d++(?:[.,\u00a0\u202f]\d++| \d{3}(?!\d))*+")
_BETWEEN = regex.compile(r" ?|\p{L}{0,2} (?:\p{L}{1,12}\.? )(?:de |d['’])?| de | d['’]")
"""What may part an amount from its currency, as in `5 millions de dollars`."""
_JOINT = regex.compile(r"(?r)\b(?:de |d['’])")
_MOST_MENDS = 16
"""Each is checked on the whole text, and an output that needs more is beyond mending."""


class Mend(NamedTuple):
    edit: Edit
    message: str
    kind: str = "mended"
    """That of its notice. A fault that cannot be mended safely has another, and an empty edit."""


def may_be_needed(read: str) -> bool:
    """Whether the source invites a fault that is mended in an output which was not cut off."""
    return _has_sign(read) or quotes.has_marks(read) or Loops(read).longest_run > 0


def proposals(
    output: str, read: str, spans: Sequence[tuple[str, str]] = (), *, is_cut_off: bool = False
) -> list[Mend]:
    """What seems wrong with an output.

    Args:
        output: As the model wrote it.
        read: The source as the model read it.
        spans: Each placeholder token in that, with the text that it stands for.
        is_cut_off: The output reached the length limit.

    >>> [mend.edit for mend in proposals("C'est 5 euros, ou 6 dollars.", "It is £5, or 6 bucks.")]
    [Edit(start=8, stop=13, text='£')]
    """
    mends = list(_currencies(output, read, spans)) if spans or _has_sign(read) else []
    if is_cut_off or (may_repeat(output) and Loops(read).longest_run):
        mends += (Mend(Edit(*run), "a loop was shortened") for run in Loops(read).runs(output))
    if not is_cut_off and (lone := quotes.lone_marks(output, read)):
        if edit := quotes.closing(output, read, lone):
            mends.append(Mend(edit, f"the model did not close its {output[lone[0]]}"))
        else:
            mends.append(
                Mend(Edit(lone[0], lone[0]), f"{output[lone[0]]} has no partner", "lone_mark")
            )
    return mends


def accepted(mends: Sequence[Mend], output: str, checks: Checks) -> list[Mend]:
    """The mends that leave the text no worse, each on top of those before it.

    The checks read words and numbers, so a quotation mark that is put in needs none.
    """
    kept, text = list[Mend](), output
    for mend in mends[:_MOST_MENDS]:
        candidate = apply(output, [each.edit for each in (*kept, mend)])
        only_adds_mark = mend.edit.start == mend.edit.stop and not mend.edit.text.isalnum()
        if only_adds_mark or checks.is_no_worse(candidate, than=text):
            kept, text = [*kept, mend], candidate
    return kept


def _currencies(output: str, read: str, spans: Iterable[tuple[str, str]]) -> Iterator[Mend]:
    """A currency is wrong only beside an amount to which the source gives another sign.

    Elsewhere it may translate a word of the source, in any language.
    """
    hidden = {token: found[0] for token, text in spans if (found := _SIGN.search(text))}
    if not (hidden or _has_sign(read)):
        return
    signs = defaultdict(set, {_value(token): {sign} for token, sign in hidden.items()})
    for amount in (each for each in _AMOUNT.finditer(read) if each[0] not in hidden):
        beside = _SIGN.findall(read, max(amount.start() - 2, 0), amount.end() + 2)
        signs[_value(amount[0])].update(beside or [""])
    amounts = list(_AMOUNT.finditer(output))
    for found in _CURRENCY.finditer(output):
        sign = "$" if found["dollar"] else found[0] if len(found[0]) == 1 else "€"
        after = bisect.bisect(amounts, found.start(), key=re.Match.start)
        neighbours = amounts[max(after - 1, 0) : after + 1]
        near = [each[0] for each in neighbours if _belong_together(each, found)]
        meant = set[str]().union(*(signs.get(_value(each), {""}) for each in near))
        if len(meant) != 1 or not (right := meant.pop()):
            continue
        if near[0] in hidden:
            joint = _JOINT.match(output, 0, found.start())
            edit = deletion(output, joint.start() if joint else found.start(), found.end())
            yield Mend(edit, f"the model added {found[0]!r} to an amount that has {right!r}")
        elif _plain(right) != _plain(sign):
            yield Mend(Edit(*found.span(), right), f"the model wrote {found[0]!r} for {right!r}")


def _has_sign(text: str) -> bool:
    return "$" in text or (not text.isascii() and bool(_SIGN.search(text)))


def _belong_together(amount: re.Match[str], currency: regex.Match[str]) -> bool:
    if currency.end() <= amount.start():
        return len(currency[0]) == 1 and currency.string[currency.end() : amount.start()] in " "
    return bool(_BETWEEN.fullmatch(currency.string, amount.end(), currency.start()))


def _value(amount: str) -> str:
    """Its digits, which are the same in any language."""
    return "".join(str(unicodedata.digit(c, c)) for c in amount if c.isalnum())


def _plain(sign: str) -> str:
    return unicodedata.normalize("NFKC", sign)
