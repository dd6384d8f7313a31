import random
import tracemalloc

import pytest
import sacrebleu
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

import jaxdebias as jd
from jaxdebias.evaluation.grid import grid_search
from jaxdebias.scoring.stage import Range

SOURCES = ["the cat sat on the mat", "it rains a lot in May", "Ada Lovelace", "we all go home now"]
REFERENCES = [
    "le chat est sur le tapis",
    "il pleut beaucoup en mai",
    "Ada Lovelace",
    "nous rentrons tous chez nous",
]
OUTPUTS = ["the cat sat on le tapis", "", "Ada Lovelace", "nous rentrons tous " * 3]


def test_scores_equal_sacrebleus_and_faults_are_counted():
    second = [text.upper() for text in OUTPUTS[:1]] + REFERENCES[1:]
    report = jd.evaluate(
        OUTPUTS, [REFERENCES, second], sources=SOURCES, lowercase=True, tokenize="intl"
    )
    (system,) = report.systems
    bleu = sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES, second], lowercase=True, tokenize="intl")
    assert (system.bleu.value, system.length_ratio) == (bleu.score, bleu.ratio)
    assert system.chrf.value == sacrebleu.corpus_chrf(OUTPUTS, [REFERENCES, second]).score
    assert "case:mixed" in report.signatures["chrF"]
    assert (system.empty, system.copied, system.looping) == (1, 0, 1)  # A reference copies too.
    assert jd.evaluate(OUTPUTS, REFERENCES, sources=SOURCES).systems[0].copied == 1
    assert "nrefs:2|case:lc|eff:no|tok:intl" in report.signatures["BLEU"]


def test_paired_bootstrap():
    systems = {"base": OUTPUTS * 9, "same": OUTPUTS * 9, "perfect": REFERENCES * 9}
    base, same, perfect = jd.evaluate(systems, REFERENCES * 9).systems
    assert (base.bleu.p_value, same.bleu.p_value, same.chrf.p_value) == (None, 1, 1)
    assert perfect.bleu.p_value < 0.01 < base.bleu.interval


def test_the_oracle_picks_the_best_of_each_list():
    texts = [[output, reference] for output, reference in zip(OUTPUTS, REFERENCES, strict=True)]
    nbest = jd.NBest.from_lists(texts, [[-1, -2]] * 4, [[2, 2]] * 4, sources=SOURCES)
    best, oracle = jd.evaluate(nbest, REFERENCES, oracle=True).systems
    assert (best.copied, oracle.copied, round(oracle.bleu.value)) == (1, 0, 100)


@pytest.mark.parametrize(
    ("text", "language", "tokenizer"),
    [
        ("我们明天去北京。", None, "zh"),
        ("私は明日東京へ行きます。", None, "ja-mecab"),
        ("a b", "zho_Hans", "zh"),
    ],
)
def test_the_tokenizer_follows_the_target(text, language, tokenizer):
    if tokenizer == "ja-mecab":
        pytest.importorskip("MeCab")
    assert (
        f"tok:{tokenizer}" in jd.evaluate([text], [text], target_lang=language).signatures["BLEU"]
    )


def test_all_outputs_empty():
    assert jd.evaluate([""] * 4, REFERENCES).systems[0].bleu.value == 0


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (REFERENCES[:3], "has 3 lines, but there are 4"),
        ([*REFERENCES, ""], "blank lines count"),
        ([[r, r] for r in REFERENCES], "transposed"),
    ],
)
def test_references_that_do_not_line_up(references, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        jd.evaluate(OUTPUTS, references)


def test_the_grid_extends_at_an_edge_up_to_a_hard_bound():
    ranges = {"w": Range(0.5, 1.0, 0.1), "alpha": Range(0.1, 0.5, 0.1, 1.0, reaches_high=False)}
    best = grid_search(lambda point: point["alpha"] - (point["w"] - 1.7) ** 2, ranges)
    assert best == {"w": 1.7, "alpha": 0.9}


def test_a_flat_grid_does_not_grow():
    tried = []
    grid_search(lambda point: tried.append(point["w"]) or 0, {"w": Range(0.5, 0.9, 0.1)})
    assert sorted(tried) == [0.5, 0.6, 0.7, 0.8, 0.9]


def covered_lists():
    """The reference wins only when a token is worth between 0.75 and 0.85."""
    hypotheses = (
        jd.Hypothesis("le chat", -1.0, 3, coverage=(1.0, 0.1)),
        jd.Hypothesis(REFERENCES[0], -4.0, 7, coverage=(1.0, 1.0)),
        jd.Hypothesis(REFERENCES[0] + " rouge", -4.85, 8, coverage=(1.0, 1.0)),
    )
    return jd.NBest([jd.Segment(id=0, source_length=2, hypotheses=hypotheses)])


def test_tuning_a_reranker_finds_the_only_good_weight():
    tuned = jd.tune("word-reward", covered_lists(), REFERENCES[:1])
    assert (tuned.spec, round(tuned.score)) == ("word-reward:gamma=0.8", 100)


@pytest.mark.parametrize(
    ("method", "log_probs", "message"),
    [
        ("word-reward", [-1.0, -1.2], "lower bound of word-reward's gamma, at 0,"),
        ("cs:beta=0.2", [-9.0, -1.0], "upper bound of cs's alpha, at 0.9,"),
    ],
)
def test_tuning_says_when_it_ends_on_a_bound(method, log_probs, message):
    """Each step of the weight towards its bound lets one more reference win."""
    right, wrong = log_probs

    def segment(line, share):
        hypotheses = (
            jd.Hypothesis(REFERENCES[0], right * share, 7, coverage=(1.0,)),
            jd.Hypothesis("x", wrong * share, 11, coverage=(0.3,)),
        )
        return jd.Segment(id=line, source_length=1, hypotheses=hypotheses)

    nbest = jd.NBest(map(segment, range(3), (0.3, 0.5, 1.0)))
    with pytest.warns(jd.JaxdebiasWarning, match=message):
        jd.tune(method, nbest, REFERENCES[:1] * 3)


def test_a_combination_starts_from_its_parts_and_keeps_fixed_keys():
    tuned = jd.tune("ln+cs:beta=0.2", covered_lists(), REFERENCES[:1])
    names = [spec.partition(":")[0] for spec in tuned.trials]
    assert list(dict.fromkeys(names)) == ["gnmt", "cs", "ln+cs"]
    assert names.count("ln+cs") < names.count("gnmt") * names.count("cs") / 2
    assert all("beta=0.2" in spec for spec in tuned.trials if "cs" in spec)
    assert tuned.spec.endswith("search=false")
    assert covered_lists().rescore(tuned.spec).best_texts() == REFERENCES[:1]


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
def test_tuning_a_search_score_decodes_again_and_resumes(tiny, tmp_path, monkeypatch):
    searches, search = [], tiny.search

    def counted(sources, **options):
        if len(searches) == 3:
            searches.append("stopped")
            raise KeyboardInterrupt
        searches.append(str(options["method"]))
        return search(sources, **options)

    monkeypatch.setattr(tiny, "search", counted)
    options = {"translator": tiny, "work_dir": tmp_path, "beam_size": 4, "max_length": 10}
    with pytest.raises(KeyboardInterrupt):
        jd.tune("cs:beta=0.2", ["OK"], ["la maison"], metric="chrf", **options)
    tuned = jd.tune("cs:beta=0.2", ["OK"], ["la maison"], metric="chrf", **options)
    searches.remove("stopped")
    assert sorted(searches) == sorted(tuned.trials)
    assert tuned.score == max(tuned.trials.values())


@pytest.mark.parametrize("text", ["le ch@@ at", "▁le ▁ch at"])
def test_subwords_that_were_left_unjoined_get_a_warning(text):
    nbest = jd.NBest.from_lists([[text]], [[-1.0]], [[4]])
    with pytest.warns(jd.JaxdebiasWarning, match="--join-subwords"):
        jd.evaluate(nbest, ["le chat"])
    with pytest.warns(jd.JaxdebiasWarning, match="--join-subwords"):
        jd.tune("raw", nbest, ["le chat"])
    assert jd.evaluate(nbest.join_subwords(), ["le chat"]).systems[0].chrf.value == 100


def noisy_corpus(lines):
    rng, words = random.Random(0), [f"w{number}" for number in range(300)]
    references = [rng.choices(words, k=22) for _ in range(lines)]

    def noisy():
        return [" ".join(w if rng.random() < 0.7 else "x" for w in line) for line in references]

    return {"a": noisy(), "b": noisy()}, [" ".join(line) for line in references]


def test_the_bootstrap_is_sacrebleus_for_any_number_of_resamples():
    systems, references = noisy_corpus(301)
    metrics = {"BLEU": BLEU(references=[references]), "chrF": CHRF(references=[references])}
    signatures, results = PairedTest([*systems.items()], metrics, None, "bs", n_samples=200)()
    report = jd.evaluate(systems, references, resamples=200)
    assert report.signatures["BLEU"] == str(signatures["BLEU"])
    for ours, theirs in ((report.systems[1].bleu, "BLEU"), (report.systems[1].chrf, "chrF2")):
        right = results[theirs][1]
        assert (ours.value, ours.interval, ours.p_value) == pytest.approx(
            (right.score, right.ci, right.p_value), abs=1e-4
        )


def test_memory_does_not_follow_the_resamples_or_the_references_ngrams():
    systems, references = noisy_corpus(1200)
    tracemalloc.start()
    jd.evaluate(systems, references)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20


@pytest.mark.parametrize(
    ("code", "tokenizer"), [("yue_Hant", "zh"), ("zh-Latn", "13a"), ("th", "char")]
)
def test_the_tokenizer_follows_the_script(code, tokenizer):
    assert f"|tok:{tokenizer}|" in jd.evaluate(["a"], ["a"], target_lang=code).signatures["BLEU"]


def test_tokenised_output_gets_our_own_warning(caplog):
    with pytest.warns(jd.JaxdebiasWarning, match="look tokenised"):
        jd.evaluate(["Yes ."] * 100, ["Yes."] * 100)
    assert "force" not in caplog.text


def test_a_name_stays_text_in_the_table():
    header, _, row, *_ = str(jd.evaluate({"a|b\x1b[2J": ["x"]}, ["x"])).splitlines()
    assert row.startswith(r"| a\|b\x1b\[2J |")
    assert row.count(" | ") == header.count(" | ")
