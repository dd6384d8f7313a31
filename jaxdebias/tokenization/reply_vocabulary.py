"""Read a language model's tokenizer, and tokenise the text that follows a prompt."""

from collections.abc import Sequence

import tokenizers
from tokenizers import decoders, pre_tokenizers, processors

from jaxdebias.hub import Folder, reading
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary, pieces_of, read_sentencepiece


class ReplyVocabulary(TokenizersVocabulary):
    """Encodes a text as the continuation of a prompt, with a leading space only if `spaced`."""

    def __init__(self, description: str, spaced: bool, *, one_line: bool) -> None:
        super().__init__(description)
        self._lead, self._one_line = "\n " if spaced else "\n", one_line
        (self._line_break,) = super()._encode_all(["\n"])

    def _encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        rows = super()._encode_all([self._lead + text if text else "" for text in texts])
        return [row[len(self._line_break) :] for row in rows]

    def decode_all(self, rows: Sequence[Sequence[int]]) -> list[str]:
        texts = map(self._joined, rows)
        return [(text.partition("\n")[0] if self._one_line else text).strip() for text in texts]

    def line_ends(self) -> list[int]:
        """Every token that holds a line break, beginning with the bare line break."""
        pieces = self._tokenizer.get_vocab().items()
        likely = sorted(t for piece, t in pieces if any(m in piece for m in ("\n", "Ċ", "<0x0A>")))
        return [self._line_break[-1], *(t for t in likely if "\n" in self._tokenizer.decode([t]))]


def read_tokenizer(folder: Folder) -> tokenizers.Tokenizer:
    """The checkpoint's own tokenizer, which unlike a `Vocabulary` reads `</s>` as a token."""
    if not folder.has("tokenizer.json") and folder.has("tokenizer.model"):
        return _from_sentencepiece(folder)
    with reading(path := folder.file("tokenizer.json")):
        tokenizer = tokenizers.Tokenizer.from_str(path.read_text("utf-8-sig"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _from_sentencepiece(folder: Folder) -> tokenizers.Tokenizer:
    """Convert a `tokenizer.model`, as Llama 2 has. Its scores give the order of the merges."""
    processor = read_sentencepiece(folder.file("tokenizer.model"))
    ids = {piece: token for token, piece in enumerate(pieces_of(processor))}
    by_rank = sorted(ids, key=lambda piece: -processor.get_score(ids[piece]))
    halves = ((piece[:cut], piece[cut:]) for piece in by_rank for cut in range(1, len(piece)))
    merges = [(left, right) for left, right in halves if left in ids and right in ids]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_fallback=True))
    scheme = "first" if processor.encode("a", out_type=str)[0].startswith("▁") else "never"
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    added = folder.setting(
        "added_tokens_decoder", dict[int, dict], {}, file="tokenizer_config.json"
    )
    own = [p for p, t in ids.items() if processor.is_control(t) or processor.is_unknown(t)]
    tokenizer.add_special_tokens([*own, *(added[token]["content"] for token in sorted(added))])
    bos = processor.id_to_piece(processor.bos_id())
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{bos} $A", special_tokens=[(bos, ids[bos])]
    )
    return tokenizer
