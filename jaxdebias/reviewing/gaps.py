"""Decide which stretches of a source were left out, and which names of a translation are new.

A paraphrase leaves tokens without a counterpart on both sides. An omission does so on one side.
The weights and thresholds were chosen on the development sets of DEMETR, NTREX and MQM.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from jaxdebias.checks import Fault
from jaxdebias.reviewing.coverage import Coverage, runs_above

_SEVERE = 2.5
"""An uncovered run of this severity is an omission, whatever the translation has in its place."""
_MAX_EXTRA_TOKENS = 2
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
"""A gap is an omission if the weighted sum of its signals is above 0."""
_SHORT, _SENTENCE = 10, 40
"""In tokens. Outside this range, the ratio of the two texts' lengths says less about a gap."""
_PARAGRAPH = 64
"""In tokens. A longer text has too many small gaps by chance, so only its uncovered runs count."""
_STRANGE_NAME, _LOST_NAME_WEIGHT = 0.55, 0.4
"""A name is hallucinated if its strangeness, plus a share of that of a lost name, is above this."""
_GLOSS = regex.compile(
    r"(?<=[^\p{Latin}\s])\s?[(（](\p{Latin}{2,20}+)[\p{Latin} .,'’-]{0,60}+[)）]"
)
"""A name in Latin letters after its transcription. A translation needs only one of the two."""


def omitted_runs(
    source: str, translation: str, of_source: Coverage, of_target: Coverage, names: Sequence[Fault]
) -> list[range]:
    """The runs of source tokens that were left out. `names` are those that seem to be missing."""
    if not (of_target.spans and 0 < len(of_source.spans) <= _PARAGRAPH):
        return of_source.runs()
    gaps = list(_gaps(source, translation, of_source, of_target, names))
    is_gap, is_omitted = np.zeros((2, len(of_source.spans)), bool)
    for run in [*gaps, *of_source.runs(_SEVERE)]:
        is_gap[run] = True
    for run in of_source.runs():
        is_omitted[run] = is_gap[run].any()
    # A gap that hardly goes beyond an uncovered run takes that run's edges, which are more exact.
    for run in gaps:
        if not is_omitted[run].any() or np.count_nonzero(~is_omitted[run]) > _MAX_EXTRA_TOKENS:
            is_omitted[run] = True
    edges = np.flatnonzero(np.diff(is_omitted, prepend=False, append=False))
    return list(map(range, edges[::2], edges[1::2]))


def _gaps(
    source: str, translation: str, of_source: Coverage, of_target: Coverage, names: Sequence[Fault]
) -> Iterator[range]:
    """Short runs of source tokens whose best matches all prefer other tokens."""
    gains = of_source.losses - _USUAL_LOSS + _SHORTFALL_WEIGHT * of_source.shortfalls
    gains[[not any(map(str.isalnum, source[start:stop])) for start, stop in of_source.spans]] = 0
    for gloss in _GLOSS.finditer(source):
        if gloss[1] in translation:
            gains[of_source.tokens_in(gloss.start() - len(gloss[0]), gloss.end())] = -_USUAL_LOSS
    is_name = np.zeros(len(gains), bool)
    for name in names:
        is_name[of_source.tokens_in(name.start, name.stop)] = True
    growth = math.log((len(of_target.spans) + 2) / (len(gains) + 2))
    for run in runs_above(gains.tolist(), _LEAST_GAP):
        signals = {
            "bias": 1,
            "size": math.log(gains[run].sum()),
            "paraphrase": of_target.losses.mean(),
            "growth": growth * min(1, _SENTENCE / len(gains), len(gains) / _SHORT),
            "name": is_name[run].any(),
            "cosine": of_source.cosines[run].mean(),
        }
        if sum(_WEIGHTS[name] * value for name, value in signals.items()) > 0:
            yield run


def new_names(names: Sequence[Fault], of_source: Coverage, of_target: Coverage) -> Iterator[Fault]:
    """The translation's names that match nothing in the source, so are not translated names."""
    lost = [_strangeness(name, of_source) for name in names if name.in_source]
    bonus = _LOST_NAME_WEIGHT * max([0, *lost])
    for name in names:
        is_candidate = not name.in_source and len(name.text) > 2
        if is_candidate and _strangeness(name, of_target) + bonus > _STRANGE_NAME:
            yield name


def _strangeness(name: Fault, covered: Coverage) -> float:
    """How far its cosines are below those of its whole text."""
    cosines = covered.cosines[covered.tokens_in(name.start, name.stop)]
    return covered.match - float(cosines.mean()) if len(cosines) else 0.0
