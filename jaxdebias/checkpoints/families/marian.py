"""Marian as `transformers` saves it, the family of OPUS-MT."""

import re
from collections.abc import Callable, Iterable

import numpy as np
from jaxtyping import Float

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.families import bart
from jaxdebias.hub import Folder
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.positions import sinusoids
from jaxdebias.text.languages import language_of, resolve_language
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer, banned_tokens, eos_tokens
from jaxdebias.tokenization.vocabulary import (
    SentencePieceVocabulary,
    Vocabulary,
    read_sentencepiece,
)

_TAG = re.compile(r">>.+<<")


def blueprint(folder: Folder) -> Blueprint:
    config = bart.read_config(folder)
    # Marian never had a pad token. The conversion added one, and it can hold real probability.
    banned = [folder.setting("pad_token_id", int), *banned_tokens(folder)]
    return Blueprint(config, bart.RENAMES, lambda tensors, stack: position_table(config), banned)


def position_table(config: TransformerConfig) -> Float[np.ndarray, "position width"]:
    return sinusoids(range(config.max_positions), config.width, denominator=config.width / 2)


def tokenizer(folder: Folder) -> Tokenizer:
    def vocabulary(model: str, table: str) -> SentencePieceVocabulary:
        ids = folder.json(table)
        return SentencePieceVocabulary(read_sentencepiece(folder.file(model)), ids, tags_among(ids))

    separate = folder.tokenizer_setting("separate_vocabs", bool, False)
    source = vocabulary("source.spm", "vocab.json")
    target = vocabulary("target.spm", "target_vocab.json" if separate else "vocab.json")
    own = (folder.tokenizer_setting(f"{side}_lang", str, None) for side in ("source", "target"))
    framing = framing_of(source, folder.generation("decoder_start_token_id", int), *own)
    return Tokenizer(source, target, eos_tokens(folder, 0), framing)


def tags_among(pieces: Iterable[str]) -> list[str]:
    """The language tags, such as `>>fra<<`, that tell a multilingual model its target."""
    return list(filter(_TAG.fullmatch, pieces))


def framing_of(
    source_side: Vocabulary, start: int, own_source: str | None, own_target: str | None
) -> Callable[[str | None, str | None], Framing]:
    """Marian's `framing` function. If a model's own languages are unknown, it accepts any."""
    tags = {tag: source_side.specials[tag] for tag in tags_among(source_side.specials)}

    def checked(code: str | None, own: str | None, side: str) -> str | None:
        if own is None or len(language_of(own)) != 2:  # Perhaps a group, such as `roa` or `mul`.
            return code or own
        return resolve_language(code or own, [own], side)

    def framing(source: str | None, target: str | None) -> Framing:
        if target is None and len(tags) == 1:
            target = next(iter(tags))[2:-2]
        if tags and target:
            target = resolve_language(target.strip("<>"), [tag[2:-2] for tag in tags], "target")
        return Framing(
            before=(tags[f">>{target}<<"],) if tags and target else (),
            after=(source_side.specials["</s>"],),
            start=start,
            source_lang=checked(source, own_source, "source"),
            target_lang=target if tags else checked(target, own_target, "target"),
            tags=tags,
        )

    return framing
