"""What the ways to extend the product cost: a search term, many weights, and forced scoring."""

import functools
import warnings

import jax.numpy as jnp
import numpy as np
import typer
from jaxtyping import Array

import jaxdebias as jd
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, ratio, timed
from jaxdebias.evaluation import mert
from jaxdebias.evaluation.metrics import Metrics
from jaxdebias.evaluation.objective import Objective


class Coverage(jd.SearchTerm):
    """The coverage score of Li et al. 2018. Each step adds what the score has gained."""

    beta: float = 0.2

    def start(self, step: jd.SearchStep) -> tuple[Array, Array]:
        return jnp.zeros_like(step.attention), jnp.zeros_like(step.log_prob)  # type: ignore[arg-type]

    def before_token(self, state: tuple[Array, Array], step: jd.SearchStep) -> tuple[tuple, Array]:
        assert step.attention is not None
        received, earlier = state[0] + step.attention, state[1]
        score = jnp.log(jnp.maximum(received, self.beta)).sum(2, where=step.source_mask[:, None])
        return (received, score), score - earlier


def main(data: Data = None, sentences: int = 20, beam: int = 32, repeats: int = 3) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    translator = jd.Translator.from_pretrained(MODEL, source_lang="en", target_lang="fr")
    search = functools.partial(translator.search, newstest(data, sentences)[0], beam_size=beam)
    works = {
        "built in": functools.partial(search, method="cs:alpha=0.2,beta=0.2"),
        "own": functools.partial(search, method="add:coverage=0.25", terms=[Coverage(weight=0.25)]),
    }
    built_in, own = (work() for work in works.values())
    same = sum(
        [h.text for h in a.hypotheses] == [h.text for h in b.hypotheses]
        for a, b in zip(built_in, own, strict=True)
    )
    seconds = in_turns(works, repeats)
    forced = functools.partial(own.with_feature, "again", translator.scorer())
    forced()
    results = {
        "Coverage as a term: lists equal to the built-in's": f"{same} of {sentences}",
        "Its speed over the built-in's": ratio(seconds["built in"], seconds["own"]),
        "Forced scoring of those lists": f"{timed(forced)[0]:.1f} s",
        "MERT: 8 weights, 3,000 synthetic lists of 200": f"{_mert_seconds():.0f} s",
    }
    publish("own-ideas", [{"What": what, "Result": result} for what, result in results.items()])


def _mert_seconds(shape: tuple[int, int] = (3000, 200)) -> float:
    """Every feature is a noisy sign of how many n-grams match."""
    rng = np.random.default_rng(0)
    quality = rng.normal(size=shape)
    share = (1 / (1 + np.exp(-0.3 * quality)))[..., None] ** np.arange(1, 5)
    counts = np.broadcast_to(25 - np.arange(4), share.shape)
    lengths = np.full((*shape, 2), 25)
    statistics = np.concatenate([lengths, rng.binomial(counts, share), counts], axis=2)
    base, *features = quality + 3 * rng.normal(size=(9, *shape))
    bleu = Objective("bleu", Metrics(["a"], lines=1), None).scores
    return timed(lambda: mert.optimize(mert.Problem(base, np.stack(features), statistics, bleu)))[0]


if __name__ == "__main__":
    typer.run(main)
