import dataclasses

import jax
import numpy as np
import pytest

import jaxdebias as jd

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
TEXTS = ["The house is small.", "Good morning."]


def test_scores_are_the_weighted_mean_of_the_members_probabilities(saved):
    import torch

    members = saved("flan-t5"), saved("mt5")
    translator = jd.Translator.from_pretrained(
        members[0].folder, ensemble=[members[1].folder], ensemble_weights=[3, 1]
    )
    nbest = translator.search(TEXTS, beam_size=3, max_length=8)
    for text, segment, forced in zip(TEXTS, nbest, translator.score_nbest(nbest), strict=True):
        source = members[0].tokenizer(text, return_tensors="pt")
        for h, again in zip(segment.hypotheses, forced.hypotheses, strict=True):
            with torch.no_grad():
                first, second = (
                    m.model(**source, labels=torch.tensor([h.tokens])).logits[0].softmax(-1)
                    for m in members
                )
            expected = (0.75 * first + 0.25 * second)[range(h.length), h.tokens].log().sum()
            np.testing.assert_allclose([h.log_prob, again.log_prob], expected, atol=1e-4)


def test_models_that_do_not_fit_are_named(saved):
    with pytest.raises(jd.JaxdebiasError, match="target vocabularies differ, first at token 0"):
        jd.Translator.from_pretrained(saved("t5").folder, ensemble=[saved("marian").folder])
    with pytest.raises(jd.JaxdebiasError, match="each of the 2 model"):
        jd.Translator.from_pretrained("a", ensemble=["b"], ensemble_weights=[1])


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Wrapped:
    inner: jd.SearchModel

    def encode(self, tokens, mask):
        return self.inner.encode(tokens, mask)

    def init_cache(self, memory, **sizes):
        return self.inner.init_cache(memory, **sizes)

    def step(self, *arguments):
        return self.inner.step(*arguments)


def test_a_loaded_model_can_be_wrapped_for_beam_search(saved):
    translator = jd.Translator.from_pretrained(
        saved("nllb").folder, source_lang="en", target_lang="fr"
    )
    options = {"beam_size": 3, "max_length": 8}
    wrapped = jd.beam_search(
        Wrapped(translator.model), **translator.search_inputs(TEXTS), **options
    )
    for ours, theirs in zip(wrapped, translator.search(TEXTS, **options), strict=True):
        assert [(h.text, pytest.approx(h.log_prob, abs=1e-4)) for h in theirs.hypotheses] == [
            (h.text, h.log_prob) for h in ours.hypotheses
        ]
