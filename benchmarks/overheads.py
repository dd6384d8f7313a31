"""Latency, start-up, and what coverage and S-HSR add to a search."""

import functools
import subprocess
import sys
import warnings

import typer

import jaxdebias as jd
from benchmarks import peers, workload
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, ratio, spread

_SENTENCE = "The house is small."
_SCRIPT = """
import sys, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1])
inputs = tokenizer("translate English to French: " + input(), return_tensors="pt")
output = model.generate(**inputs, num_beams=32, max_new_tokens=64)
print(tokenizer.decode(output[0], skip_special_tokens=True))
"""


def main(data: Data = None, model: str = MODEL, repeats: int = 3) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    work, rows = workload.real(model, data, 32), []
    translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="fr")
    texts = newstest(data, 32)[0]

    def compare(what: str, ours: object, other: object, turns: int = repeats) -> None:
        works: dict = {"ours": ours, "other": other}
        in_turns(works, 1)
        seconds = in_turns(works, turns)
        rows.append({
            "What": what,
            "Runs": turns,
            "Seconds": spread(seconds["ours"]),
            "Compared with": spread(seconds["other"]),
            "Ratio": ratio(seconds["ours"], seconds["other"]),
        })  # fmt: skip
        publish("overheads", rows)

    if peers.installed("ctranslate2", "transformers"):
        alone = peers.ctranslate2(work, "float32", one_stream=True)
        compare(
            "6 sentences one by one at beam 4, over CTranslate2 float32",
            lambda: [translator.translate(text, beam_size=4, method="s-hsr") for text in texts[:6]],
            lambda: [alone([source], 4, 1) for source in work.sources[:6]],
        )
        run = functools.partial(
            subprocess.run, input=_SENTENCE.encode(), capture_output=True, check=True
        )
        command = ["-m", "jaxdebias", "translate", "--model", model, "--from", "en", "--to", "fr"]
        compare(
            "The whole command for one sentence, over a transformers script",
            lambda: run([sys.executable, *command]),
            lambda: run([sys.executable, "-c", _SCRIPT, model]),
        )

    # These sources outlast 12 steps, so both searches take exactly that many.
    long = [source for source in work.sources if 24 < len(source) <= 64][:4]
    steps = functools.partial(work.search, long, beam_size=32, max_length=12)
    compare(
        "A search steered by cs, over one with no accumulator",
        lambda: steps(method="cs"),
        lambda: steps(coverage=False),
        turns=5 * repeats,
    )
    for beam, count in ((4, 32), (32, 4)):
        search = functools.partial(translator.search, texts[:count], beam_size=beam)
        rescore = functools.partial(search().rescore, "s-hsr")
        compare(f"S-HSR with the MLP, over decoding at beam {beam}", rescore, search, turns=1)


if __name__ == "__main__":
    typer.run(main)
