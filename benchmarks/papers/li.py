"""Li et al.: each search score crossed with each reranker, and the shortfall in length."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.papers import checks
from benchmarks.papers.study import Study, resamples
from benchmarks.quality.saved import compared, decoded

SEARCHES = {name: name for name in ("raw", "cs", "ln+cs", "ln+cs:shared=true")}
"""The spec of each search. Its open weights are tuned, which takes a search for each setting."""
AS_PUBLISHED = {"raw": "raw", "cs": "cs:alpha=0.3,beta=0.2"}
_RERANKERS = ("raw", "gnmt", "cp", "cs", "ln+cp", "ln+cs", "ln+cs:shared=true", "ln+cp+cs")
LENGTH_BINS = 4

Outputs = dict[tuple[str, str], list[str]]
"""By search, then reranker."""


def run(study: Study, beams: Sequence[int], searches: Mapping[str, str] = SEARCHES) -> None:
    """All weights are tuned once, at the narrowest beam, as in the paper."""
    first = min(beams)
    steering = {name: study.tuned(spec, beam_size=first) for name, spec in searches.items()}
    lists = decoded(study.dev, first)
    rerankers = {name: study.tuned(name, lists) for name in _RERANKERS}
    methods = {
        f"{search} {name}": spec if name == search else f"{spec} {reranker}"
        for search, spec in steering.items()
        for name, reranker in rerankers.items()
    }
    table = compared(study.test, methods, sorted(beams))
    bleu = {(cell["method"], cell["beam"]): cell["bleu"] for cell in table.records()}
    rows = [
        {"Beam": beam, "Search": search} | {n: bleu[f"{search} {n}", beam] for n in rerankers}
        for beam in sorted(beams)
        for search in steering
    ]
    outputs = {(s, n): table.outputs[f"{s} {n}"][max(beams)] for s in steering for n in rerankers}
    study.publish("coverage", rows)
    roles = {"Search": steering, "Reranker": rerankers}
    weights = [{"Role": r, "Spec": f"`{s}`"} for r, specs in roles.items() for s in specs.values()]
    study.publish("coverage-weights", weights)
    _claims(study, outputs, max(beams))
    systems = {name: outputs["raw", name] for name in ("raw", "gnmt", "cp", "cs")}
    checks.faults(study, "coverage", systems | {"cs in the search": outputs["cs", "cs"]})
    checks.search_errors(study, steering["cs"], max(beams))
    _shortfall(study, outputs, max(beams))


def _claims(study: Study, outputs: Outputs, beam: int) -> None:
    for name in ("gnmt", "cp", "cs"):
        what = f"cs in the search - {name} as a reranker, beam {beam}"
        study.compare(6, what, outputs["cs", "cs"], outputs["raw", name])
    for name in ("gnmt", "cp"):
        what = f"{name} on cs lists - on raw lists, beam {beam}"
        study.compare(6, what, outputs["cs", name], outputs["raw", name])
    forms = "ln+cs:shared=true", "ln+cs"
    searched = all((name, name) in outputs for name in forms)
    shared, separate = (outputs[name if searched else "raw", name] for name in forms)
    role = "in the search" if searched else "as a reranker"
    study.compare(8, f"ln+cs {role}, shared - separate, beam {beam}", shared, separate)


def _shortfall(study: Study, outputs: Outputs, beam: int) -> None:
    def words(texts: Sequence[str]) -> np.ndarray:
        return np.array([len(text.split()) for text in texts])

    source, reference = words(study.test.sources), words(study.test.references)
    bins = np.array_split(np.argsort(source, kind="stable"), LENGTH_BINS)
    systems = {name: outputs["raw", name] for name in ("raw", "gnmt", "cp")}
    systems["cs in the search"] = outputs["cs", "cs"]
    short = {name: reference - words(texts) for name, texts in systems.items()}

    ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    for (name, gaps), marker in zip(short.items(), "osD^", strict=True):
        sizes, means = zip(*((source[b].mean(), gaps[b].mean()) for b in bins), strict=True)
        ax.plot(sizes, means, marker=marker, label=name)
    ax.set(xlabel="Source words, by quartile", ylabel=f"Words short of the reference, beam {beam}")
    ax.grid(alpha=0.3)
    ax.legend()
    study.save("shortfall", ax)

    def means_of(values: np.ndarray) -> np.ndarray:
        return resamples(len(values)) @ values / len(values)

    shortest, longest = short["raw"][bins[0]], short["raw"][bins[-1]]
    what = "Words short, longest quartile - shortest, raw"
    growth = means_of(longest) - means_of(shortest)[::-1]  # Reversed, so that draws are unpaired.
    study.note(7, what, longest.mean() - shortest.mean(), growth)
    for name in ("raw", "gnmt", "cp"):
        gain = (short[name] - short["cs in the search"])[bins[-1]]
        study.note(7, f"Words short, {name} - cs, longest quartile", gain.mean(), means_of(gain))
