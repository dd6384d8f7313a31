"""What users run today: CTranslate2 at beam 4, with its own length normalisation."""

import hashlib
import json
from typing import NamedTuple

from benchmarks import peers, workload
from benchmarks.common import RESULTS
from benchmarks.corpora import Corpus
from benchmarks.saved import PART
from benchmarks.timing import timed
from jaxdebias.checkpoints.load import load_checkpoint

NAME = "CTranslate2, beam 4"
_BEAM, _BATCH = 4, 16


class Baseline(NamedTuple):
    texts: list[str]
    seconds: float
    """For a sentence, of those that count in our own time."""


def baseline(corpus: Corpus) -> Baseline:
    digest = hashlib.sha256(json.dumps(corpus).encode()).hexdigest()[:20]
    path = RESULTS / "lists" / f"{digest}.baseline.json"
    if not path.exists():
        checkpoint = load_checkpoint(corpus.model)
        languages = corpus.source_lang, corpus.target_lang
        work = workload.of_text(corpus.model, checkpoint, corpus.sources, *languages)
        decode = peers.ctranslate2(work, "float32", as_shipped=True)
        untimed = PART if len(work.sources) > PART else 0
        first = decode(work.sources[:untimed], _BEAM, _BATCH) if untimed else []
        seconds, rest = timed(lambda: decode(work.sources[untimed:], _BEAM, _BATCH))
        texts = list(map(checkpoint.tokenizer.target.decode, first + rest))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([texts, seconds / len(rest)]))
    return Baseline(*json.loads(path.read_text()))
