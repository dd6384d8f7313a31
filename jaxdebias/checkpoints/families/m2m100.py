"""M2M100, and NLLB, which is the same network with another tokenizer."""

import re

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.families import bart
from jaxdebias.checkpoints.families.multilingual import multilingual_tokenizer
from jaxdebias.errors import unknown_name
from jaxdebias.hub import Folder
from jaxdebias.models.positions import sinusoids
from jaxdebias.tokenization.tokenizer import Tokenizer, banned_tokens
from jaxdebias.tokenization.vocabulary import (
    SentencePieceVocabulary,
    fairseq_vocabulary,
    read_sentencepiece,
)

# The ids of M2M100's language tokens follow the vocabulary, in this order.
_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
        ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
        ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr
        uk ur uz vi wo xh yi yo zh zu
    """,
    "wmt21": "en ha is ja cs ru zh de",
}


def blueprint(folder: Folder) -> Blueprint:
    config = bart.read_config(folder, scaled=True, activation="relu", pre_norm=True)
    first = folder.setting("pad_token_id", int, 1) + 1
    table = sinusoids(
        range(first, first + config.max_positions), config.width, denominator=config.width / 2 - 1
    )
    return Blueprint(config, bart.RENAMES, lambda tensors, stack: table, banned_tokens(folder))


def tokenizer(folder: Folder) -> Tokenizer:
    if folder.tokenizer_setting("tokenizer_class", str, "").startswith("Nllb"):
        return _nllb_tokenizer(folder)
    kind = folder.tokenizer_setting("language_codes", str, "m2m100")
    if kind not in _LANGUAGES:
        raise unknown_name(f"language_codes in {folder.name}:", kind, _LANGUAGES)
    ids = folder.json("vocab.json")
    languages = {code: len(ids) + i for i, code in enumerate(_LANGUAGES[kind].split())}
    tags = {f"__{code}__": token for code, token in languages.items()}
    processor = read_sentencepiece(folder.file("sentencepiece.bpe.model"))
    vocabulary = SentencePieceVocabulary(processor, ids | tags, list(tags))
    return multilingual_tokenizer(folder, vocabulary, languages)


def _nllb_tokenizer(folder: Folder) -> Tokenizer:
    listed = [
        *folder.tokenizer_setting("extra_special_tokens", list | dict, []),
        *folder.tokenizer_setting("additional_special_tokens", list, []),
        *folder.setting("additional_special_tokens", list, [], file="special_tokens_map.json"),
    ]
    codes = list(dict.fromkeys(code for code in listed if isinstance(code, str)))
    vocabulary = fairseq_vocabulary(folder, codes)
    languages = {
        code: token
        for code, token in vocabulary.specials.items()
        if re.fullmatch(r"[a-z]{3}_[A-Z][a-z]{3}", code)
    }
    legacy = folder.tokenizer_setting("legacy_behaviour", bool, False)
    return multilingual_tokenizer(folder, vocabulary, languages, source_tag_last=legacy)
