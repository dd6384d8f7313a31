"""The bytes on which phrases are matched, with tokenizers whose pieces are bytes."""

import pytest
import tokenizers
from tokenizers import decoders

from jaxdebias.tokenization import phrasing
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary


def byte_level(corpus):
    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator(corpus * 3, vocab_size=300, show_progress=False)
    return bpe


def byte_fallback():
    pieces = {piece: n for n, piece in enumerate([*(f"<0x{b:02X}>" for b in range(256)), *"▁apr"])}
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(pieces, [], byte_fallback=True))
    bpe.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    bpe.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    return bpe


@pytest.fixture(
    params=[lambda: byte_level(["a зал бал près prés"]), lambda: byte_level([""]), byte_fallback],
    ids=["whole words", "single bytes", "byte fallback"],
)
def vocabulary(request):
    return TokenizersVocabulary(request.param().to_str())


def spelled(vocabulary, text):
    rows = phrasing.spellings(vocabulary, 300)[vocabulary.encode(text)]
    return rows[rows > 0].tobytes()


@pytest.mark.parametrize(("word", "other"), [("зал", "бал"), ("près", "prés"), ("猫", "犬")])
def test_a_phrase_is_met_by_its_own_letters_only(vocabulary, word, other):
    spelling = phrasing.phrase_of(vocabulary, word, required=True).spelling
    assert spelling == word.encode()
    assert spelling in spelled(vocabulary, f"a {word}.")
    assert spelling not in spelled(vocabulary, f"a {other}.")


def test_case_is_ignored_in_any_script():
    vocabulary = TokenizersVocabulary(byte_level(["a Зал зал École"]).to_str())
    assert spelled(vocabulary, "a Зал École").decode() == "a зал école"


def test_sizes_count_characters_and_not_bytes(vocabulary):
    assert sum(vocabulary.sizes(vocabulary.encode("a зал près 猫"))) == 9
