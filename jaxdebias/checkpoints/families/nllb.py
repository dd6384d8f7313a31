"""NLLB: M2M100's network with a tokenizer of its own."""

import re

from jaxdebias.checkpoints.families.multilingual import multilingual_tokenizer
from jaxdebias.hub import Folder
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.tokenization.vocabulary import fairseq_vocabulary


def tokenizer(folder: Folder) -> Tokenizer:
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
    return multilingual_tokenizer(
        folder, vocabulary, languages, source_tag="last" if legacy else "first"
    )
