"""What protection costs: BLEU and time on plain news, time with tags, and time on long lines."""

import functools
import random
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import Data, publish
from benchmarks.quality import scrambler
from benchmarks.timing import in_turns, ratio
from jaxdebias.protection.masking import Masker
from jaxdebias.protection.segmentation import Segmenter
from jaxdebias.text.lines import numbered_lines

_LONG_LINES: dict[str, Callable[[int], str]] = {
    "tag pairs": lambda count: "See <b>this</b> " * count,
    "nested tags": lambda count: f"See {'<b>a ' * count}{'</b>' * count} now",
    "placeholders": lambda count: "Send {name} %s " * (count // 2),
    "code spans": lambda count: "Run `make` " * count,
    "attributes of an unclosed tag": lambda count: "<path " + 'a="1" ' * count,
    "quoted sentences": lambda count: '"It is. Go on." ' * count,
}


def main(data: Data = None, sentences: int = 300, repeats: int = 3, preset: str = "quick") -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows = list(_long_lines())
    if sentences:
        rows += _with_the_model(corpora.news(data, "test", "fr", sentences), repeats, preset)
    publish("protection", [{"What": what, "Result": result} for what, result in rows])


def _with_the_model(corpus: corpora.Corpus, repeats: int, preset: str) -> list[tuple[str, str]]:
    translator = jd.Translator.from_pretrained(
        corpus.model, source_lang="en", target_lang="fr", dtype="int8"
    )

    def translate(texts: Sequence[str], **options: Any) -> list[str]:
        return [each.text for each in translator.translate(texts, preset=preset, **options)]

    works = {
        "unprotected": functools.partial(translate, corpus.sources, protect=False),
        "protected": functools.partial(translate, corpus.sources),
        "tagged": functools.partial(translate, list(_tagged(corpus.sources))),
    }
    outputs = {name: work() for name, work in works.items()}
    seconds = in_turns(works, repeats, time.process_time)
    whole = sum(re.findall("</?b>", text) == ["<b>", "</b>"] for text in outputs.pop("tagged"))
    bleu = (f"{each.bleu.value:.2f}" for each in jd.evaluate(outputs, corpus.references).systems)
    return [
        ("BLEU on plain text, without and with protection", ", ".join(bleu)),
        (
            "CPU time with protection, over without",
            ratio(seconds["protected"], seconds["unprotected"]),
        ),
        (
            "CPU time with a tag pair in each line, over plain",
            ratio(seconds["tagged"], seconds["protected"]),
        ),
        ("Those pairs that came back", f"{whole} of {len(corpus.sources)}"),
    ]


def _tagged(sources: Sequence[str]) -> Iterator[str]:
    """Put a pair of tags around one to three words of each line."""
    rng = random.Random(0)
    for source in sources:
        words = list(re.finditer(r"\w+", source))
        run = words[rng.randrange(len(words)) :][: rng.randint(1, 3)]
        start, stop = run[0].start(), run[-1].end()
        yield f"{source[:start]}<b>{source[start:stop]}</b>{source[stop:]}"


def _long_lines() -> Iterator[tuple[str, str]]:
    """Time parsing and masking, which see a whole line. Later stages see at most 200 tokens."""
    segmenter = Segmenter(scrambler.ASCII, "en")
    masker = Masker(scrambler.ASCII, scrambler.ASCII)

    def prepare(text: str) -> None:
        for sentence in segmenter.segment(next(numbered_lines(text)))[0]:
            masker.mask(sentence.marked)

    for name, line in _LONG_LINES.items():
        works = {count: functools.partial(prepare, line(count)) for count in (1_000, 10_000)}
        seconds = in_turns(works, 3, time.process_time)
        result = f"{ratio(seconds[10_000], seconds[1_000])}; {min(seconds[10_000]):.2f} s"
        yield f"CPU time for 10,000 {name} in a line, over 1,000", result


if __name__ == "__main__":
    typer.run(main)
