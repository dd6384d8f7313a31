import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.features.match import DEFAULT_ENCODER

SOURCES = ["The house is small.", "Good morning, everyone!"]
HYPOTHESES = ["La maison est petite.", "Bonjour."]


@pytest.fixture(scope="module", params=["bert", "xlm-roberta"])
def encoder(request, saved, tmp_path_factory):
    import transformers as hf

    from tests.support.checkpoints import _roughen

    folder, tokenizer = tmp_path_factory.mktemp("encoder"), saved("bart").tokenizer
    sizes = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 40, "pad_token_id": 1}
    sizes |= {"num_hidden_layers": 4, "num_attention_heads": 2, "max_position_embeddings": 40}
    model = hf.AutoModelForMaskedLM.from_config(hf.AutoConfig.for_model(request.param, **sizes))
    _roughen(model)
    model.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder, model, tokenizer


def recall(model, tokenizer, layer, source, hypothesis):
    import torch

    with torch.no_grad():
        outputs = (
            model(tokenizer(text, return_tensors="pt")["input_ids"], output_hidden_states=True)
            for text in (source, hypothesis)
        )
        left, right = (
            torch.nn.functional.normalize(o.hidden_states[layer][0, 1:-1]) for o in outputs
        )
    return (left @ right.T).max(dim=1).values.mean().item()


def test_recall_and_the_utility_equal_transformers(encoder):
    folder, model, tokenizer = encoder
    match = jd.Match.from_pretrained(folder)
    forward, back = (
        np.array([recall(model, tokenizer, 3, *pair) for pair in zip(*sides, strict=True)])
        for sides in ((SOURCES, HYPOTHESES), (HYPOTHESES, SOURCES))
    )
    np.testing.assert_allclose(match(SOURCES, HYPOTHESES), forward, atol=1e-5)
    gains = match.utility([*HYPOTHESES, ""], [*SOURCES, ""])
    np.testing.assert_allclose(gains.diagonal(), [*2 / (1 / forward + 1 / back), 0], atol=1e-5)
    longer_than_its_positions = " ".join(SOURCES * 4)
    assert match([longer_than_its_positions] * 2, [longer_than_its_positions, ""]) == pytest.approx(
        [1, 0]
    )


def test_the_real_encoder_equals_transformers_and_int8_is_close():
    import transformers as hf

    real = (
        hf.AutoModel.from_pretrained(DEFAULT_ENCODER),
        hf.AutoTokenizer.from_pretrained(DEFAULT_ENCODER),
    )
    expected = [recall(*real, 9, *pair) for pair in zip(SOURCES, HYPOTHESES, strict=True)]
    for dtype, tolerance in (("float32", 1e-5), ("int8", 0.01)):
        found = jd.Match.from_pretrained(dtype=dtype)(SOURCES, HYPOTHESES)
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_the_command_adds_the_feature_and_keeps_the_log_probabilities(encoder, tmp_path):
    lists, scored = str(tmp_path / "lists"), str(tmp_path / "scored")
    jd.NBest.from_lists([HYPOTHESES], [[-1.0, -2.0]], [[6, 3]], sources=SOURCES[:1]).save(lists)
    with pytest.raises(SystemExit, match="0"):
        main(["score", "--nbest", lists, "--match-model", str(encoder[0]), "-o", scored])
    expected = (recall(*encoder[1:], 3, SOURCES[0], text) for text in HYPOTHESES)
    assert [(h.log_prob, h.features) for h in jd.NBest.load(scored)[0].hypotheses] == [
        (log_prob, {"match": pytest.approx(value, abs=1e-5)})
        for log_prob, value in zip((-1, -2), expected, strict=True)
    ]
