"""A sentence's list is the same to the last bit, whatever shares its batch."""

import random

import jax
import pytest

import jaxdebias as jd
from jaxdebias.kernels import selection
from jaxdebias.search import engine, planning, shortlists
from tests.support.checkpoints import CORPUS

pytestmark = [
    pytest.mark.skipif(not selection.in_use(), reason="XLA's own products round by the batch"),
    pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning"),
]


@pytest.mark.parametrize(
    ("family", "dtype", "options"),
    [
        ("t5", "int8", {"method": "guard cs", "beam_size": 3}),
        ("marian", "bfloat16", {"fast": True, "beam_size": 3}),
        ("llama", "float32", {"samples": 3, "temperature": 0.7}),
    ],
)
def test_alone_in_any_batch_and_on_any_workers(saved, monkeypatch, family, dtype, options):
    monkeypatch.setattr(shortlists, "SIZE", 64)
    monkeypatch.setattr(shortlists, "_COST", 0)
    translator = jd.Translator.from_pretrained(
        saved(family).folder,
        source_lang="en",
        target_lang="fr",
        dtype=dtype,
        devices=jax.devices("cpu")[:1],
    )
    rng, words = random.Random(0), " ".join(CORPUS[:3]).split()
    texts = [" ".join(rng.choices(words, k=count)) for count in (2, 3, 1, 4, 3, 2, 4)]

    def lists(texts, workers, **batching):
        capacity = planning.Capacity(jax.devices("cpu")[:1] * workers, 128, 2**30)
        monkeypatch.setattr(engine, "capacity_of", lambda *_: capacity)
        return list(translator.search(texts, max_length=10, **options, **batching))

    together = lists(texts, workers=1)
    assert lists(texts, workers=3, batch_size=1) == together
    assert lists(texts[:1], workers=1) == together[:1]
