"""Scorers of pairs of texts, such as the match, whose values rank hypotheses as features."""

from collections.abc import Callable
from typing import NamedTuple

from jaxdebias.lists.nbest import Scorer


class Feature(NamedTuple):
    """A scorer that `translate` runs itself, when a method names its feature."""

    score: Scorer
    identity: Callable[[], str]
    """Returns a name for the scorer's weights, which goes into the signature."""
