"""The framing that mBART, M2M100 and NLLB share: one token for each language."""

from collections.abc import Mapping
from typing import Literal

from jaxdebias.hub import Folder
from jaxdebias.text.languages import resolve_language
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer, eos_tokens
from jaxdebias.tokenization.vocabulary import Vocabulary


def multilingual_tokenizer(
    folder: Folder,
    vocabulary: Vocabulary,
    languages: Mapping[str, int],
    *,
    source_tag: Literal["first", "last"] = "first",
    target_tag: Literal["forced", "start"] = "forced",
) -> Tokenizer:
    eos = vocabulary.specials["</s>"]
    # A model tuned for one target language names it in its generation settings.
    key = "forced_bos_token_id" if target_tag == "forced" else "decoder_start_token_id"
    own_target = {token: code for code, token in languages.items()}.get(
        folder.generation(key, int, None)
    )

    def framing(source: str | None, target: str | None) -> Framing:
        source = resolve_language(source, languages, "source")
        target = resolve_language(target or own_target, languages, "target")
        start = folder.generation("decoder_start_token_id", int, eos)
        return Framing(
            before=(languages[source],) if source_tag == "first" else (),
            after=(eos,) if source_tag == "first" else (eos, languages[source]),
            start=start if target_tag == "forced" else languages[target],
            forced=(languages[target],) if target_tag == "forced" else (),
            source_lang=source,
            target_lang=target,
        )

    return Tokenizer(vocabulary, vocabulary, eos_tokens(folder, eos), framing)
