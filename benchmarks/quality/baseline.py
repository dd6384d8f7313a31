"""What users run today: CTranslate2 at beam 4, with its own length normalisation."""

import hashlib
import json
from collections.abc import Callable

from benchmarks import peers, workload
from benchmarks.common import RESULTS
from benchmarks.corpora import Corpus
from benchmarks.quality.saved import translator
from jaxdebias.checkpoints.load import load_checkpoint

NAME = "CTranslate2, beam 4"
BEAM, _BATCH = 4, 16


def job(corpus: Corpus) -> Callable[[], list[str]]:
    """A call that translates the corpus, with the model already loaded."""
    checkpoint = load_checkpoint(corpus.model)
    languages = corpus.source_lang, corpus.target_lang
    work = workload.of_text(corpus.model, checkpoint, corpus.sources, *languages)
    decode = peers.ctranslate2(work, "float32", as_shipped=True)
    return lambda: list(map(checkpoint.tokenizer.target.decode, decode(work.sources, BEAM, _BATCH)))


def baseline(corpus: Corpus) -> list[str]:
    """The job's output, kept in `results/` for as long as the model's weights stay the same."""
    identity = json.dumps([translator(corpus).signature(method="raw"), corpus.sources])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:20]
    path = RESULTS / "lists" / f"{digest}.baseline.json"
    if not path.exists():
        texts = job(corpus)()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(texts))
    return json.loads(path.read_text())
