"""Figures and notebook tables show the right numbers, and keep text as text."""

import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias import plots

AWKWARD = "_<script>[red] $x^$ & =1+1"


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn_texts(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return set(ElementTree.fromstring(svg.getvalue()).itertext())


@pytest.mark.parametrize("draw", [plots.bleu_by_beam, plots.bleu_by_alpha])
def test_curves_are_sorted_and_named(draw):
    ax = draw({AWKWARD: {200: 19.0, 4: 32.8}})
    assert ax.lines[0].get_xydata().tolist() == [[4, 32.8], [200, 19.0]]
    assert {AWKWARD, "BLEU"} <= drawn_texts(ax)


def test_the_histogram_counts_empty_equal_and_overlong_outputs():
    ax = plots.length_ratios({AWKWARD: ["", "abcd", "abcd", "a" * 99, "x"]}, ["wxyz"] * 4 + [""])
    counts = ax.patches[0].get_data().values
    assert (counts[0], counts[10], counts[-1], counts.sum()) == (1, 2, 1, 4)
    assert AWKWARD in drawn_texts(ax)
    with pytest.raises(jd.JaxdebiasError, match="ours has 1 lines"):
        plots.length_ratios({"ours": ["a"]}, ["a", "b"])


def test_the_drawn_fit_is_the_least_squares_line_whatever_the_alpha():
    lengths, log_probs = [1, 4, 5, 9], [-1.0, -1.5, -4.0, -5.0]
    (segment,) = jd.NBest.from_lists([list("abcd")], [log_probs], [lengths])
    _, fit, raw, hsr = plots.length_fit(segment, "s-hsr:regressor=linear,alpha=0.9").lines
    expected = np.polyval(np.polyfit(lengths, log_probs, 1), lengths)
    np.testing.assert_allclose(fit.get_ydata(), expected, atol=1e-5)
    assert (raw.get_xdata()[0], hsr.get_xdata()[0]) == (1, 4)
    with pytest.raises(jd.JaxdebiasError, match="on length alone"):
        plots.length_fit(segment, "gnmt")


def test_the_attention_map_has_its_column_sums_above_it():
    weights = np.array([[0.9, 0.1], [0.9, 0.1]])
    ax = plots.attention(jd.Scored((5, 1), ("$y^$", "</s>"), (AWKWARD, "b"), np.zeros(2), weights))
    assert [bar.get_height() for bar in ax.child_axes[0].patches] == [1.8, 0.2]
    assert {AWKWARD, "$y^$", "</s>"} <= drawn_texts(ax)


def cells(shown):
    return [cell.text for cell in ElementTree.fromstring(shown._repr_html_()).iter("td")]


def test_notebook_tables_hold_text_as_text():
    nbest = jd.NBest.from_lists([[AWKWARD]], [[-1.5]], [[3]], sources=["<b>"])
    assert {AWKWARD, "<b>", "-1.50"} <= set(cells(nbest))
    assert cells(jd.evaluate({AWKWARD: ["a b c d"]}, ["a b c d"]))[:2] == [AWKWARD, "100.00"]


def test_a_large_nbest_shows_only_its_start():
    nbest = jd.NBest.from_lists([["a"] * 50] * 50, [[-1.0] * 50] * 50, [[2] * 50] * 50)
    assert cells(nbest).count("a") == 25
    assert "50 lists and 2,500 hypotheses" in nbest._repr_html_()
