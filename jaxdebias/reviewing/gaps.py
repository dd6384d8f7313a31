"""Decide which stretches of a source were left out, and which names of a translation are new.

A paraphrase leaves tokens without a counterpart on both sides. An omission does so on one side.
The weights and thresholds were chosen on the development sets of DEMETR, NTREX and MQM.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from jaxdebias.checks import Fault
from jaxdebias.reviewing.coverage import Covered, runs_above

_GRAVE = 2.5
"""An uncovered run of this severity is an omission, whatever the translation has in its place."""
_OVERHANG = 2
"""Tokens."""
_USUAL_LOSS, _SHORTFALL_WEIGHT = 0.12, 0.1
"""A token adds to a gap by its loss beyond the usual one, and a little by its shortfall."""
_LEAST_GAP = 0.5
_WEIGHTS = {
    "bias": 0.48,
    "size": 1.3,
    "paraphrase": -18,
    "growth": -2.5,
    "name": 0.7,
    "cosine": -1.8,
}
"""A gap is an omission if its signals, weighed by these, add up to more than 0."""
_SENTENCE = 40
"""Tokens. In a longer text, the lengths of the two sides say less about any one gap."""
_SHORT = 10
"""Tokens. In a shorter text, a gap is more often a difference of idiom."""
_PARAGRAPH = 64
"""Tokens. A longer text has too many small gaps by chance, so only its uncovered runs count."""
_STRANGE_NAME, _LOST_NAME_WEIGHT = 0.55, 0.4
"""A name is new if it is this strange, with a share of the strangeness of a name that was lost."""
_GLOSS = regex.compile(
    r"(?<=[^\p{Latin}\s])\s?[(（](\p{Latin}{2,20}+)[\p{Latin} .,'’-]{0,60}+[)）]"
)
"""A name in Latin letters after its transcription. A translation needs only one of the two."""


def omitted_runs(
    source: str, translation: str, recalled: Covered, precise: Covered, names: Sequence[Fault]
) -> list[range]:
    """Runs of the source's tokens. `names` are the source's that the translation seems to lack."""
    if not (precise.spans and 0 < len(recalled.spans) <= _PARAGRAPH):
        return recalled.runs()
    gaps = list(_gaps(source, translation, recalled, precise, names))
    is_gap, is_omitted = np.zeros((2, len(recalled.spans)), bool)
    for run in [*gaps, *recalled.runs(_GRAVE)]:
        is_gap[run] = True
    for run in recalled.runs():
        is_omitted[run] = is_gap[run].any()
    # A gap that hardly goes beyond an uncovered run takes that run's edges, which are more exact.
    for run in gaps:
        if not is_omitted[run].any() or np.count_nonzero(~is_omitted[run]) > _OVERHANG:
            is_omitted[run] = True
    edges = np.flatnonzero(np.diff(is_omitted, prepend=False, append=False))
    return list(map(range, edges[::2], edges[1::2]))


def _gaps(
    source: str, translation: str, recalled: Covered, precise: Covered, names: Sequence[Fault]
) -> Iterator[range]:
    gains = recalled.losses - _USUAL_LOSS + _SHORTFALL_WEIGHT * recalled.shortfalls
    gains *= [any(map(str.isalnum, source[start:stop])) for start, stop in recalled.spans]
    for gloss in _GLOSS.finditer(source):
        if gloss[1] in translation:
            gains[recalled.tokens_in(gloss.start() - len(gloss[0]), gloss.end())] = -_USUAL_LOSS
    is_name = np.zeros(len(gains), bool)
    for name in names:
        is_name[recalled.tokens_in(name.start, name.stop)] = True
    growth = math.log((len(precise.spans) + 2) / (len(gains) + 2))
    for run in runs_above(gains.tolist(), _LEAST_GAP):
        signals = {
            "bias": 1,
            "size": math.log(gains[run].sum()),
            "paraphrase": precise.losses.mean(),
            "growth": growth * min(1, _SENTENCE / len(gains), len(gains) / _SHORT),
            "name": is_name[run].any(),
            "cosine": recalled.cosines[run].mean(),
        }
        if sum(_WEIGHTS[name] * value for name, value in signals.items()) > 0:
            yield run


def new_names(names: Sequence[Fault], recalled: Covered, precise: Covered) -> Iterator[Fault]:
    """Those of the translation that mean nothing in the source, as a translated name would."""
    lost = max([0, *(_strangeness(name, recalled) for name in names if name.in_source)])
    for name in names:
        is_candidate = not name.in_source and len(name.text) > 2
        if is_candidate and _strangeness(name, precise) + _LOST_NAME_WEIGHT * lost > _STRANGE_NAME:
            yield name


def _strangeness(name: Fault, covered: Covered) -> float:
    """How far its cosines are below those of its whole text."""
    cosines = covered.cosines[covered.tokens_in(name.start, name.stop)]
    return covered.match - float(cosines.mean()) if len(cosines) else 0.0
