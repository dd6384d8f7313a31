"""The curve that HSR fits to the lengths of a list, for plots and diagnoses."""

from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.nbest import NBest
from jaxdebias.scoring.hsr import HSR
from jaxdebias.scoring.method import MethodLike, as_method


def stage_on_length(method: MethodLike) -> HSR:
    """Return the method's one stage, which must regress the log-probability on length."""
    stage, *others = as_method(method).stages
    if others or not isinstance(stage, HSR) or (stage.on, stage.of) != ("length", "log_prob"):
        raise JaxdebiasError(
            f"only s-hsr or c-hsr of the log-probability on length alone is shown, not {method!r}"
        )
    return stage


def fitted_lengths(
    nbest: NBest, stage: HSR, fit: LinearFit | None = None
) -> list[dict[int, float]]:
    """For each list that can be ranked, return the fitted log-probability at each length."""
    residuals = nbest.rescore(stage.replace(alpha=1.0), fit=fit and replace(fit, alpha=1.0))
    return [
        dict(sorted((h.length, h.log_prob + h.memory_gain - (h.score or 0)) for h in s.hypotheses))
        for s in residuals
        if s.can_be_ranked
    ]
