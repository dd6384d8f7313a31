"""Turn the signals of a pair into probabilities.

`python -m benchmarks.quality.review DATA --fit` finds these weights on the development sets.
"""

import math
from collections.abc import Mapping
from typing import TypeAlias

Signals: TypeAlias = Mapping[str, float]

OMISSION = {"bias": -5.45, "omitted": 1.6}
ADDITION = {"bias": -5.46, "added": 1.22, "losses": 0.79}
_SIGNALS = ("bias", "precision", "omitted", "repetition", "number", "length", "log_prob")
CONFIDENCE = dict(zip(_SIGNALS, (-2.19, 5.42, -0.22, -4.01, -1.13, -0.57), strict=False))
CONFIDENCE_WITH_LOG_PROB = dict(
    zip(_SIGNALS, (1.81, 3.11, -0.26, -3.47, -1.16, -0.62, 4.6), strict=True)
)


def confidence(signals: Signals) -> float:
    """The fitted probability, lowered for omissions and copies, which are rare in its data."""
    fitted = probability(CONFIDENCE_WITH_LOG_PROB if "log_prob" in signals else CONFIDENCE, signals)
    # A missing share is only credible if the rest matches well, as it does in a known language.
    omitted = max(probability(OMISSION, signals), signals["omission"] * signals["precision"] ** 4)
    return fitted * (1 - omitted) * (1 - signals["untranslated"] ** 2)


def probability(weights: Signals, signals: Signals) -> float:
    """A logistic regression.

    >>> probability({"bias": -1.0, "added": 2.0}, {"added": 0.5})
    0.5
    """
    values = {"bias": 1.0, **signals}
    odds = sum(weight * values[name] for name, weight in weights.items())
    return 0.5 + 0.5 * math.tanh(odds / 2)
