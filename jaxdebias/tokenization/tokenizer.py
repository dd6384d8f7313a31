"""A model's vocabularies, and the tokens that it expects around a sentence."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.hub import Folder
from jaxdebias.tokenization.lexical_shortlist import LexicalShortlist
from jaxdebias.tokenization.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Framing:
    """The tokens around a source text and at the start of its output, for one pair of languages."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...]
    start: int
    forced: tuple[int, ...] = ()
    """The first tokens of every output, such as its language."""
    source_lang: str | None = None
    """None for a model used without languages, whose input is never split into sentences."""
    target_lang: str | None = None
    translates: bool = True
    """False if the model may summarise or follow instructions: by default, nothing is masked."""
    tags: Mapping[str, int] = field(default_factory=dict)
    """Language tags that may begin a line and replace `before`. Without `before`, one must."""
    prompt: str | None = None
    """A language model's whole input, with `{text}` for the sentence."""
    shared: tuple[int, ...] = ()
    """The prompt's first tokens, which come before `before` and are computed only once."""
    frame: Callable[[str], tuple[tuple[int, ...], range]] | None = None
    """Tokenises a text in its prompt. Returns the tokens after `shared`, and the text's range."""

    def opening(self, line: int, text: str) -> tuple[str | None, str]:
        """The tag such as `>>fra<<` with which a line begins, if any, and the rest of it."""
        if self.tags and (tag := re.match(r">>\S+?<<", text)):
            if tag[0] not in self.tags:
                raise unknown_name(f"language tag on line {line + 1}:", tag[0], self.tags)
            return tag[0], text[tag.end() :].strip()
        if self.tags and text and not self.before:
            raise JaxdebiasError(
                f"line {line + 1} needs a target language: give target_lang or --to, or begin it "
                f"with a tag such as {next(iter(self.tags))}"
            )
        return None, text


@dataclass(frozen=True)
class Tokenizer:
    """A model's vocabularies. `framing` takes a source and a target language."""

    source: Vocabulary
    target: Vocabulary
    eos: tuple[int, ...]
    framing: Callable[[str | None, str | None], Framing]
    document_start: int | None = None
    """A language model's first token, for scoring a text without a prompt."""
    endings: Callable[[str], list[list[int]]] | None = None
    """Returns a text's tokens with each possible ending, for a model that has several."""
    shortlist: LexicalShortlist | None = None

    def ways_to_write(self, text: str) -> list[list[int]]:
        """The tokens with which a search might write this text and stop, the usual ones first."""
        return self.endings(text) if self.endings else [[*self.target.encode(text), self.eos[0]]]


def eos_tokens(folder: Folder, default: int | list[int]) -> tuple[int, ...]:
    eos = folder.generation("eos_token_id", int | list[int], default)
    return (eos,) if isinstance(eos, int) else tuple(eos)


def forced_tokens(folder: Folder) -> tuple[int, ...]:
    forced = folder.generation("forced_bos_token_id", int, None)
    return () if forced is None else (forced,)


def banned_tokens(folder: Folder) -> list[int]:
    """Single tokens that the model must never produce. The config's longer phrases are ignored."""
    phrases = folder.generation("bad_words_ids", list[list[int]], [])
    suppressed = folder.generation("suppress_tokens", list[int], [])
    return [phrase[0] for phrase in phrases if len(phrase) == 1] + suppressed
