"""Small neural metrics with seeded weights. It imports nothing of ours, so COMET's own can run it.

`python tests/support/metrics.py`, with `unbabel-comet` installed, prints tests/features/comet.json.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml
from huggingface_hub import hf_hub_download

WIDTH, LAYERS, POSITIONS = 16, 3, 66
SOURCES = [
    "The cat sat on the mat.",
    "He said “no” – twice…",
    "Nothing.",
    "A long line, which goes on and on. " * 12,
    "今天下雨。",
]
HYPOTHESES = [
    "Le chat était assis sur le tapis.",
    "Il a dit « non » deux fois.",
    "",
    "Une longue ligne, qui continue. " * 5,
    "Il pleut aujourd'hui.",
]
REFERENCES = ["Le chat est sur le tapis.", "Il a refusé.", "Rien.", "Une ligne. " * 40, "Il pleut."]
_KIWI = {"class_identifier": "unified_metric", "sent_layer": "mix", "input_segments": ["mt", "src"]}
COMETS = {
    "da": {"layer_transformation": "sparsemax", "layer_norm": False},
    "normed": {"layer_transformation": "softmax", "layer_norm": True},
    "patched": {"layer_transformation": "sparsemax_patch", "final_activation": "Sigmoid"},
    "max": {"layer": 2, "pool": "max"},
    "referenceless": {"class_identifier": "referenceless_regression_metric", "pool": "cls"},
    "kiwi": _KIWI | {"layer_transformation": "sparsemax", "layer_norm": False},
    "unite": _KIWI | {"input_segments": ["mt", "src", "ref"]},
}
_VECTORS = {"regression_metric": 6, "referenceless_regression_metric": 4, "unified_metric": 1}


def save_comet(folder, name):
    """As Lightning saves it, with an object of some other class beside the weights."""
    base = folder / "encoder"
    for each in (base, folder / "checkpoints"):
        each.mkdir(parents=True)
    for file in ("tokenizer.json", "sentencepiece.bpe.model"):
        shutil.copy(hf_hub_download("FacebookAI/xlm-roberta-base", file), base)
    config = {"model_type": "xlm-roberta", "vocab_size": 250_002, "hidden_size": WIDTH}
    config |= {"num_hidden_layers": LAYERS, "num_attention_heads": 2, "intermediate_size": 32}
    config |= {"max_position_embeddings": POSITIONS, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
    (base / "config.json").write_text(json.dumps(config))
    settings = {"class_identifier": "regression_metric", "encoder_model": "XLM-RoBERTa"}
    settings |= {"pretrained_model": str(base), "hidden_sizes": [24, 8]} | COMETS[name]
    (folder / "hparams.yaml").write_text(yaml.safe_dump(settings))
    rng = np.random.default_rng(0)
    weights = {
        key: torch.from_numpy((rng.normal(size=shape) * 0.4 + ("Norm.weight" in key)).astype("f4"))
        for key, shape in _comet_shapes(_VECTORS[settings["class_identifier"]]).items()
    }
    contents = {"state_dict": weights, "hyper_parameters": settings}
    contents |= {"pytorch-lightning_version": "2.0.0", "callbacks": {"x": argparse.Namespace(a=1)}}
    torch.save(contents, folder / "checkpoints" / "model.ckpt")
    return folder


def _comet_shapes(vectors):
    tables = {"word": 250_002, "position": POSITIONS, "token_type": 1}
    shapes = {
        f"encoder.model.embeddings.{k}_embeddings.weight": (n, WIDTH) for k, n in tables.items()
    }
    modules = {"encoder.model.embeddings.LayerNorm": (WIDTH,)}
    own = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    own |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
    own |= {"intermediate.dense": (32, WIDTH), "output.dense": (WIDTH, 32)}
    own |= {"output.LayerNorm": (WIDTH,)}
    for layer in range(LAYERS):
        modules |= {f"encoder.model.encoder.layer.{layer}.{k}": v for k, v in own.items()}
    modules |= {"estimator.ff.0": (24, vectors * WIDTH), "estimator.ff.3": (8, 24)}
    for name, shape in (modules | {"estimator.ff.6": (1, 8)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    mix = ["gamma", *(f"scalar_parameters.{layer}" for layer in range(LAYERS + 1))]
    return shapes | {f"layerwise_attention.{name}": (1,) for name in mix}


def save_metricx(folder):
    """An mT5 with T5's tokenizer."""
    from transformers import MT5Config, MT5ForConditionalGeneration

    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    model = MT5ForConditionalGeneration(MT5Config(vocab_size=250_112, **sizes))
    rng, shared = np.random.default_rng(2), "shared.weight"
    shapes = {key: tuple(value.shape) for key, value in sorted(model.state_dict().items())}
    weights = {
        key: torch.from_numpy((rng.normal(size=shape) * 0.5 + ("norm" in key)).astype("f4"))
        for key, shape in shapes.items()
    }
    weights |= {f"{side}.embed_tokens.weight": weights[shared] for side in ("encoder", "decoder")}
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(weights, folder / "pytorch_model.bin")
    config = {"model_type": "mt5", "architectures": ["MT5ForRegression"], "vocab_size": 250_112}
    config |= {"tie_word_embeddings": False, "feed_forward_proj": "gated-gelu", **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), folder)
    return folder


def _comets_own_scores():
    from comet import load_from_checkpoint

    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    rows = zip(SOURCES, HYPOTHESES, REFERENCES, strict=True)
    data = [{"src": source, "mt": text, "ref": reference} for source, text, reference in rows]
    for name in COMETS:
        with tempfile.TemporaryDirectory() as folder:
            model = load_from_checkpoint(save_comet(Path(folder), name) / "checkpoints/model.ckpt")
            yield (
                name,
                [round(s, 6) for s in model.predict(data, gpus=0, progress_bar=False).scores],
            )


if __name__ == "__main__":
    print(json.dumps(dict(_comets_own_scores()), indent=1))
