"""The method that ranks saved lists when none is named."""

from collections.abc import Iterable

from jaxdebias.errors import warn
from jaxdebias.lists.records import Segment
from jaxdebias.scoring.guard import holds_no_translation
from jaxdebias.scoring.method import DEFAULT_METHOD, FOR_OTHER_LISTS, Method, as_method


def default_method(segments: Iterable[Segment]) -> Method:
    """The best method for these lists, given how they were found and what they hold."""
    have_sources, suits_coverage, are_samples, hopeless = True, True, True, []
    for s in (segment for segment in segments if segment.can_be_ranked):
        have_sources &= s.source is not None
        are_samples &= s.sampled
        # Lists do not name their model. Coverage suits it if a preset has ranked them by that.
        suits_coverage &= (s.search or "").startswith("guard") and " cs:" in (s.method or "")
        suits_coverage &= all(h.coverage is not None for h in s.hypotheses)
        if s.source and holds_no_translation((h.text for h in s.hypotheses), s.source, s.greedy):
            hopeless.append(s.id + 1)
    if hopeless:
        warn(
            f"{len(hopeless):,} list(s) hold only copies and empty or very short output, which no "
            "ranking can mend. Decode these lines with a narrower beam: "
            + ", ".join(map(str, hopeless))
        )
    spec = DEFAULT_METHOD if suits_coverage else FOR_OTHER_LISTS
    method = as_method("mbr" if are_samples else spec)
    if not have_sources and method.guard:
        warn(
            "the lists lack their sources, so guard is left out and a copy may win. "
            "Give them with --source, or `with_sources`"
        )
        return Method(tuple(stage for stage in method.stages if "source" not in stage.needs))
    return method
