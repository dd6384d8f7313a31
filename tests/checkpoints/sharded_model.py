"""Run on four simulated devices, by test_language_models.py."""

import sys
import warnings

import jax
import numpy as np

import jaxdebias as jd

if __name__ == "__main__":
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    texts = ["The house is small.", "Good morning.", "Bus 47 leaves soon!"]
    whole, split = (
        jd.Translator.from_pretrained(sys.argv[1], source_lang="en", target_lang="fr", **keywords)
        for keywords in ({"devices": [0]}, {"shard": True})
    )
    weights = jax.tree.leaves(split.model)
    held = np.sum([[shard.data.nbytes for shard in w.addressable_shards] for w in weights], axis=0)
    assert len(held) == 4
    assert held.max() < 0.28 * sum(w.nbytes for w in weights)

    one, four = (t.search(texts, beam_size=3, max_length=10, method="cs") for t in (whole, split))
    for lists in (four, split.score_nbest(four)):
        for ours, theirs in zip(lists, one, strict=True):
            for h, expected in zip(ours.hypotheses, theirs.hypotheses, strict=True):
                assert h.tokens == expected.tokens
                np.testing.assert_allclose(h.log_prob, expected.log_prob, atol=1e-4)
