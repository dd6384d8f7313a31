"""The methods and beams that `translate` offers by name. docs/quality.md has what they achieve."""

from typing import NamedTuple

from jaxdebias.errors import unknown_name
from jaxdebias.scoring.method import DEFAULT_METHOD, Method, MethodLike, as_method
from jaxdebias.search.options import MAX_BEAM, SearchKeywords, SearchOptions


class Preset(NamedTuple):
    method: str
    beam_size: int
    fast: bool = False


PRESETS = {
    "quick": Preset("length-norm:search=true", 4),
    "default": Preset(DEFAULT_METHOD, 6),
    "best": Preset("guard length-norm:search=true cs:search=false add:match=25", 32, fast=True),
}
_FOR_SAMPLES = "mbr"


def choose_search(
    preset: str | None, method: MethodLike | None, keywords: SearchKeywords
) -> tuple[Method, SearchOptions]:
    """What is given overrides the preset. A method on its own has the usual beam."""
    if preset is not None and preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    chosen = PRESETS[preset or "default"]
    if keywords.get("samples") is not None:
        return as_method(_FOR_SAMPLES if method is None else method), SearchOptions(**keywords)
    if preset or method is None:
        wanted = keywords.get("n_best") or 0
        beam_size = wanted if wanted in range(chosen.beam_size, MAX_BEAM + 1) else chosen.beam_size
        keywords = {"beam_size": beam_size, "fast": chosen.fast, **keywords}
    return as_method(chosen.method if method is None else method), SearchOptions(**keywords)
