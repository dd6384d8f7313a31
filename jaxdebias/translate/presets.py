"""The methods and beams that `translate` offers by name. docs/quality.md has what they achieve."""

from typing import NamedTuple

from jaxdebias.scoring.coverage import CoverageScore
from jaxdebias.scoring.method import DEFAULT_METHOD, WITHOUT_COVERAGE, Method, as_method

_USUAL_WEIGHT = 0.5
"""The coverage weight for which the methods are written, which is that of `t5-small`."""


class Preset(NamedTuple):
    method: str
    beam_size: int
    repair: bool = True
    without_coverage: str | None = None
    """The method for a model whose coverage weight is 0."""

    def method_for(self, coverage_weight: float) -> Method:
        if coverage_weight == 0:
            return as_method(self.without_coverage or self.method)
        scale, stages = coverage_weight / _USUAL_WEIGHT, list(as_method(self.method).stages)
        for place, stage in enumerate(stages):
            if isinstance(stage, CoverageScore):
                stages[place] = stage.replace(alpha=min(stage.alpha * scale, 1))
        return Method(tuple(stages))


PRESETS = {
    "quick": Preset("length-norm:search=true", 4, repair=False),
    "default": Preset(DEFAULT_METHOD, 5, without_coverage=WITHOUT_COVERAGE),
    "best": Preset(
        f"{WITHOUT_COVERAGE} cs:search=false add:match=25",
        32,
        without_coverage=f"{WITHOUT_COVERAGE} add:match=25",
    ),
    "wide": Preset(
        "guard cs:alpha=0.5,beta=0.3 s-hsr:alpha=0.5,regressor=linear,of=score mbr:temperature=0.5",
        200,
        without_coverage=f"{WITHOUT_COVERAGE} mbr:temperature=0.05",
    ),
}
