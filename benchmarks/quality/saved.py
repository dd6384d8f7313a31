"""Lists that are decoded once and kept in `results/`, so that benchmarks share them and resume."""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jaxdebias as jd
from benchmarks.common import RESULTS
from benchmarks.corpora import Corpus
from jaxdebias.evaluation.searches import saved_search
from jaxdebias.scoring.method import as_method

_LISTS = RESULTS / "lists"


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
    options |= {"beam_size": beam, "method": as_method(method).in_search}
    return saved_search(translator(corpus), corpus.sources, _LISTS, **options)


def compared(
    test: Corpus,
    methods: Sequence[str] | Mapping[str, str],
    beams: Sequence[int],
    dev: Corpus | None = None,
) -> jd.Comparison:
    """`jd.compare`, on the lists that `decoded` shares."""
    return jd.compare(
        translator(test),
        test.sources,
        test.references,
        methods=methods,
        beams=beams,
        dev=dev and (dev.sources, dev.references),
        target_lang=test.target_lang,
        work_dir=_LISTS,
    )


def translated(corpus: Corpus, **options: Any) -> list[str]:
    """What `translate` gives for each line."""
    model = translator(corpus)
    identity = json.dumps([model.signature(**options), corpus.sources])
    stem = _LISTS / hashlib.sha256(identity.encode()).hexdigest()[:20]
    source, output = Path(f"{stem}.source"), Path(f"{stem}.output")
    if not output.exists():
        stem.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("".join(f"{line}\n" for line in corpus.sources), "utf-8")
        model.translate_file(source, output, resume=True, **options)
    return output.read_text("utf-8").split("\n")[:-1]
