"""The papers' figures. Each function draws on `ax`, or on a new figure, and returns the axes.

They need the `plots` extra.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from jaxdebias.errors import JaxdebiasError
from jaxdebias.evaluation.tuning import Tuned, weights_in
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.scoring.hsr import SentenceHSR
from jaxdebias.scoring.method import as_method
from jaxdebias.translate.translation import Scored

__all__ = ["attention", "bleu_by_alpha", "bleu_by_beam", "length_fit", "length_ratios"]

_X = TypeVar("_X", int, float)

_MARKERS = "osD^vP*X"
_LONGEST_RATIO = 2.0


def bleu_by_beam(curves: Mapping[str, Mapping[int, float]], *, ax: Axes | None = None) -> Axes:
    """Draw BLEU against beam size, with one line for each method.

    Args:
        curves: `{method: {beam: bleu}}`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    ax = _draw_curves(curves, _axes(ax, "Beam size", "BLEU"))
    beams = sorted({beam for curve in curves.values() for beam in curve})
    ax.set_xscale("log")
    ax.set_xticks(beams, map(str, beams))
    ax.minorticks_off()
    return ax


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
    return _draw_curves(
        {name: _by_alpha(curve) for name, curve in curves.items()}, _axes(ax, "Alpha", "BLEU")
    )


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
    return [*tried.values(), *(best for best in tried.values() if len(best) > 1)][-1]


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
    ax = _axes(ax, f"Output over reference length, capped at {_LONGEST_RATIO:g}", "Lines")
    for name, output in systems.items():
        texts = output.best_texts() if isinstance(output, NBest) else output
        if len(texts) != len(references):
            raise JaxdebiasError(
                f"{name} has {len(texts):,} lines, but there are {len(references):,} references"
            )
        ratios = [len(t) / len(r) for t, r in zip(texts, references, strict=True) if r]
        edges = np.arange(-0.05, _LONGEST_RATIO + 0.1, 0.1)
        counts, _ = np.histogram(np.minimum(ratios, _LONGEST_RATIO), edges)
        ax.stairs(counts, edges, linewidth=1.8)
    _add_legend(ax, ax.patches[-len(systems) :], systems)
    return ax


def length_fit(segment: Segment, method: str = "s-hsr", *, ax: Axes | None = None) -> Axes:
    """Draw one list's log-probabilities against length, with S-HSR's fit and the winners.

    Args:
        segment: The list.
        method: `s-hsr`, with any regressor.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        JaxdebiasError: For another method, or an empty list.
    """
    (stage, *others) = as_method(method).stages
    if others or not isinstance(stage, SentenceHSR) or stage.on != "length":
        raise JaxdebiasError(f"length_fit draws s-hsr on length alone, not {method!r}")
    if not segment.hypotheses:
        raise JaxdebiasError(f"id {segment.id} has no hypotheses to draw")
    nbest = NBest([segment])
    residuals = nbest.rescore(stage.replace(alpha=1.0))[0].hypotheses
    fitted = sorted({h.length: h.log_prob - (h.score or 0) for h in residuals}.items())

    ax = _axes(ax, "Length in tokens", "Log-probability")
    points = [(h.length, h.log_prob) for h in residuals]
    drawn = {
        "Candidates": ax.plot(*zip(*points, strict=True), ".", color="0.6"),
        f"Fit ({stage.regressor})": ax.plot(*zip(*fitted, strict=True)),
    }
    for name, ranking, marker in (("raw", "raw", "X"), ("S-HSR", stage, "*")):
        best = nbest.rescore(ranking)[0].hypotheses[0]
        drawn[f"Winner by {name}"] = ax.plot(best.length, best.log_prob, marker, markersize=12)
    _add_legend(ax, [line for (line,) in drawn.values()], drawn)
    return ax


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
    ax = _axes(ax, "Source", "Target", size)
    image = ax.imshow(scored.attention, cmap="Blues", vmin=0, aspect="auto")
    ax.set_xticks(range(columns), scored.source_pieces, rotation=90, parse_math=False)
    ax.set_yticks(range(rows), scored.target_pieces, parse_math=False)
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="Attention")

    above = ax.inset_axes((0, 1.03, 1, 0.22), xlim=ax.get_xlim(), xticks=[], ylabel="Coverage")
    above.bar(range(columns), scored.coverage)
    return ax


def _axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (6.4, 4)) -> Axes:
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.3)
    return ax


def _draw_curves(curves: Mapping[str, Mapping[_X, float]], ax: Axes) -> Axes:
    lines = [
        ax.plot(*np.reshape(sorted(curve.items()), (-1, 2)).T, marker=_MARKERS[i % len(_MARKERS)])
        for i, curve in enumerate(curves.values())
    ]
    _add_legend(ax, [line for (line,) in lines], curves)
    return ax


def _add_legend(ax: Axes, handles: Sequence, names: Iterable[str]) -> None:
    """Show the names as typed. As labels, Matplotlib would hide `_this` and typeset `$that$`."""
    for text in ax.legend(handles, list(names)).get_texts():
        text.set_parse_math(False)
