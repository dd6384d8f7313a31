"""A decoder-only model on Multi30k's English-French: speed beside the peers, and wide beams."""

import functools
import statistics
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks import multi30k, peers
from benchmarks.common import publish
from benchmarks.timing import in_turns, ratio, spread, timed
from jaxdebias.runtime.devices import usable_cores

_LIMIT = 40
"""Tokens of output, for all decoders. Few captions need more."""


def main(
    data: multi30k.Data = None,
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    dtype: Annotated[str, typer.Option(help="One or several.")] = "int8,float32",
    rows: Annotated[int, typer.Option(help="Sentences times beam, for speed.")] = 64,
    sentences: Annotated[int, typer.Option(help="For quality.")] = 100,
    repeats: int = 2,
) -> None:
    warnings.simplefilter("ignore")
    sources, references = multi30k.text(data, "val", "fr")
    table: list[dict[str, Any]] = []
    for number, kind in enumerate(dtype.split(",")):
        translator = jd.Translator.from_pretrained(
            model, source_lang="en", target_lang="fr", dtype=kind
        )
        for beam in (4, 32) if rows else ():
            table += _race(translator, model, kind, sources[: max(2, rows // beam)], beam, repeats)
            publish("language-model-speed", table, quietly=True)
        if sentences and not number:
            _wide_beams(translator, sources[:sentences], references[:sentences])
    publish("language-model-speed", table)


def _race(
    translator: jd.Translator, model: str, dtype: str, texts: Sequence[str], beam: int, repeats: int
) -> list[dict[str, Any]]:
    inputs = translator.search_inputs(texts)
    works = {
        "ours": lambda: translator.search(texts, beam_size=beam, max_length=_LIMIT).best_texts(),
        "CTranslate2": _ctranslate2(model, dtype, inputs, beam),
    }
    first = {name: timed(work) for name, work in works.items()}
    seconds, ours = in_turns(works, repeats), first["ours"][1]
    if dtype == "float32":
        first["transformers"] = timed(_transformers(model, inputs, beam))
        seconds["transformers"] = [first["transformers"][0]] * repeats
    return [
        {
            "Type": dtype,
            "Beam": beam,
            "Decoder": name,
            "Sentences a second": spread([len(texts) / time for time in times]),
            "Our speed over it": None if name == "ours" else ratio(times, seconds["ours"]),
            "Same winner": f"{statistics.mean(map(str.__eq__, first[name][1], ours)):.0%}",
            "First run's extra seconds": round(first[name][0] - statistics.median(times)),
        }
        for name, times in seconds.items()
    ]


def _ctranslate2(
    model: str, dtype: str, inputs: dict[str, Any], beam: int
) -> Callable[[], list[str]]:
    """One generator for each core. It too computes the prompts' common start only once."""
    import ctranslate2
    import transformers

    tokenizer, cores = transformers.AutoTokenizer.from_pretrained(model), usable_cores()
    generator = ctranslate2.Generator(
        str(peers.converted(model)), compute_type=dtype, inter_threads=cores, intra_threads=1
    )
    prompts = list(map(tokenizer.convert_ids_to_tokens, inputs["sources"]))
    shared = (
        next(n for n, tokens in enumerate(zip(*prompts, strict=False)) if len(set(tokens)) > 1) - 1
    )

    def work() -> list[str]:
        results = generator.generate_batch(
            [prompt[shared:] for prompt in prompts],
            static_prompt=prompts[0][:shared],
            include_prompt_in_result=False,
            max_batch_size=max(1, min(128 // beam, len(prompts) // cores)),
            beam_size=beam,
            num_hypotheses=beam,
            length_penalty=0,
            max_length=_LIMIT,
        )
        return [inputs["detokenize"](result.sequences_ids[0]) for result in results]

    return work


def _transformers(model: str, inputs: dict[str, Any], beam: int) -> Callable[[], list[str]]:
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    width = max(map(len, inputs["sources"]))
    tokens = torch.tensor([[-1] * (width - len(source)) + source for source in inputs["sources"]])

    def work() -> list[str]:
        output = network.generate(
            input_ids=tokens.clamp(min=0),
            attention_mask=(tokens >= 0).long(),
            num_beams=beam,
            length_penalty=0.0,
            early_stopping=True,
            max_new_tokens=_LIMIT,
        )
        return list(map(inputs["detokenize"], output[:, width:].tolist()))

    return work


def _wide_beams(translator: jd.Translator, sources: list[str], references: list[str]) -> None:
    rows, search = [], functools.partial(translator.search, sources, max_length=_LIMIT)
    for beam, steering in ((4, "raw"), (32, "raw"), (32, "cs")):
        nbest = search(beam_size=beam, method=steering)
        methods = (
            ("cs",) if steering == "cs" else ("raw", "s-hsr", "cs", "length-norm", "guard s-hsr")
        )
        outputs = {method: nbest.rescore(method).best_texts() for method in methods}
        rows += [
            {
                "Beam": beam,
                "Search": steering,
                "Ranked by": system.name,
                "BLEU": system.bleu.value,
                "chrF": system.chrf.value,
                "Length ratio": system.length_ratio,
                "Empty, copied": f"{system.empty}, {system.copied}",
            }
            for system in jd.evaluate(outputs, references, sources=sources).systems
        ]
    publish("language-model-beams", rows)


if __name__ == "__main__":
    typer.run(main)
