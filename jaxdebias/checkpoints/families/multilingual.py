"""The framing that mBART, M2M100 and NLLB share: one token for each language."""

from collections.abc import Mapping

from jaxdebias.hub import Folder
from jaxdebias.text.languages import resolve_language
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer, eos_tokens
from jaxdebias.tokenization.vocabulary import Vocabulary


def multilingual_tokenizer(
    folder: Folder,
    vocabulary: Vocabulary,
    languages: Mapping[str, int],
    *,
    source_tag_last: bool = False,
    target_tag_starts: bool = False,
) -> Tokenizer:
    """By default the source begins with its tag, and the target's is forced after the start."""
    eos = vocabulary.specials["</s>"]
    # A model tuned for one target language names it in its generation settings.
    key = "decoder_start_token_id" if target_tag_starts else "forced_bos_token_id"
    code_of = {token: code for code, token in languages.items()}
    own_target = code_of.get(folder.generation(key, int, None))

    def framing(source: str | None, target: str | None) -> Framing:
        source = resolve_language(source, languages, "source")
        target = resolve_language(target or own_target, languages, "target")
        start = folder.generation("decoder_start_token_id", int, eos)
        return Framing(
            before=() if source_tag_last else (languages[source],),
            after=(eos, languages[source]) if source_tag_last else (eos,),
            start=languages[target] if target_tag_starts else start,
            forced=() if target_tag_starts else (languages[target],),
            source_lang=source,
            target_lang=target,
        )

    return Tokenizer(vocabulary, vocabulary, eos_tokens(folder, eos), framing)
