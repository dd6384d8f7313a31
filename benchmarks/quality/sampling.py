"""Epsilon sampling and sampled MBR: their speed beside the peers', and their quality by time."""

import functools
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
import typer

import jaxdebias as jd
from benchmarks import corpora, peers
from benchmarks.common import MODEL, Data, publish
from benchmarks.timing import in_turns, ratio, spread, timed
from jaxdebias.runtime.devices import usable_cores
from jaxdebias.search.options import default_max_length

SAMPLES, EPSILON = 64, 0.02


def main(
    data: Data = None,
    dtype: str = "int8",
    timed_sentences: int = 8,
    sentences: Annotated[int, typer.Option(help="For the table of quality.")] = 200,
    repeats: int = 2,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "dev", "fr", max(sentences, timed_sentences))
    translator = jd.Translator.from_pretrained(
        MODEL, source_lang="en", target_lang="fr", dtype=dtype
    )
    if timed_sentences:
        _speed(translator, corpus.sources[:timed_sentences], dtype, repeats)
    if sentences:
        _quality(translator, corpus.first(sentences))


def _speed(translator: jd.Translator, texts: Sequence[str], dtype: str, repeats: int) -> None:
    inputs = translator.search_inputs(texts)
    draw = functools.partial(translator.search, texts, samples=SAMPLES, epsilon=EPSILON)
    works: dict[str, Callable[[], int]] = {
        "Samples": lambda: sum(h.length for segment in draw() for h in segment.hypotheses),
        f"CTranslate2 {dtype}, top 10": _ctranslate2(inputs["sources"], dtype),
        "Samples and MBR": lambda: sum(h.length for s in draw(method="mbr") for h in s.hypotheses),
    }
    tokens = {name: work() for name, work in works.items()}
    seconds = in_turns(works, repeats)
    slow = "transformers float32 and fastchrf"
    once, tokens[slow] = timed(_transformers(inputs["sources"], inputs["detokenize"]))
    seconds[slow] = [once] * repeats
    ours = dict(zip(list(seconds)[1::2], list(seconds)[::2], strict=True))
    rows = [
        {
            "Decoder": name,
            "Sentences a second": spread([len(texts) / time for time in times]),
            "Our speed over it": ratio(times, seconds[ours[name]]) if name in ours else None,
            "Output tokens": tokens[name],
        }
        for name, times in seconds.items()
    ]
    publish(f"sampling-speed-{dtype}", rows)


def _ctranslate2(sources: list[list[int]], dtype: str) -> Callable[[], int]:
    """It has no epsilon sampling. A small top-k is its nearest, and its cheapest."""
    import ctranslate2

    folder = peers.converted(MODEL)
    pieces = json.loads((folder / "shared_vocabulary.json").read_text("utf-8"))
    translator = ctranslate2.Translator(
        str(folder), compute_type=dtype, inter_threads=usable_cores(), intra_threads=1
    )

    def work() -> int:
        results = translator.translate_batch(
            [[pieces[token] for token in source] for source in sources],
            beam_size=1,
            sampling_topk=10,
            num_hypotheses=SAMPLES,
            max_batch_size=2,
            max_decoding_length=default_max_length(max(map(len, sources))),
        )
        return sum(1 + len(tokens) for result in results for tokens in result.hypotheses)

    return work


def _transformers(sources: list[list[int]], detokenize: Callable[..., str]) -> Callable[[], int]:
    import fastchrf
    import torch
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    def decode(source: list[int]) -> int:
        output = model.generate(
            torch.tensor([source]),
            do_sample=True,
            top_k=0,
            epsilon_cutoff=EPSILON,
            num_return_sequences=SAMPLES,
            max_new_tokens=default_max_length(len(source)),
        )
        texts = list(map(detokenize, output.tolist()))
        np.argmax(fastchrf.aggregate_chrf([texts], [texts]))
        return int(output.count_nonzero())

    return lambda: sum(map(decode, sources))


def _quality(translator: jd.Translator, corpus: corpora.Corpus) -> None:
    """The time is that of the search, with whatever it must compile. Ranking adds little."""
    searches: dict[str, dict[str, Any]] = {
        "Beam 4": {"beam_size": 4},
        "16 samples": {"samples": 16, "epsilon": EPSILON},
        f"{SAMPLES} samples": {"samples": SAMPLES, "epsilon": EPSILON},
    }
    rows = []
    for name, options in searches.items():
        seconds, nbest = timed(functools.partial(translator.search, corpus.sources, **options))
        methods = (
            ("length-norm",) if "beam_size" in options else ("mbr", "raw", "length-norm", "s-hsr")
        )
        outputs = {method: nbest.rescore(method).best_texts() for method in methods}
        rows += [
            {
                "Search": name,
                "Seconds": round(seconds),
                "Ranked by": system.name,
                "BLEU": system.bleu.value,
                "chrF": system.chrf.value,
            }
            for system in jd.evaluate(outputs, corpus.references).systems
        ]
    publish("sampling-quality", rows)


if __name__ == "__main__":
    typer.run(main)
