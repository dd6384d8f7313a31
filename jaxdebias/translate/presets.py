"""The methods and beams that `translate` offers by name. docs/quality.md has what they achieve."""

from typing import NamedTuple

from jaxdebias.scoring.method import DEFAULT_METHOD


class Preset(NamedTuple):
    method: str
    beam_size: int
    fast: bool = False
    repair: bool = True


PRESETS = {
    "quick": Preset("length-norm:search=true", 4, repair=False),
    "default": Preset(DEFAULT_METHOD, 5),
    "best": Preset("guard length-norm:search=true cs:search=false add:match=25", 32, fast=True),
    "wide": Preset(
        "guard cs:alpha=0.5,beta=0.3 s-hsr:alpha=0.5,regressor=linear,of=score mbr:temperature=0.5",
        200,
        fast=True,
    ),
}
