"""The papers' figures. Each function draws on `ax`, or on a new figure, and returns the axes.

They need the `plots` extra.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxdebias.display import charts
from jaxdebias.display.charts import labelled_axes
from jaxdebias.errors import JaxdebiasError
from jaxdebias.evaluation.tuning import Tuned, weights_in
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.length_fits import fitted_lengths, stage_on_length
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.translate.translation import Scored

__all__ = ["attention", "bleu_by_alpha", "bleu_by_beam", "length_fit", "length_ratios"]

_LONGEST_RATIO = 2.0


def bleu_by_beam(curves: Mapping[str, Mapping[int, float]], *, ax: Axes | None = None) -> Axes:
    """Draw BLEU against beam size, with one line for each method.

    Args:
        curves: `{method: {beam: bleu}}`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    return charts.curves_by_beam(labelled_axes(ax, "Beam size", "BLEU"), curves)


def bleu_by_alpha(curves: Mapping[str, Any] | Tuned, *, ax: Axes | None = None) -> Axes:
    """Draw BLEU against alpha, with one line for each setting.

    Args:
        curves: `{name: {alpha: bleu}}`. What `tune` returns, or its `trials`, may stand for a
            curve, or for the whole.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    if isinstance(curves, Tuned) or any(isinstance(value, Real) for value in curves.values()):
        curves = {"Trials": curves}
    series = {name: _by_alpha(curve) for name, curve in curves.items()}
    return charts.curves(labelled_axes(ax, "Alpha", "BLEU"), series)


def _by_alpha(curve: Mapping[Any, float] | Tuned) -> Mapping[float, float]:
    """Turn trials into a curve: the best score at each alpha of the last stage that tuned one."""
    trials: Mapping[Any, float] = curve.trials if isinstance(curve, Tuned) else curve
    if not any(isinstance(key, str) for key in trials):
        return trials
    # Trials are grouped by their stages, since each varies only its last stage's weights.
    tried: dict[tuple[str, ...], dict[float, float]] = {}
    for spec, score in trials.items():
        names = tuple(part.partition(":")[0] for part in spec.split())
        if (alpha := weights_in(spec).get(f"{names[-1]}.alpha")) is not None:
            best = tried.setdefault(names, {})
            best[alpha] = max(score, best.get(alpha, score))
    if not tried:
        raise JaxdebiasError("these trials have no alpha to draw")
    varied = [best for best in tried.values() if len(best) > 1]
    return (varied or list(tried.values()))[-1]


def length_ratios(
    systems: Mapping[str, Sequence[str] | NBest],
    references: Sequence[str],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of output length over reference length, in characters.

    Args:
        systems: Each system's outputs or lists, by name.
        references: One text for each line.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        JaxdebiasError: If the line counts differ.
    """
    ratios = {}
    for name, output in systems.items():
        texts = output.best_texts() if isinstance(output, NBest) else output
        if len(texts) != len(references):
            raise JaxdebiasError(
                f"{name} has {len(texts):,} lines, but there are {len(references):,} references"
            )
        pairs = zip(texts, references, strict=True)
        ratios[name] = [min(len(t) / len(r), _LONGEST_RATIO) for t, r in pairs if r]
    ax = labelled_axes(ax, f"Output over reference length, capped at {_LONGEST_RATIO:g}", "Lines")
    return charts.histograms(ax, ratios, np.arange(-0.05, _LONGEST_RATIO + 0.1, 0.1))


def length_fit(
    segment: Segment | NBest,
    method: str | None = None,
    *,
    fit: LinearFit | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw log-probabilities against length, with HSR's fit and the winners.

    Args:
        segment: One list. For C-HSR, all the lists, or else one list and a `fit`.
        method: `s-hsr` or `c-hsr`, with any regressor. By default, the one that suits the lists.
        fit: A line that C-HSR found on other lists.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        JaxdebiasError: For another method, or an empty list.
    """
    nbest = NBest([segment]) if isinstance(segment, Segment) else segment
    stage = stage_on_length(method or ("c-hsr" if fit or len(nbest) > 1 else "s-hsr"))
    if len(nbest) > 1 and not stage.needs_all_lists:
        raise JaxdebiasError("s-hsr has a fit for each list, so give one, such as nbest[0]")
    if not (nbest := NBest(each for each in nbest if each.can_be_ranked)):
        raise JaxdebiasError("there are no hypotheses to draw")
    fitted = {n: value for own in fitted_lengths(nbest, stage, fit) for n, value in own.items()}

    ax, is_one = labelled_axes(ax, "Length in tokens", "Log-probability"), len(nbest) == 1
    points = np.array([(h.length, h.log_prob) for each in nbest for h in each.hypotheses])
    drawn = {
        "Candidates": ax.plot(*points.T, ".", color="0.6", markersize=6 if is_one else 1),
        f"Fit ({stage.regressor})": ax.plot(*zip(*sorted(fitted.items()), strict=True), zorder=3),
    }
    rankings = {"raw": nbest.rescore("raw"), stage.name.upper(): nbest.rescore(stage, fit=fit)}
    for (name, ranked), marker in zip(rankings.items(), "X*", strict=True):
        best = np.array([(s.hypotheses[0].length, s.hypotheses[0].log_prob) for s in ranked])
        drawn[f"Winner by {name}"] = ax.plot(*best.T, marker, markersize=12 if is_one else 4)
    return charts.add_legend(ax, [line for (line,) in drawn.values()], drawn)


def attention(scored: Scored, *, ax: Axes | None = None) -> Axes:
    """Draw a translation's attention map, under the coverage of each source token.

    Args:
        scored: From `Translator.score`, or a translation's `details`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        JaxdebiasError: If the source is empty.
    """
    rows, columns = scored.attention.shape
    if not columns:
        raise JaxdebiasError("the source is empty, so there is no attention to draw")
    size = (min(3.5 + 0.25 * columns, 20), min(3 + 0.22 * rows, 20))
    ax = labelled_axes(ax, "Source", "Target", size)
    image = ax.imshow(scored.attention, cmap="Blues", vmin=0, aspect="auto")
    ax.set_xticks(range(columns), scored.source_pieces, rotation=90, parse_math=False)
    ax.set_yticks(range(rows), scored.target_pieces, parse_math=False)
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="Attention")

    above = ax.inset_axes((0, 1.03, 1, 0.22), xlim=ax.get_xlim(), xticks=[], ylabel="Coverage")
    above.bar(range(columns), scored.coverage)
    return ax
