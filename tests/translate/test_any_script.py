"""A right translation comes out of `translate` as it is, in every language of NTREX.

The search is scripted to find the human translation, within the length limit that it is given. The
tokenizer is SmolLM2's, which spells most scripts byte by byte.
"""

import os
import warnings
from collections import Counter

import jax
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.files.reading import read_text
from jaxdebias.hub import locate
from jaxdebias.search.engine import Engine
from jaxdebias.search.requests import Found
from jaxdebias.search.terms.guard import LoopPenalty
from jaxdebias.text.words import ngrams
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary
from jaxdebias.translate.profile import profiler

LANGUAGES = ["ar", "bn", "de", "fr", "he", "hi", "ja", "ko", "ne", "pt", "ru", "th", "tr", "zh"]
EVERY_LINE = bool(os.environ.get("JAXDEBIAS_SLOW"))
EOS = 0


@pytest.fixture(scope="module")
def checkpoint(tiny):
    vocabulary = TokenizersVocabulary.read(locate("HuggingFaceTB/SmolLM2-135M-Instruct", None))

    def framing(source, target):
        return Framing(before=(), after=(EOS,), start=EOS, source_lang=source, target_lang=target)

    tokenizer = Tokenizer(vocabulary, vocabulary, (EOS,), framing)
    return tiny._checkpoint._replace(tokenizer=tokenizer, fingerprint="")


def found(request, tokens):
    """One hypothesis, of a model that is sure of it and that attends evenly to its source."""
    tokens, size = [*tokens, EOS][: request.max_length], len(request.text)
    attention = np.full((1, len(tokens), size), 1 / size, np.float32)
    return Found(
        request=request,
        tokens=np.array([tokens]),
        lengths=np.array([len(tokens)]),
        log_probs=np.array([-0.1 * len(tokens)], np.float32),
        coverage=attention.sum(axis=1),
        received=attention.sum(axis=1),
        features={},
        memory_gains=None,
        alignment=attention,
        greedy=tokens,
        step_rewards=np.zeros(len(tokens)),
        shortlist=(),
        saw_nan=False,
        overflowed=False,
    )


def lines_of(data, language):
    lines = [line.strip() for line in read_text(data / "ntrex" / f"dev.{language}")]
    if EVERY_LINE:
        return lines + [line.strip() for line in read_text(data / "ntrex" / f"test.{language}")]
    return lines[::10]


@pytest.mark.parametrize(
    ("source", "target"), [pair for other in LANGUAGES for pair in [("en", other), (other, "en")]]
)
def test_the_human_translation_comes_out_whole(data, checkpoint, monkeypatch, source, target):
    sources, references = lines_of(data, source), lines_of(data, target)
    script = checkpoint.tokenizer.target.encode_all(references)

    def search(engine, requests):
        yield [(index, found(each, script[each.number])) for index, each in enumerate(requests)]

    monkeypatch.setattr(Engine, "search", search)
    monkeypatch.setattr(profiler, "probe", lambda *arguments: {})
    translator = jd.Translator(checkpoint, jax.devices()[:1], source, target)
    with warnings.catch_warnings(action="ignore", category=jd.JaxdebiasWarning):
        results = translator.translate(sources, split=False)  # The script has whole lines.
    changed = [
        (line, reference, result.text)
        for line, reference, result in zip(sources, references, results, strict=True)
        if result.text != reference or result.cut_off
    ]
    assert len(changed) <= max(0.01 * len(sources), 1), changed

    # The search's own guard would charge for a phrase's third time.
    phrase = LoopPenalty(tokens_per_word=translator.profile.tokens_per_word).phrase
    repeated = [max(Counter(ngrams(row, phrase)).values(), default=0) > 2 for row in script]
    assert sum(repeated) <= 0.01 * len(script)


def test_a_vowel_sign_in_a_token_of_its_own_stays_in_its_word(checkpoint):
    vocabulary = checkpoint.tokenizer.target
    words = vocabulary.words(vocabulary.encode("किताब पढ़ो."))
    assert [word for word, _ in words] == ["किताब", "पढ़ो", "."]
