"""Small checkpoints of every family, created and saved by `transformers`."""

import io
import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import sentencepiece

from tests.support import language_models

CORPUS = [
    "The house is small, and the garden behind it is quiet.",
    "Good morning. Gate 12 is closed. Bus 47 leaves soon!",
    "Why do wide beams prefer very short output?",
    "translate English to French: six jugs of café au lait, 3 to 5 or 6 to 890 of them; OK",
    "La maison est petite, et le jardin est très calme.",
]

FAMILIES = {
    # Each family's languages, as a user would type them and as its tokenizer knows them.
    "t5": ("en", "fr", None, None),
    "flan-t5": (None, None, None, None),
    "mt5": (None, None, None, None),
    "marian": ("en", "fr", None, None),
    "marian-separate": (None, None, None, None),
    "marian-tagged": ("en", "fr", None, None),
    "bart": (None, None, None, None),
    "mbart-25": ("en", "ro", "en_XX", "ro_RO"),
    "mbart-50": ("en", "sl", "en_XX", "sl_SI"),
    "m2m100": ("en", "zu", "en", "zu"),
    "nllb": ("en", "fr", "eng_Latn", "fra_Latn"),
    "nllb-legacy": ("eng_Latn", "zh", "eng_Latn", "zho_Hans"),
}
NARROW_HEADS = ("mt5", "marian-separate", "mbart-25")
"""XLA computes their attention. The others' decoders have heads of 16, as the CPU kernel needs."""


class Saved(NamedTuple):
    folder: Path
    model: Any
    tokenizer: Any


def save(family, folder):
    import torch

    torch.manual_seed(0)
    if family in language_models.FAMILIES:
        return Saved(folder, *language_models.save(family, folder, CORPUS, _roughen))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        builder = {"t5": _t5, "flan": _t5, "mt5": _t5, "marian": _marian, "bart": _bart}.get(
            family.partition("-")[0], _multilingual
        )
        model, tokenizer = builder(family, folder)
        _roughen(model)
        model.eval().save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return Saved(folder, model, tokenizer)


def _roughen(model):
    """Fresh biases are 0 and norms 1, which would hide a loader that skips them."""
    import torch

    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            computed = "embed_positions" in name and "Bart" not in type(model).__name__
            if tensor.is_floating_point() and not (computed or "freq" in name or "_scale" in name):
                tensor.normal_(mean=float("norm" in name and "weight" in name), std=0.25)


def train_pieces(path, model_type="unigram", size=70, **ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS * 3),
        model_writer=model,
        model_type=model_type,
        vocab_size=size,
        character_coverage=1.0,
        minloglevel=2,
        **ids,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(processor.id_to_piece(i), processor.get_score(i)) for i in range(size)]


def _sizes(family, vocab_size):
    return {
        "vocab_size": vocab_size,
        "d_model": 16 if family in NARROW_HEADS else 32,
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 24,
        "decoder_ffn_dim": 20,
        "max_position_embeddings": 96,
        "forced_eos_token_id": None,
    }


def _t5(family, folder):
    import torch
    import transformers as hf

    train_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = hf.T5Tokenizer.from_pretrained(folder, extra_ids=2)
    head_width = 6 if family in NARROW_HEADS else 16
    sizes = {"vocab_size": 80, "d_model": 16, "d_kv": head_width, "d_ff": 24, "num_heads": 3}
    sizes |= {"num_layers": 1, "num_decoder_layers": 2, "decoder_start_token_id": 0}
    if family == "t5":
        tasks = {"translation_en_to_fr": {"prefix": "translate English to French: "}}
        config = hf.T5Config(**sizes, task_specific_params=tasks)
        return hf.T5ForConditionalGeneration(config), tokenizer
    if family == "mt5":
        model = hf.MT5ForConditionalGeneration(hf.MT5Config(**sizes))
    else:
        config = hf.T5Config(**sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
        model = hf.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.zeros(80, 16))
    return model, tokenizer


def _marian(family, folder):
    import transformers as hf

    def table(name, pieces, tags=()):
        ordinary = sorted({piece for piece, _ in pieces} - {"<unk>", "<s>", "</s>"})
        ids = {piece: i for i, piece in enumerate(["</s>", "<unk>", *tags, *ordinary, "<pad>"])}
        (folder / name).write_text(json.dumps(ids))
        return ids

    source, target = (
        train_pieces(folder / "source.spm"),
        train_pieces(folder / "target.spm", "bpe", 90),
    )
    separate, tags = family == "marian-separate", [">>fra<<", ">>por<<"] * ("tagged" in family)
    ids = table("vocab.json", source if separate else source + target, tags)
    target_ids = table("target_vocab.json", target) if separate else ids
    tokenizer = hf.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")),
        target_vocab_file=str(folder / "target_vocab.json") if separate else None,
        separate_vocabs=separate,
        source_lang=None if separate else "en",
        target_lang=None if separate else "roa" if tags else "fr",
    )
    pad = target_ids["<pad>"]
    config = hf.MarianConfig(
        **_sizes(family, max(len(ids), len(target_ids)) + 3 * separate),
        decoder_vocab_size=len(target_ids),
        share_encoder_decoder_embeddings=not separate,
        activation_function="relu" if separate else "swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
    )
    return hf.MarianMTModel(config), tokenizer


def _bart(family, folder):
    import tokenizers
    import transformers as hf

    bpe = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train_from_iterator(
        CORPUS * 3, vocab_size=300, special_tokens=specials, show_progress=False
    )
    bpe.save_model(str(folder))
    model = hf.BartForConditionalGeneration(hf.BartConfig(**_sizes(family, 300)))
    model.generation_config.forced_bos_token_id = 0
    return model, hf.BartTokenizer.from_pretrained(folder)


def _multilingual(family, folder):
    import transformers as hf

    *_, source, target = FAMILIES[family]
    path = folder / "sentencepiece.bpe.model"
    pieces = train_pieces(path, "unigram" if "mbart" in family else "bpe")
    languages = {"src_lang": source, "tgt_lang": target}
    if "mbart" in family:
        kind = hf.MBartTokenizer if family == "mbart-25" else hf.MBart50Tokenizer
        tokenizer = kind.from_pretrained(folder, **languages)
        config = hf.MBartConfig(
            **_sizes(family, 130), scale_embedding=True, decoder_start_token_id=2
        )
        return hf.MBartForConditionalGeneration(config), tokenizer
    if family == "m2m100":
        names = ["<s>", "<pad>", "</s>", "<unk>", *sorted(piece for piece, _ in pieces[3:])]
        (folder / "vocab.json").write_text(json.dumps({name: i for i, name in enumerate(names)}))
        tokenizer = hf.M2M100Tokenizer(str(folder / "vocab.json"), str(path), **languages)
    else:
        tokenizer = hf.NllbTokenizer.from_pretrained(
            folder,
            mask_token=None,  # It would precede the languages, as in no published NLLB.
            legacy_behaviour=family == "nllb-legacy",
            extra_special_tokens=hf.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES,
            **languages,
        )
    return hf.M2M100ForConditionalGeneration(hf.M2M100Config(**_sizes(family, 290))), tokenizer
