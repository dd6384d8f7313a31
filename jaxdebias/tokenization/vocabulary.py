"""Text to token ids and back. Whatever a user types is text, even `</s>`."""

import re
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import msgspec
import regex
import sentencepiece
import tokenizers

from jaxdebias.hub import Folder, reading, unzipped
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import is_unspaced

_PLAIN_MARKS = {
    mark: plain for marks, plain in (("“”„«»", '"'), ("‘’‚´", "'"), ("–—‑", "-")) for mark in marks
}
_PART_OF_WORD = regex.compile(r"[\p{L}\p{M}\p{N}\ufffd]")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_SHOWN_BYTES = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _SHOWN_BYTES} | {
    chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_SHOWN_BYTES)))
}
"""A byte-level piece shows each byte as one printable character, such as `Ġ` for a space."""


class Vocabulary(ABC):
    """Encodes and decodes the text of one side of a model."""

    specials: Mapping[str, int]
    """The tokens that are not text, such as EOS, padding, `<unk>` and language tags."""

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        plain = [text if text.isascii() else text.translate(self._ascii_marks) for text in texts]
        return self._encode_all(plain)

    def encode_exactly(self, texts: Sequence[str]) -> list[list[int]]:
        """Encode as the model's own tokenizer does, even if a quote becomes an unknown token."""
        return self._encode_all(texts)

    @abstractmethod
    def _encode_all(self, texts: Sequence[str]) -> list[list[int]]: ...

    @cached_property
    def _ascii_marks(self) -> dict[int, str]:
        """ASCII for the typographic quotes and dashes that the vocabulary lacks, as NLLB's does."""
        unknown, rows = self.specials.get("<unk>"), self._encode_all(list(_PLAIN_MARKS))
        lacking = (mark for mark, row in zip(_PLAIN_MARKS, rows, strict=True) if unknown in row)
        return {ord(mark): _PLAIN_MARKS[mark] for mark in lacking}

    def decode_all(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """The texts, without special and unknown tokens."""
        return [self._joined(row).strip() for row in rows]

    def _joined(self, tokens: Sequence[int]) -> str:
        """Decode by joining the tokens' bytes, which is ten times as fast as the libraries are."""
        return b"".join(map(self.said, tokens)).decode(errors="replace")

    @cached_property
    def said(self) -> Callable[[int], bytes]:
        """A cached form of `written` that gives no bytes for a special or unknown token."""
        return _Said(self).__getitem__

    @abstractmethod
    def piece(self, token: int) -> str: ...

    def written(self, token: int) -> bytes:
        """The UTF-8 that a token adds to a text. It may begin or end inside a character."""
        if fallback := re.fullmatch(r"<0x([0-9A-F]{2})>", piece := self.piece(token)):
            return bytes.fromhex(fallback[1])
        return piece.replace("▁", " ").encode()

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached properties, so that a `Scored`, which holds this, can be pickled."""
        return {key: value for key, value in vars(self).items() if not hasattr(type(self), key)}

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.decode_all([tokens])[0]

    def decode_marking(self, tokens: Sequence[int], mark: str) -> str:
        """Decode with `mark` for each unknown token.

        Each is first replaced by the token of a character that the text lacks.
        """
        unknown, text = self.specials.get("<unk>"), self.decode(tokens)
        if unknown not in tokens:
            return text
        unused = (pair for pair in self._single_letters if pair[0] not in text)
        letter, token = next(unused, ("", 0))
        held = self.decode([token if each == unknown else each for each in tokens])
        return held.replace(letter, mark) if letter else f"{text}{mark}"

    def sizes(self, tokens: Sequence[int]) -> list[int]:
        """How many characters begin in each token, not counting the spaces before them."""
        return [len(self.said(t).lstrip().translate(None, _CONTINUATION_BYTES)) for t in tokens]

    def words(self, tokens: Sequence[int]) -> list[tuple[str, list[int]]]:
        """Each word or mark of the text, with the places of its tokens.

        In a script without spaces, each piece is a word.
        """
        groups: list[list[int]] = []
        unknown, after_mark, after_space = self.specials.get("<unk>"), False, False
        for place, token in enumerate(tokens):
            if token != unknown and token in self._special_ids:
                continue
            piece = self.written(token).decode(errors="replace")
            body = piece.lstrip(" ")
            is_mark = bool(body) and not _PART_OF_WORD.search(body)
            is_own_word = is_mark or (body[:1].isalpha() and is_unspaced(body[0]))
            # A token that is only a space has already begun the next word.
            if not groups or (not after_space and (after_mark or is_own_word or body != piece)):
                groups.append([])
            groups[-1].append(place)
            after_mark, after_space = is_mark, not body
        return [(self.decode([tokens[place] for place in group]), group) for group in groups]

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.encode, self.decode, self.specials.get("<unk>"))

    @cached_property
    def space(self) -> list[int]:
        """The token of a lone space, if there is one. At the start of a text it may be dropped."""
        return [token for token in self.encode("a ")[-1:] if self.written(token) == b" "]

    @cached_property
    def _special_ids(self) -> set[int]:
        return set(self.specials.values())

    @cached_property
    def _single_letters(self) -> list[tuple[str, int]]:
        """The printable ASCII characters that have a token of their own, marks first."""
        ends = ((c, self.encode(f"1{c}")[-1]) for c in string.printable[:94][::-1])
        return [(character, token) for character, token in ends if self.piece(token) == character]


class _Said(dict[int, bytes]):
    """The bytes of each token, which are looked up on first use."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(dict.fromkeys(vocabulary.specials.values(), b""))
        self._vocabulary = vocabulary

    def __missing__(self, token: int) -> bytes:
        is_known = self._vocabulary.piece(token) != "<unk>"
        return self.setdefault(token, self._vocabulary.written(token) if is_known else b"")


class TokenizersVocabulary(Vocabulary):
    """A vocabulary run by the `tokenizers` library."""

    def __init__(self, description: str) -> None:
        """`description` is the text of a `tokenizer.json`."""
        parts = msgspec.json.decode(description)
        added, model = [each for each in parts["added_tokens"] if each["special"]], parts["model"]
        self.specials: Mapping[str, int] = {token["content"]: token["id"] for token in added}
        self._special_names = {token: name for name, token in self.specials.items()}
        self._is_byte_level = b'"ByteLevel"' in msgspec.json.encode(parts.get("decoder"))
        self._is_plain = (parts.get("decoder") or {}).get("type") in ("ByteLevel", "Metaspace")
        if isinstance(model["vocab"], list):
            # A unigram model would still match a special token as an ordinary piece. A space in
            # its name prevents that, as no space survives pre-tokenization.
            model["vocab"] = [(p + " " * (p in self.specials), s) for p, s in model["vocab"]]
            for token in added:
                token["content"] += " "
        self._tokenizer = tokenizers.Tokenizer.from_buffer(msgspec.json.encode(parts))
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    @classmethod
    def read(cls, folder: Folder) -> "TokenizersVocabulary":
        with reading(path := folder.file("tokenizer.json")):
            return cls(path.read_text("utf-8-sig"))

    def _encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return [e.ids for e in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def locate_all(self, texts: Sequence[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
        """Each text's tokens, and the characters that each of those spans."""
        plain = [text.translate(self._ascii_marks) for text in texts]
        encoded = self._tokenizer.encode_batch(plain, add_special_tokens=False)
        return [(each.ids, each.offsets) for each in encoded]

    def _joined(self, tokens: Sequence[int]) -> str:
        if self._is_plain:
            return super()._joined(tokens)
        return self._tokenizer.decode(list(filterfalse(self._special_names.__contains__, tokens)))

    def piece(self, token: int) -> str:
        return self._special_names.get(token) or self._tokenizer.id_to_token(token) or "<unk>"

    def written(self, token: int) -> bytes:
        if self._is_byte_level and _BYTE_OF.keys() >= set(piece := self.piece(token)):
            return bytes(map(_BYTE_OF.__getitem__, piece))
        return super().written(token)


class SentencePieceVocabulary(Vocabulary):
    """SentencePiece cuts the text, and the family's own table numbers the pieces."""

    def __init__(
        self,
        processor: sentencepiece.SentencePieceProcessor,
        ids: Mapping[str, int],
        tags: Sequence[str] = (),
    ) -> None:
        names = ("<s>", "</s>", "<pad>", "<unk>", *tags)
        self.specials: Mapping[str, int] = {name: ids[name] for name in names if name in ids}
        self._processor, self._unknown = processor, ids["<unk>"]
        self._pieces = {token: piece for piece, token in ids.items()}
        self._ids = {piece: token for piece, token in ids.items() if piece not in self.specials}

    def _encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        rows = self._processor.encode(list(texts), out_type=str, num_threads=1)
        return [[self._ids.get(piece, self._unknown) for piece in row] for row in rows]

    def piece(self, token: int) -> str:
        return self._pieces.get(token, "<unk>")


class PlainSentencePiece(Vocabulary):
    """SentencePiece with its own numbers for the pieces."""

    def __init__(self, processor: sentencepiece.SentencePieceProcessor) -> None:
        self._processor = processor
        ids = {"<s>": processor.bos_id(), "</s>": processor.eos_id(), "<unk>": processor.unk_id()}
        self.specials: Mapping[str, int] = {name: n for name, n in ids.items() if n >= 0}

    def _encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return self._processor.encode(list(texts), num_threads=1)

    def piece(self, token: int) -> str:
        return self._processor.id_to_piece(int(token)) if token < len(self._processor) else "<unk>"


def read_sentencepiece(path: Path) -> sentencepiece.SentencePieceProcessor:
    with reading(path):
        return sentencepiece.SentencePieceProcessor(model_proto=unzipped(path))


def pieces_of(processor: sentencepiece.SentencePieceProcessor) -> list[str]:
    return processor.id_to_piece(list(range(processor.get_piece_size())))


def fairseq_vocabulary(folder: Folder, languages: Sequence[str]) -> Vocabulary:
    """The vocabulary of mBART or NLLB: four special tokens, the pieces, then the languages."""
    if folder.has("tokenizer.json"):
        return TokenizersVocabulary.read(folder)
    processor = read_sentencepiece(folder.file("sentencepiece.bpe.model"))
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *pieces_of(processor)[3:], *languages]
    return SentencePieceVocabulary(processor, {p: i for i, p in enumerate(pieces)}, languages)
