"""Lists that are decoded once and kept in `results/`, so that benchmarks share them and resume."""

import functools
import itertools
from typing import Any, NamedTuple

from msgspec.structs import replace

import jaxdebias as jd
from benchmarks.common import RESULTS
from benchmarks.corpora import Corpus
from benchmarks.timing import timed
from jaxdebias.evaluation.tuning import search_file
from jaxdebias.scoring.method import as_method

PART = 100
"""Sentences in a file, and so the most that a stopped run loses."""


class Decoded(NamedTuple):
    nbest: jd.NBest
    seconds: float
    """For a sentence. The first part pays for compilation, so it counts only if it is alone."""


@functools.lru_cache(maxsize=2)
def translator(model: str, source_lang: str, target_lang: str) -> jd.Translator:
    return jd.Translator.from_pretrained(model, source_lang=source_lang, target_lang=target_lang)


@functools.lru_cache(maxsize=2)
def decoded(corpus: Corpus, beam: int, method: str = "raw", **options: Any) -> Decoded:
    """The lists that the search of `method` finds, ranked by that search's score."""
    model = translator(corpus.model, corpus.source_lang, corpus.target_lang)
    options |= {"beam_size": beam, "method": as_method(method).in_search}
    parts, seconds = [], []
    for start in range(0, len(corpus.sources), PART):
        sources = corpus.sources[start : start + PART]
        path = search_file(model, sources, RESULTS / "lists", **options)
        clock = path.with_suffix(".seconds")
        if not path.exists():
            took, nbest = timed(functools.partial(model.search, sources, **options))
            path.parent.mkdir(parents=True, exist_ok=True)
            clock.write_text(str(took))
            nbest.save(path)
            print(f"{corpus.name}, {options['method']}, beam {beam}: {took:.0f} s", flush=True)
        parts.append([replace(segment, id=start + segment.id) for segment in jd.NBest.load(path)])
        seconds.append(float(clock.read_text()))
    warm = slice(len(parts) > 1, None)
    each = sum(seconds[warm]) / sum(map(len, parts[warm]))
    return Decoded(jd.NBest(itertools.chain(*parts)), each)
