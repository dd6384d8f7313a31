"""The settings that differ from one model to another."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.models.interface import Facts

MOST_TOKENS_PER_WORD = 24
_Few = Annotated[int, Meta(ge=1, le=MOST_TOKENS_PER_WORD)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """What jaxdebias knows of one model in one pair of languages.

    Attributes:
        alignment_heads: The heads of attention to the source whose mean aligns words. Each is a
            layer, a head and a delay. With a delay of 1 it looks at a token's source one step
            late, when the decoder reads that token.
        coverage_weight: The `alpha` of coverage in the default preset. With 0, no preset uses it.
        length_factor: It multiplies the default length limit.
        tokens_per_word: Of the source's language and of the target's, rounded down. The guard
            counts a loop's words by them.
        placeholder_style: The model reads a protected span as `X1` or as a number.
        least_attention: For repair: the source's text must get this much of the alignment at an
            average step, or the output may be a hallucination.
        least_log_prob: For repair: an output with more than this for each token is none.
        enough_coverage: For repair: a source token is left out if it gets less than this share of
            what the best covered third of its sentence gets.
        least_omission: For repair: the fewest such tokens in a run that count as an omission. A
            token of under four bytes counts for less.
        preview: The fast mode may choose the tokens to score by a preview of the output layer.
    """

    alignment_heads: Annotated[tuple[tuple[int, int, int], ...], Meta(min_length=1)]
    coverage_weight: Annotated[float, Meta(ge=0, le=1)] = 0.0
    length_factor: Annotated[float, Meta(gt=0, le=64)] = 1.0
    tokens_per_word: tuple[_Few, _Few] = (1, 1)
    placeholder_style: Literal["letter", "number"] = "letter"
    least_attention: Annotated[float, Meta(ge=0, le=1)] = 0.0
    least_log_prob: Annotated[float, Meta(le=0)] = -0.4
    enough_coverage: Annotated[float, Meta(gt=0, le=1)] = 0.3
    least_omission: Annotated[float, Meta(gt=0)] = 2.75
    preview: bool = False

    def __str__(self) -> str:
        return shown(vars(self))


def shown(fields: Mapping[str, Any]) -> str:
    """As JSON, which `profile=` and `--profile` take back."""
    return msgspec.json.encode(fields, order="sorted").decode()


def checked_fields(given: Mapping[str, Any] | Profile, facts: Facts) -> dict[str, Any]:
    """The fields that a user sets, each in its own type."""
    fields = vars(given) if isinstance(given, Profile) else given
    if not isinstance(fields, Mapping):
        raise JaxdebiasError(f"profile is a dict of fields and their values, not {given!r:.60}")
    names = [field.name for field in dataclasses.fields(Profile)]
    for name in fields.keys() - names:
        raise unknown_name("field of the profile", name, names)
    try:
        profile = msgspec.convert({"alignment_heads": [(0, 0, 0)], **fields}, Profile)
    except msgspec.ValidationError as error:
        raise JaxdebiasError(f"profile: {error}") from None
    for layer, head, delay in profile.alignment_heads:
        check_count("profile: a layer", layer, -facts.layers, facts.layers - 1)
        check_count("profile: a head", head, 0, facts.heads - 1)
        check_count("profile: a delay", delay, 0, 1)
    return {name: getattr(profile, name) for name in fields}
