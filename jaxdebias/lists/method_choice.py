"""Choose the method that ranks saved lists."""

from collections.abc import Iterable

from jaxdebias.errors import warn
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.records import Segment
from jaxdebias.scoring.guard import holds_no_translation
from jaxdebias.scoring.hsr import CorpusHSR
from jaxdebias.scoring.method import DEFAULT_METHOD, WITHOUT_COVERAGE, Method, MethodLike, as_method
from jaxdebias.scoring.stage import Role

_FOR_UNGUARDED_LISTS = f"{WITHOUT_COVERAGE} mbr:temperature=0.05"
"""Coverage would favour the copies that an unguarded search leaves in its lists."""


def choose_method(
    method: MethodLike | None, fit: LinearFit | None, segments: Iterable[Segment]
) -> Method:
    """Return the user's method, or else the fit's, or else the default for these lists."""
    rankable = (segment for segment in segments if segment.can_be_ranked)
    if method is not None:
        chosen = as_method(method)
        if chosen is not method and len(scores := chosen.having(Role.SCORE)) > 1:
            search = next((segment.search for segment in rankable), None) or ""
            steered = [stage.partition(":")[0] for stage in search.split()]
            # `as_method` has already warned of the scores that never steer.
            chosen.warn_of_idle_scores([*steered, *(s.name for s in scores if not s.steers)])
    elif fit:
        chosen = Method((CorpusHSR(on="+".join(fit.slopes), of=fit.of),))
    else:
        chosen = _default_for(rankable)
    if fit is None:
        return chosen

    def lacks_alpha(stage: object) -> bool:
        return isinstance(stage, CorpusHSR) and "alpha" not in stage.given and stage.alpha == 1

    return Method(tuple(s.replace(alpha=fit.alpha) if lacks_alpha(s) else s for s in chosen.stages))


def _default_for(segments: Iterable[Segment]) -> Method:
    """Return the best method for some lists, given how they were found and what they hold."""
    have_sources = are_guarded = suits_coverage = are_samples = True
    hopeless = []
    for s in segments:
        have_sources &= s.source is not None
        are_samples &= s.sampled
        are_guarded &= (s.search or "").startswith("guard")
        # Lists do not name their model. Coverage suits the model if its preset ranked them by it.
        suits_coverage &= " cs:" in (s.method or "")
        suits_coverage &= all(h.coverage is not None for h in s.hypotheses)
        if s.source and holds_no_translation((h.text for h in s.hypotheses), s.source, s.greedy):
            hopeless.append(s.id + 1)
    if hopeless:
        warn(
            f"{len(hopeless):,} list(s) hold only copies and empty or very short output, which no "
            "ranking can mend. Decode these lines with a narrower beam: "
            + ", ".join(map(str, hopeless))
        )
    if are_samples:
        return as_method("mbr")
    for_guarded = DEFAULT_METHOD if suits_coverage else WITHOUT_COVERAGE
    method = as_method(for_guarded if are_guarded else _FOR_UNGUARDED_LISTS)
    if have_sources:
        return method
    warn(
        "the lists lack their sources, so guard is left out and a copy may win. "
        "Give them with --source, or `with_sources`"
    )
    return Method(tuple(stage for stage in method.stages if stage is not method.guard))
