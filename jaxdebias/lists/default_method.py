"""The method that ranks saved lists when none is named, and a check of one that is."""

from collections.abc import Iterable

from jaxdebias.errors import warn
from jaxdebias.lists.records import Segment
from jaxdebias.scoring.guard import holds_no_translation
from jaxdebias.scoring.method import (
    DEFAULT_METHOD,
    FOR_OTHER_LISTS,
    WITHOUT_COVERAGE,
    Method,
    MethodLike,
    as_method,
)
from jaxdebias.scoring.stage import Role


def default_method(segments: Iterable[Segment]) -> Method:
    """The best method for these lists, given how they were found and what they hold."""
    have_sources = are_guarded = suits_coverage = are_samples = True
    hopeless = []
    for s in (segment for segment in segments if segment.can_be_ranked):
        have_sources &= s.source is not None
        are_samples &= s.sampled
        are_guarded &= (s.search or "").startswith("guard")
        # Lists do not name their model. Coverage suits it if a preset has ranked them by that.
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
    for_guarded = DEFAULT_METHOD if suits_coverage else WITHOUT_COVERAGE
    spec = for_guarded if are_guarded else FOR_OTHER_LISTS
    method = as_method("mbr" if are_samples else spec)
    if not have_sources and method.guard:
        warn(
            "the lists lack their sources, so guard is left out and a copy may win. "
            "Give them with --source, or `with_sources`"
        )
        return Method(tuple(stage for stage in method.stages if "source" not in stage.needs))
    return method


def as_reranker(method: MethodLike, segments: Iterable[Segment]) -> Method:
    """The method, with a warning if it has a score for a search that did not find these lists."""
    chosen = as_method(method)
    if chosen is not method and len(scores := chosen.having(Role.SCORE)) > 1:
        search = next((s.search for s in segments if s.can_be_ranked), None) or ""
        steered = [stage.partition(":")[0] for stage in search.split()]
        # `as_method` has warned of those that never steer.
        chosen.warn_of_idle_scores([*steered, *(s.name for s in scores if not s.steers)])
    return chosen
