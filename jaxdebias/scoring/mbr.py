"""Minimum Bayes risk: prefer the candidate that most resembles the other likely ones."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.chrf import pairwise_chrf
from jaxdebias.scoring.stage import Range, Role, Stage, weight

Utility: TypeAlias = Callable[[Any, Any], Any]
"""How good a hypothesis is, given a reference. Higher is better."""

_MOST_REFERENCES = 1024
"""A list of up to this many distinct texts is compared in full. No search gives a longer one."""
_MOST_CHARACTERS = 4_000_000
"""The limit for all texts of one list. Comparing that many takes up to a gigabyte."""


@runtime_checkable
class MetricUtility(Protocol):
    """A utility that reads the source too, as a neural metric does."""

    def pairwise(
        self, source: str, hypotheses: Sequence[str], references: Sequence[str]
    ) -> Float[np.ndarray, "hypothesis reference"]: ...


def metric(hypothesis: str, reference: str) -> float:
    """The placeholder for `utility=metric`, which `translate` replaces by a neural metric."""
    raise JaxdebiasError(
        "mbr:utility=metric needs a neural metric. Give `translate` one with metric= or --metric, "
        "or make the stage with jd.stage('mbr', utility=a_metric)"
    )


class MBR(Stage):
    """The expected utility of each candidate, with the list itself as the references.

    A reference's weight is the softmax of the score before this stage, over `temperature`, except
    that samples all weigh the same. The utility is sentence chrF. A `beta` above 1 favours recall,
    and so longer output. A `utility` of your own sees only the heaviest `references`. If `batched`,
    it maps a list of hypotheses and one of references to a matrix.
    """

    name = "mbr"
    role = Role.DECIDE
    temperature: float = weight(default=1.0, within=Range(0.05, 1.0, 0.05))
    beta: float = weight(default=1.0, within=Range(0.5, 2.0, 0.5))
    utility: Utility | None = None
    references: int = 32
    batched: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("mbr: references", self.references, 1, 100_000)

    @property
    def needs(self) -> frozenset[str]:
        needs = frozenset({"earlier_score", "sampled"})
        return needs | {"source"} if isinstance(self.utility, MetricUtility) else needs

    @property
    def unused(self) -> frozenset[str]:
        return frozenset({"beta"} if self.utility else {"references", "batched"})

    def score(self, candidates: Candidates) -> Scores:
        """Return each candidate's weight as a reference, for `expected_utility`. The most is 1."""
        assert candidates.earlier_score is not None
        scores = candidates.earlier_score
        if candidates.sampled is not None:  # A likely sample already counts more, by its repeats.
            scores = jnp.where(candidates.sampled, 0, scores)
        scores = jnp.where(candidates.mask, scores, -jnp.inf)
        lead = scores - scores.max(axis=1, keepdims=True)
        return jnp.exp(lead / jnp.maximum(self.temperature, 1e-9))

    def expected_utility(
        self, texts: Sequence[str], weights: Float[np.ndarray, " candidate"], source: str | None
    ) -> Float[np.ndarray, " candidate"]:
        """Return the final scores of one list. This reads the texts, so it runs on the host."""
        if self.utility is None:
            return expected_chrf(texts, weights, self.beta)
        heaviest = np.argsort(-weights, kind="stable")[: self.references]
        if len(texts) > self.references and np.ptp(weights) == 0:  # Spread equal weights.
            heaviest = np.linspace(0, len(texts) - 1, self.references).round().astype(int)
        utility, references = self.utility, [texts[place] for place in heaviest]
        if isinstance(utility, MetricUtility):
            gains = utility.pairwise(source or "", texts, references)
        elif self.batched:
            gains = np.asarray(utility(list(texts), references), float)
        else:
            gains = np.array([[float(utility(text, r)) for r in references] for text in texts])
        if gains.shape != (len(texts), len(references)):
            raise JaxdebiasError("mbr: a batched utility returns a matrix [hypothesis, reference]")
        if not np.isfinite(gains).all():
            raise JaxdebiasError(f"mbr: the utility gave NaN or infinity near {texts[0][:60]!r}")
        return np.average(gains, axis=1, weights=weights[heaviest])


def expected_chrf(
    texts: Sequence[str],
    weights: Float[np.ndarray, " candidate"],
    beta: float,
    most_references: int = _MOST_REFERENCES,
) -> Float[np.ndarray, " candidate"]:
    """Return each text's weighted mean chrF against all the texts.

    Beyond `most_references` distinct texts, that many are drawn at even steps of the summed weight.
    """
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    distinct, of_text = list(numbers), np.array([numbers[text] for text in texts])
    if (characters := sum(map(len, distinct))) > _MOST_CHARACTERS:
        raise JaxdebiasError(
            f"the list that begins with {texts[0][:60]!r} has {characters:,} characters, and mbr's "
            f"limit is {_MOST_CHARACTERS:,}. Choose another method, such as 'guard length-norm'"
        )
    shares = np.bincount(of_text, weights) / weights.sum()
    if len(distinct) <= most_references:
        gains = pairwise_chrf(distinct, np.arange(len(distinct)), beta)
        return (gains * shares).sum(axis=1)[of_text]

    steps = (np.arange(most_references) + 0.5) / most_references
    drawn, times = np.unique(np.searchsorted(shares.cumsum(), steps), return_counts=True)
    references, means = [distinct[number] for number in drawn], []
    for start in range(0, len(distinct), _MOST_REFERENCES):  # In blocks, to bound the memory.
        block = [*references, *distinct[start : start + _MOST_REFERENCES]]
        gains = pairwise_chrf(block, np.arange(len(references)), beta)[len(references) :]
        means.append(np.average(gains, axis=1, weights=times))
    return np.concatenate(means)[of_text]
