"""LoRA adapters against PEFT, on folders that it saves, and tensors that no model uses."""

import json
import shutil
import warnings

import jax
import numpy as np
import peft
import pytest
import safetensors.torch
import torch

import jaxdebias as jd
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.hub import Folder, locate
from jaxdebias.models.transformer import Transformer
from jaxdebias.training.origins import Pretrained
from jaxdebias.training.settings import fine_tuning_settings
from tests.support import checkpoints, language_models

ENCODER_DECODERS = ["t5", "flan-t5", "mt5", "marian", "bart", "mbart-25", "m2m100", "nllb"]
TEXT = "The house is small."


def adapt(original, folder, **settings):
    """Save an adapter with random weights, and return PEFT's model, in which it is not merged."""
    torch.manual_seed(1)
    settings = {"r": 2, "lora_alpha": 3, "target_modules": "all-linear"} | settings
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        base = type(original.model).from_pretrained(original.folder, attn_implementation="eager")
        model = peft.get_peft_model(base, peft.LoraConfig(**settings))
        for tensor in model.parameters():
            if tensor.requires_grad:
                tensor.data += 0.15 * torch.randn_like(tensor)
        model.eval().save_pretrained(folder)
    return model


def weights(folder):
    return jax.tree.leaves(load_checkpoint(folder).model)


def assert_same_weights(ours, theirs):
    for left, right in zip(weights(ours), weights(theirs), strict=True):
        np.testing.assert_allclose(left, right, atol=1e-5)


def merged_by_peft(model, original, folder):
    shutil.copytree(original.folder, folder)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
        model.merge_and_unload().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", [*ENCODER_DECODERS, *language_models.FAMILIES])
def test_every_family_gets_the_weights_that_peft_merges(family, saved, tmp_path):
    model = adapt(saved(family), tmp_path / "adapter")
    merged = merged_by_peft(model, saved(family), tmp_path / "merged")
    assert_same_weights(tmp_path / "adapter", merged)
    with pytest.raises(AssertionError):
        assert_same_weights(tmp_path / "adapter", saved(family).folder)


@pytest.mark.parametrize(
    "settings",
    [
        {
            "use_rslora": True,
            "rank_pattern": {"q_proj": 3},
            "alpha_pattern": {r"1\.mlp.up_proj": 9},
        },
        {"use_dora": True},
        {"bias": "all", "modules_to_save": ["input_layernorm"], "target_modules": ["v_proj"]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_pefts_options(settings, saved, tmp_path):
    model = adapt(saved("llama"), tmp_path / "adapter", **settings)
    merged = merged_by_peft(model, saved("llama"), tmp_path / "merged")
    assert_same_weights(tmp_path / "adapter", merged)


def test_an_encoder_decoder_gives_pefts_logits_with_a_tied_output_layer_adapted(saved, tmp_path):
    reference = adapt(saved("bart"), tmp_path, target_modules=["q_proj", "fc1", "lm_head"])
    source, target = np.random.default_rng(0).integers(4, 60, (2, 1, 9))
    with torch.no_grad():
        expected = reference(input_ids=torch.tensor(source), decoder_input_ids=torch.tensor(target))
    network = load_checkpoint(tmp_path).model.network
    logits, _ = jax.jit(Transformer.__call__)(network, source, source > 0, target)
    np.testing.assert_allclose(logits, expected.logits, atol=1e-4)


def test_a_language_model_gives_pefts_scores_with_a_tied_embedding_adapted(saved, tmp_path):
    reference = adapt(saved("qwen3"), tmp_path, target_modules=["v_proj", "embed_tokens"])
    translator = jd.Translator.from_pretrained(tmp_path, source_lang="en", target_lang="fr")
    (prompt,), (scored,) = translator.search_inputs(TEXT)["sources"], translator.score(TEXT, "La")
    with torch.no_grad():
        logits = reference(input_ids=torch.tensor([[*prompt, *scored.tokens]])).logits[0]
    steps = logits[len(prompt) - 1 : -1].log_softmax(-1)
    expected = steps[range(len(steps)), list(scored.tokens)]
    np.testing.assert_allclose(scored.token_log_probs, expected, atol=1e-4)


@pytest.fixture
def adapter(saved, tmp_path):
    adapt(saved("marian"), tmp_path / "adapter")
    return tmp_path / "adapter"


def change(adapter, **changes):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_an_adapter_is_added_once_whatever_lies_beside_it(saved, tmp_path):
    """ALMA-R's folders hold the merged weights too. Older adapters are pickles."""
    model = adapt(saved("marian"), tmp_path / "adapter")
    merged = merged_by_peft(model, saved("marian"), tmp_path / "merged")
    both = shutil.copytree(merged, tmp_path / "both")
    shutil.copy(tmp_path / "adapter" / "adapter_config.json", both)
    tensors = safetensors.torch.load_file(tmp_path / "adapter" / "adapter_model.safetensors")
    torch.save(tensors, both / "adapter_model.bin")
    assert_same_weights(both, merged)


def test_lora_tensors_among_a_models_own_are_merged(saved, tmp_path):
    model, whole = adapt(saved("marian"), tmp_path / "adapter"), tmp_path / "whole"
    shutil.copytree(saved("marian").folder, whole)
    (whole / "model.safetensors").unlink()
    torch.save(model.state_dict(), whole / "pytorch_model.bin")
    with pytest.raises(jd.JaxdebiasError, match="holds LoRA tensors, but no adapter_config"):
        load_checkpoint(whole)
    shutil.copy(tmp_path / "adapter" / "adapter_config.json", whole)
    assert_same_weights(whole, tmp_path / "adapter")


def test_an_adapter_has_its_own_identity_and_guards_its_bases_files(adapter, saved):
    loaded, base = load_checkpoint(adapter), saved("marian").folder
    before = loaded.identity()
    change(adapter, lora_alpha=5)
    assert len({before, locate(adapter, None).identity(), Folder(base).identity()}) == 3
    wanted = {base / "model.safetensors", adapter / "adapter_model.safetensors"}
    assert wanted <= {path for _, path in loaded.files}


def test_fine_tuning_an_adapter_writes_a_whole_model(adapter, tmp_path):
    settings = fine_tuning_settings(None, {"max_length": 32}, False)
    origin = Pretrained(adapter, checkpoints.FAMILIES["marian"][:2]).origin(settings)
    for name, content in origin.files(origin.weights).items():
        (tmp_path / name).write_bytes(content)
    assert not (tmp_path / "adapter_config.json").exists()
    assert_same_weights(tmp_path, adapter)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "IA3"}, "of the type IA3"),
        ({"init_lora_weights": "pissa"}, "sets init_lora_weights=pissa"),
        ({"layer_replication": [[0, 2]]}, "sets layer_replication"),
        ({"base_model_name_or_path": "/no/such/folder"}, "its base model is missing"),
        ({"base_model_name_or_path": None}, "names no base_model_name_or_path"),
    ],
)
def test_an_adapter_that_cannot_be_merged_says_why(adapter, changes, message):
    change(adapter, **changes)
    with pytest.raises(jd.JaxdebiasError, match=message):
        load_checkpoint(adapter)


@pytest.mark.parametrize(
    ("base", "message"), [("mbart-25", "another base model"), ("t5", "its base model lacks")]
)
def test_an_adapter_for_another_model_says_so(adapter, saved, base, message):
    change(adapter, base_model_name_or_path=str(saved(base).folder))
    with pytest.raises(jd.JaxdebiasError, match=message):
        load_checkpoint(adapter)


@pytest.mark.parametrize(
    ("family", "name", "message"),
    [
        ("marian", "model.encoder.layers.0.adapter.weight", r"not use, such as encoder\.layers"),
        ("mistral", "model.layers.0.self_attn.q_proj.bias", r"not use, such as layers\.0"),
        ("llama", "model.layers.0.self_attn.q_lora_A.1.weight", "For X-ALMA, load one group"),
        ("llama", "model.layers.0.self_attn.rotary_emb.inv_freq", None),
        ("bart", "model.encoder.version", None),
    ],
)
def test_a_weight_that_is_not_used_is_an_error(family, name, message, saved, tmp_path):
    file = shutil.copytree(saved(family).folder, tmp_path / "more") / "model.safetensors"
    safetensors.torch.save_file(safetensors.torch.load_file(file) | {name: torch.ones(2)}, file)
    if message is None:
        assert_same_weights(file.parent, saved(family).folder)
    else:
        with pytest.raises(jd.JaxdebiasError, match=message):
            load_checkpoint(file.parent)
