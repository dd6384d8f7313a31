"""Marian, the family of OPUS-MT."""

import re

import numpy as np
from jaxtyping import Float

from jaxdebias.hub import Folder
from jaxdebias.models.checkpoints import bart
from jaxdebias.models.checkpoints.weights import Blueprint
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.positions import sinusoids
from jaxdebias.text.languages import language_of, resolve_language
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer, banned_tokens, eos_tokens
from jaxdebias.tokenization.vocabulary import SentencePieceVocabulary, read_sentencepiece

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
        tags = list(filter(_TAG.fullmatch, ids))
        return SentencePieceVocabulary(read_sentencepiece(folder.file(model)), ids, tags)

    separate = folder.tokenizer_setting("separate_vocabs", bool, False)
    source_side = vocabulary("source.spm", "vocab.json")
    target_side = vocabulary("target.spm", "target_vocab.json" if separate else "vocab.json")
    tags = {tag: token for tag, token in source_side.specials.items() if _TAG.fullmatch(tag)}

    def checked(code: str | None, side: str) -> str | None:
        own = folder.tokenizer_setting(f"{side}_lang", str, None)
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
            start=folder.generation("decoder_start_token_id", int),
            source_lang=checked(source, "source"),
            target_lang=target if tags else checked(target, "target"),
            tags=tags,
        )

    return Tokenizer(source_side, target_side, eos_tokens(folder, 0), framing)
