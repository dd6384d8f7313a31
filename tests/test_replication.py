"""The studies in `benchmarks/papers`, against published figures and sacreBLEU."""

import pytest
import sacrebleu

from benchmarks.corpora import Corpus
from benchmarks.papers.correlations import PARTS, correlations
from benchmarks.papers.rerankers import FIXED, TUNED, shortfalls
from benchmarks.papers.study import Study, verdict

PUBLISHED = {
    "en-de": [-0.06, -0.11, -0.15, -0.18, -0.18, -0.18],
    "en-zh": [-0.07, -0.12, -0.08, -0.09, -0.00, -0.02],
    "ro-en": [-0.20, -0.15, -0.20, -0.14, -0.25, -0.18],
    "et-en": [-0.09, -0.13, -0.09, -0.10, -0.11, -0.11],
    "ne-en": [-0.12, -0.02, -0.12, -0.05, -0.09, -0.01],
    "si-en": [-0.14, -0.06, -0.11, -0.05, -0.17, -0.07],
    "ru-en": [0.07, -0.07, 0.00, -0.10, -0.01, -0.16],
}


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
@pytest.mark.parametrize("pair", PUBLISHED)
def test_the_correlations_of_length_and_quality_are_the_published_ones(data, pair):
    found = [value for part in PARTS for value in correlations(data / "mlqe", pair, part)]
    assert [round(value, 2) for value in found] == PUBLISHED[pair]


def test_a_comparison_gives_sacrebleus_difference_and_no_spread_between_equals():
    references = ("a b c d e", "f g h i j k", "l m n o")
    corpus = Corpus("toy", "", "en", "de", references, references)
    study = Study("toy", corpus, corpus)
    worse = ["a b c d x", "f g h i", "l m n o"]
    study.compare(1, "", list(references), worse)
    study.compare(1, "", worse, worse)
    gap = 100 - sacrebleu.corpus_bleu(worse, [references]).score
    assert study.claims[0]["95% interval"].startswith(f"{gap:+.2f} ")
    assert study.claims[1]["95% interval"] == "+0.00 (+0.00 to +0.00)"


@pytest.mark.parametrize(
    ("low", "high", "more", "less", "level"),
    [
        (0.1, 0.9, "holds", "fails", "holds"),
        (-0.2, 0.3, "too close to tell", "too close to tell", "holds"),
        (-1.5, -0.5, "fails", "holds", "too close to tell"),
        (-3.0, -1.1, "fails", "holds", "fails"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, more, less, level):
    found = [verdict(low, high, expected) for expected in ("more", "less", "level")]
    assert found == [more, less, level]


def test_a_fixed_reranker_is_measured_against_the_best_tuned_method_of_each_case():
    level = dict.fromkeys([*FIXED, *(f"tuned {method}" for method in TUNED)], 30.0)
    cases = [level | {"tuned gnmt": 31.0, "raw": 20.0}, level | {"raw": 32.0}]
    gaps = shortfalls(cases)
    assert (gaps["raw"], gaps["s-hsr"]) == ((-11, -4.5), (-1, -0.5))
