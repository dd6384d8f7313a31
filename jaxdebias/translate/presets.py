"""The methods and beams that `translate` offers by name. docs/quality.md has what they achieve."""

from typing import NamedTuple

from jaxdebias.errors import unknown_name
from jaxdebias.scoring.method import DEFAULT_METHOD, Method, MethodLike, as_method
from jaxdebias.search.options import MAX_BEAM, SearchKeywords, SearchOptions


class Preset(NamedTuple):
    method: str
    beam_size: int


PRESETS = {
    "quick": Preset("length-norm:search=true", 4),
    "default": Preset(DEFAULT_METHOD, 32),
    "best": Preset(DEFAULT_METHOD, 32),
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
    if "beam_size" not in keywords and (preset or method is None):
        wanted = keywords.get("n_best")
        is_wider = wanted is not None and wanted in range(chosen.beam_size, MAX_BEAM + 1)
        keywords = {**keywords, "beam_size": wanted if wanted and is_wider else chosen.beam_size}
    return as_method(chosen.method if method is None else method), SearchOptions(**keywords)
