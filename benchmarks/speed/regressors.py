"""S-HSR on many wide lists, beside a loop of scikit-learn fits with the settings of Shi et al."""

import itertools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer
from msgspec.structs import replace
from sklearn import ensemble, linear_model, neighbors, neural_network, svm

import jaxdebias as jd
from benchmarks.common import publish
from benchmarks.timing import timed

_REFERENCES = {
    "linear": linear_model.LinearRegression(),
    "mlp": neural_network.MLPRegressor(hidden_layer_sizes=(50,), max_iter=35),
    "knn": neighbors.KNeighborsRegressor(n_neighbors=2, weights="distance"),
    "forest": ensemble.RandomForestRegressor(n_estimators=3),
    "svr": svm.SVR(C=100, tol=1.5, epsilon=0.1, gamma="auto"),
}


def main(
    lists: Annotated[
        Path, typer.Argument(help="Lists of one size, repeated to make up the number.")
    ],
    sentences: int = 3000,
) -> None:
    warnings.simplefilter("ignore")
    repeated = itertools.islice(itertools.cycle(jd.NBest.load(lists)), sentences)
    nbest = jd.NBest(replace(segment, id=line) for line, segment in enumerate(repeated))
    log_probs = np.array([[h.log_prob for h in s.hypotheses] for s in nbest], np.float32)
    lengths = np.array([[h.length for h in s.hypotheses] for s in nbest], np.float32)
    with tempfile.TemporaryDirectory() as folder:
        nbest.save(path := Path(folder) / "lists.jsonl")
        publish("regressors", [_race(name, log_probs, lengths, path) for name in _REFERENCES])


def _race(name: str, log_probs: np.ndarray, lengths: np.ndarray, path: Path) -> dict[str, Any]:
    def ours() -> object:
        return jax.device_get(jd.hsr(log_probs, lengths, regressor=name))

    def theirs() -> object:
        fit = _REFERENCES[name].fit
        return [
            y - fit(x, y).predict(x) for x, y in zip(lengths[..., None], log_probs, strict=True)
        ]

    first, warm = timed(ours)[0], float(np.median([timed(ours)[0] for _ in range(3)]))
    loop = timed(theirs)[0]
    command = ["-m", "jaxdebias", "rescore", str(path), "--method", f"s-hsr:regressor={name}"]
    whole = timed(
        lambda: subprocess.run([sys.executable, *command], capture_output=True, check=True)
    )
    return {
        "Regressor": name,
        "Warm seconds": warm,
        "scikit-learn seconds": loop,
        "Speed-up": round(loop / warm),
        "Compile seconds": first - warm,
        "Whole command, seconds": whole[0],
    }


if __name__ == "__main__":
    typer.run(main)
