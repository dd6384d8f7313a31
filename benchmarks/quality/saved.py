"""Lists that are decoded once and kept in `results/`, so that benchmarks share them and resume."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import jaxdebias as jd
from benchmarks.common import RESULTS
from benchmarks.corpora import Corpus
from jaxdebias.evaluation.tuning import saved_search
from jaxdebias.scoring.method import as_method

_PART = 100
"""Sentences in a file, and so the most that a stopped run loses."""


def translator(corpus: Corpus) -> jd.Translator:
    return _loaded(corpus.model, corpus.source_lang, corpus.target_lang, corpus.dtype)


@functools.lru_cache(maxsize=2)
def _loaded(model: str, source_lang: str, target_lang: str, dtype: str) -> jd.Translator:
    return jd.Translator.from_pretrained(
        model, source_lang=source_lang, target_lang=target_lang, dtype=dtype
    )


@functools.lru_cache(maxsize=4)
def decoded(corpus: Corpus, beam: int, method: str = "raw", **options: Any) -> jd.NBest:
    """The lists that the search of `method` finds, ranked by that search's score."""
    model = translator(corpus)
    options |= {"beam_size": beam, "method": as_method(method).in_search}
    segments = []
    for start in range(0, len(corpus.sources), _PART):
        print(f"{corpus.name}, {options['method']}, beam {beam}: line {start + 1}", flush=True)
        sources = corpus.sources[start : start + _PART]
        part = saved_search(model, sources, RESULTS / "lists", **options)
        segments += [replace(segment, id=start + segment.id) for segment in part]
    return jd.NBest(segments)


def translated(corpus: Corpus, **options: Any) -> list[str]:
    """What `translate` gives for each line."""
    model = translator(corpus)
    identity = json.dumps([model.signature(**options), corpus.sources])
    stem = RESULTS / "lists" / hashlib.sha256(identity.encode()).hexdigest()[:20]
    source, output = Path(f"{stem}.source"), Path(f"{stem}.output")
    if not output.exists():
        stem.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("".join(f"{line}\n" for line in corpus.sources), "utf-8")
        model.translate_file(source, output, resume=True, **options)
    return output.read_text("utf-8").split("\n")[:-1]
