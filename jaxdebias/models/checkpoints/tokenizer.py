"""A model's vocabularies, and the tokens that it expects around a sentence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jaxdebias.models.checkpoints.files import Folder
from jaxdebias.models.checkpoints.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Framing:
    """What surrounds the text, for one pair of languages."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...]
    start: int
    forced: tuple[int, ...] = ()
    """The first tokens of every output, such as its language."""
    source_lang: str | None = None
    """None for a model used without languages, whose input is never split into sentences."""
    target_lang: str | None = None
    tags: Mapping[str, int] = field(default_factory=dict)
    """Tags with which a line may begin, in place of `before`. Without `before`, it must."""


@dataclass(frozen=True)
class Tokenizer:
    source: Vocabulary
    target: Vocabulary
    eos: tuple[int, ...]
    framing: Callable[[str | None, str | None], Framing]


def eos_tokens(folder: Folder, default: int) -> tuple[int, ...]:
    eos = folder.generation("eos_token_id", int | list[int], default)
    return (eos,) if isinstance(eos, int) else tuple(eos)


def forced_tokens(folder: Folder) -> tuple[int, ...]:
    forced = folder.generation("forced_bos_token_id", int, None)
    return () if forced is None else (forced,)
