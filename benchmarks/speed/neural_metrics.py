"""COMET beside `unbabel-comet`, on the real weights of XLM-R base with a generated head.

That package needs an environment of its own: `pip install unbabel-comet "setuptools<80"`.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy import stats

import jaxdebias as jd
from benchmarks.common import Data, newstest, publish
from benchmarks.timing import in_turns, ratio

_PEER = """
import json, sys, torch, yaml, comet, pytorch_lightning as pl
folder = sys.argv[1]
torch.manual_seed(0)
model = comet.models.RegressionMetric(pretrained_model="FacebookAI/xlm-roberta-base")
trainer = pl.Trainer(logger=False)
trainer.strategy.connect(model)
trainer.save_checkpoint(f"{folder}/checkpoints/model.ckpt")
yaml.safe_dump(dict(model.hparams), open(f"{folder}/hparams.yaml", "w"))
for line in sys.stdin:
    type(model).retrieve_sentence_embedding.cache_clear()
    scores = model.predict(json.loads(line), batch_size=16, gpus=0, progress_bar=False).scores
    print(json.dumps(scores), flush=True)
"""


def main(
    peer_python: Annotated[Path, typer.Argument(help="The Python that has unbabel-comet.")],
    data: Data = None,
    sentences: int = 96,
    repeats: int = 2,
) -> None:
    sources, references = newstest(data, sentences)
    rng = np.random.default_rng(0)  # Each hypothesis is its reference, less up to half its words.
    shares = rng.uniform(0.05, 0.5, sentences)
    hypotheses = [
        " ".join(word for word in text.split() if rng.random() > share)
        for text, share in zip(references, shares, strict=True)
    ]
    texts = sources, hypotheses, references
    request = [
        dict(zip(("src", "mt", "ref"), row, strict=True)) for row in zip(*texts, strict=True)
    ]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [peer_python, "-c", _PEER, folder], stdin=pipe, stdout=pipe, text=True
        ) as peer,
    ):

        def theirs() -> list[float]:
            assert peer.stdin and peer.stdout  # noqa: PT018
            print(json.dumps(request), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        right = theirs()
        ours = {
            dtype: partial(jd.NeuralMetric.from_pretrained(folder, dtype=dtype), *texts)
            for dtype in ("float32", "int8")
        }
        scores = {dtype: work() for dtype, work in ours.items()}
        seconds = in_turns({"peer": theirs, **ours}, repeats)
    rows = [
        {
            "Type": dtype,
            "Lines a second": sentences / float(np.median(seconds[dtype])),
            "Speed over the peer's": ratio(seconds["peer"], seconds[dtype]),
            "Largest difference": float(np.abs(np.subtract(own, right)).max()),
            "Rank correlation": f"{stats.spearmanr(own, scores['float32']).statistic:.4f}",
        }
        for dtype, own in scores.items()
    ]
    publish("neural-metrics", rows)


if __name__ == "__main__":
    typer.run(main)
