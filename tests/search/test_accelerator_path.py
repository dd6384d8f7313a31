"""A CPU runs the very code that a GPU or a TPU is given, and finds the lists of its own path."""

import jax
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.checkpoints import load
from jaxdebias.models import path_attention
from jaxdebias.runtime import compilation
from jaxdebias.search import engine, planning, shortlists
from tests.support import marian
from tests.support.checkpoints import CORPUS
from tests.support.marks import slow

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")


def pretend(platform, monkeypatch, folder):
    """Each case has shapes of its own, so that it meets no trace that another has left."""

    def branch(*arguments, default, **branches):
        return branches.get(platform, default)(*arguments)

    capacity = planning.accelerator_capacity(jax.devices()[:1], 2**32)
    monkeypatch.setattr(jax.lax, "platform_dependent", branch)
    monkeypatch.setattr(
        load, "arithmetic_for", lambda *_: {"dtype": "float32", "accelerator": True}
    )
    monkeypatch.setattr(
        engine, "capacity_of", lambda *_: capacity._replace(workers=jax.devices()[:1])
    )
    monkeypatch.setattr(compilation, "programs_folder", lambda: folder)


@pytest.mark.parametrize(
    ("platform", "family", "options", "gathers"),
    [
        ("cuda", "t5", {"beam_size": 200}, True),
        ("cuda", "student", {"beam_size": 4}, False),
        ("cuda", "student", {"beam_size": 3, "fast": True}, False),
        pytest.param("cuda", "student", {"beam_size": 100, "fast": True}, False, marks=slow),
        pytest.param("cuda", "gemma2", {"beam_size": 70}, True, marks=slow),
        pytest.param(
            "tpu",
            "t5",
            {"beam_size": 5, "min_length": 3, "no_repeat_ngram_size": 2},
            False,
            marks=slow,
        ),
    ],
)
def test_the_lists_are_the_cpus(platform, family, options, gathers, saved, monkeypatch, tmp_path):
    if family == "student":
        # Only a CPU uses a lexical shortlist. Both make one from a greedy pass.
        marian.save(folder := tmp_path / "student", "intgemm8", shortlist=False)
        monkeypatch.setattr(shortlists, "SIZE", 64)
        monkeypatch.setattr(shortlists, "_COST", 0)
    else:
        folder = saved(family).folder

    def lists():
        translator = jd.Translator.from_pretrained(folder, source_lang="en", target_lang="fr")
        sources = [text[:12] for text in CORPUS[:3]]
        return translator.search(sources, method="guard cs", max_length=7, batch_size=2, **options)

    expected, calls, along_paths = lists(), [], path_attention.along_paths
    pretend(platform, monkeypatch, tmp_path)
    monkeypatch.setattr(
        path_attention, "along_paths", lambda *a, **k: calls.append(1) or along_paths(*a, **k)
    )
    for ours, theirs in zip(lists(), expected, strict=True):
        assert ours.approximate == theirs.approximate == ("fast" in options)
        found = {h.tokens: h for h in ours.hypotheses}
        assert found.keys() == {h.tokens for h in theirs.hypotheses}
        for h in theirs.hypotheses:
            assert found[h.tokens].log_prob == pytest.approx(h.log_prob, abs=1e-3)
            np.testing.assert_allclose(found[h.tokens].coverage, h.coverage, atol=1e-4)
    assert bool(calls) == gathers


def test_a_lexical_shortlist_is_left_out_where_it_would_save_nothing(monkeypatch, tmp_path):
    marian.save(folder := tmp_path / "student", "intgemm8")
    pretend("cuda", monkeypatch, tmp_path)
    (segment,) = jd.Translator.from_pretrained(folder).search("OK", beam_size=2, fast=True)
    assert not segment.approximate
