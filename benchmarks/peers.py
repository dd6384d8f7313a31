"""CTranslate2 and `transformers`, set to the same search as ours."""

import hashlib
import importlib.util
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import jax

from benchmarks import workload as workloads
from benchmarks.workload import Workload
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.hub import locate
from jaxdebias.runtime.caches import cache_folder
from jaxdebias.runtime.devices import usable_cores
from jaxdebias.search.options import default_max_length

Decoder = Callable[[Sequence[list[int]], int, int], list[list[int]]]
"""Maps sources, a beam size and a batch size to the best tokens of each source."""


def installed(*packages: str) -> bool:
    return all(map(importlib.util.find_spec, packages))


def _on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def _limit(workload: Workload, sources: Sequence[list[int]]) -> int:
    return workload.output_length or default_max_length(max(map(len, sources)))


def converted(name: str) -> Path:
    """The folder of a model in CTranslate2's format."""
    import ctranslate2

    identity = hashlib.sha256(locate(name, None).identity().encode()).hexdigest()[:16]
    folder = cache_folder() / "ctranslate2" / identity
    if not (folder / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(name).convert(str(folder), force=True)
    return folder


def ctranslate2(
    workload: Workload, compute_type: str, *, one_worker: bool = False, as_shipped: bool = False
) -> Decoder:
    """One translator for each core, or for latency, one with all of them.

    `as_shipped` leaves it its own search settings, which include `length_penalty=1`.
    """
    import ctranslate2

    folder = converted(str(workload.checkpoint))
    pieces = json.loads((folder / "shared_vocabulary.json").read_text("utf-8"))
    ids, cores = {piece: token for token, piece in enumerate(pieces)}, usable_cores()
    translator = ctranslate2.Translator(
        str(folder),
        device="cuda" if _on_gpu() else "cpu",
        compute_type=compute_type,
        inter_threads=1 if one_worker else 2 if _on_gpu() else cores,
        intra_threads=cores if one_worker else 1,
    )

    def decode(sources: Sequence[list[int]], beam: int, batch: int) -> list[list[int]]:
        like_ours = {
            "num_hypotheses": beam,
            "length_penalty": 0,
            "min_decoding_length": 0,
            "max_decoding_length": _limit(workload, sources),
        }
        results = translator.translate_batch(  # It sorts by length itself.
            [[pieces[token] for token in source] for source in sources],
            beam_size=beam,
            max_batch_size=batch,
            return_end_token=True,
            **({} if as_shipped else like_ours),
        )
        return [[ids[piece] for piece in result.hypotheses[0]] for result in results]

    return decode


def transformers(workload: Workload) -> Decoder:
    import torch
    import transformers

    device = "cuda" if _on_gpu() else "cpu"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(workload.checkpoint).to(device)

    def generate(sources: Sequence[list[int]], beam: int) -> list[list[int]]:
        width = max(map(len, sources))
        tokens = torch.tensor([source + [-1] * (width - len(source)) for source in sources])
        output = model.generate(
            input_ids=tokens.clamp(min=0).to(device),
            attention_mask=(tokens >= 0).long().to(device),
            num_beams=beam,
            length_penalty=0.0,
            early_stopping=True,
            max_new_tokens=_limit(workload, sources),
        )
        rows = [row[1:] for row in output.tolist()]
        return [row[: [*row, workload.eos].index(workload.eos) + 1] for row in rows]

    def decode(sources: Sequence[list[int]], beam: int, batch: int) -> list[list[int]]:
        order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        outputs: dict[int, list[int]] = {}
        for start in range(0, len(order), batch):
            indices = order[start : start + batch]
            outputs.update(zip(indices, generate([sources[i] for i in indices], beam), strict=True))
        return [outputs[index] for index in range(len(sources))]

    return decode


def random_opus_mt(count: int, dtype: str, vocab_size: int | None = None) -> Workload:
    """A random model of OPUS-MT's shape, saved as a checkpoint so that the peers can load it."""
    size = vocab_size or workloads.SHAPES["opus-mt"].decoder.vocab_size
    folder = cache_folder() / f"random-opus-mt-{size}"
    if not (folder / "model.safetensors").exists():
        _save_marian(folder, size)
    checkpoint = load_checkpoint(folder, dtype=dtype)
    sources, name = workloads.random_sources(count, size, eos=0), f"random opus-mt {size}"
    rest = size - 1, 0, str(folder), workloads.OUTPUT_LENGTH, checkpoint.fast_output()
    return Workload(name, checkpoint.model, sources, *rest)


def _save_marian(folder: Path, vocab_size: int) -> None:
    import sentencepiece
    import torch
    import transformers

    folder.mkdir(parents=True, exist_ok=True)
    pieces = ["</s>", "<unk>", *(f"▁{number}" for number in range(vocab_size - 3)), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: i for i, piece in enumerate(pieces)}))
    with (folder / "source.spm").open("wb") as file:  # Loaders want one, though no text is read.
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["0123456789"]),
            model_writer=file,
            model_type="char",
            minloglevel=2,
        )
    files = [str(folder / name) for name in ("source.spm", "source.spm", "vocab.json")]
    transformers.MarianTokenizer(*files).save_pretrained(folder)

    torch.manual_seed(0)
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        d_model=512,
        vocab_size=vocab_size,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=vocab_size - 1,
        decoder_start_token_id=vocab_size - 1,
        forced_eos_token_id=None,
        init_std=0.05,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    model.final_logits_bias[0, 0] = -100  # No early EOS, so that all decoders take as many steps.
    model.save_pretrained(folder)
