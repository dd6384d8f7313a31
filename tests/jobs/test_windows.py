"""Work that is done in windows equals work that is done at once."""

import itertools
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jaxdebias as jd
from jaxdebias.evaluation.searches import search_file
from jaxdebias.jobs import saved_lists, windows
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.detection import read_records
from jaxdebias.scoring.method import as_method
from jaxdebias.search import engine
from tests.support.processes import random_lines

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens")
QUICK = {"beam_size": 3, "max_length": 6, "batch_size": 2, "method": "length-norm"}


class Stopped(Exception):
    pass


def stop_halfway(done, total):
    if 2 * done > total:
        raise Stopped


@pytest.fixture
def stopped(tiny, tmp_path, monkeypatch):
    """The lines of a job that was stopped halfway."""
    monkeypatch.chdir(tmp_path)
    lines = random_lines(400)
    Path("in").write_text("\n".join(lines) + "\n")
    with pytest.raises(Stopped):
        tiny.translate_file("in", "out", progress=stop_halfway, **QUICK)
    assert not Path("out").exists()
    return lines


@pytest.mark.parametrize("method", ["length-norm", "c-hsr"])
def test_a_stream_equals_a_list(tiny, method):
    lines, options = random_lines(30), QUICK | {"method": method}
    streamed, listed = (
        list(tiny.stream(lines, window=7, **options)),
        tiny.translate(lines, **options),
    )
    assert [t.text for t in streamed] == [t.text for t in listed]
    assert [t.score for t in streamed] == pytest.approx([t.score for t in listed], abs=1e-3)


def test_a_stream_reads_no_further_than_its_window(tiny):
    counter = itertools.count()
    results = tiny.stream((f"Gate {n}" for n in counter), window=4, **QUICK)
    assert len(list(itertools.islice(results, 5))) == 5
    assert next(counter) == 8


def test_threads_share_a_translator(tiny):
    jobs = [random_lines(count) for count in range(5, 13)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda lines: tiny.translate(lines, **QUICK), jobs))
    assert together == [tiny.translate(lines, **QUICK) for lines in jobs]


def test_resuming_repeats_little_work(tiny, stopped, monkeypatch):
    searched, run = [], engine.run_with_retries

    def counted(model, rules, requests, shape):
        searched.extend(requests)
        return run(model, rules, requests, shape)

    monkeypatch.setattr(engine, "run_with_retries", counted)
    tiny.translate_file("in", "out", resume=True, **QUICK)
    resumed = len(searched)
    tiny.translate_file("in", "unbroken", **QUICK)
    assert Path("out").read_bytes() == Path("unbroken").read_bytes()
    assert resumed < 0.75 * (len(searched) - resumed)


def test_resuming_refuses_other_settings_input_or_weights(tiny, stopped, saved):
    with pytest.raises(jd.JaxdebiasError, match="beam_size was 3 and is 4"):
        tiny.translate_file("in", "out", resume=True, **QUICK | {"beam_size": 4})
    Path("other").write_text("\n".join(reversed(stopped)) + "\n")
    with pytest.raises(jd.JaxdebiasError, match="the input was 400 lines"):
        tiny.translate_file("other", "out", resume=True, **QUICK)

    def load(folder):
        return jd.Translator.from_pretrained(folder, source_lang="en", target_lang="fr")

    weights = Path(shutil.copytree(saved("t5").folder, "changed"), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(jd.JaxdebiasError, match="the model was"):
        load("changed").translate_file("in", "out", resume=True, **QUICK)
    moved = load(shutil.copytree(saved("t5").folder, "moved"))
    moved.translate_file("in", "out", resume=True, **QUICK)
    assert Path("out").read_text().count("\n") == 400


def test_starting_afresh_over_saved_work_says_so(tiny, stopped):
    with pytest.warns(jd.JaxdebiasWarning, match="starting afresh"):
        tiny.translate_file("in", "out", **QUICK)
    assert not Path("out.unfinished").exists()


@pytest.mark.parametrize("method", ["c-hsr", "c-hsr:regressor=knn", "s-hsr:regressor=linear"])
def test_shuffled_lists_are_ranked_as_one_corpus(tmp_path, monkeypatch, method):
    rng, path = random.Random(0), tmp_path / "lists"
    rows = [
        f"{line} ||| {' '.join('w' * n)} ||| F0= {cost} ||| {cost}\n"
        for line in range(60)
        for n in rng.sample(range(1, 30), 5)
        for cost in [round(-n * line / 30 - rng.random(), 4)]
    ]
    path.write_text("".join(rng.sample(rows, len(rows))))
    monkeypatch.setattr(windows, "_HYPOTHESES", 200)
    records = read_records(path, "utf-8", Conventions())
    with saved_lists.open_lists(records, None, encoding="utf-8", join_subwords=False) as passes:
        assert len(list(passes())) == 6
        ranked = jd.NBest(itertools.chain(*saved_lists.rank(passes, as_method(method))))
    whole = jd.NBest.load(path).rescore(method)
    assert ranked.best_texts() == whole.best_texts()
    scores = [[h.score for s in nbest for h in s.hypotheses] for nbest in (ranked, whole)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_a_damaged_journal_is_an_error_that_names_it(tiny, stopped, share):
    journal = Path("out.unfinished")
    with journal.open("rb+") as file:
        file.seek(int(share * journal.stat().st_size))
        file.write(b"\xc1" * 5000)
    with pytest.raises(jd.JaxdebiasError, match=r"out\.unfinished is damaged"):
        tiny.translate_file("in", "out", resume=True, **QUICK)
    assert journal.exists()


def test_a_changed_hook_of_the_same_name_is_another_search(tiny, tmp_path):
    def hook_with(penalty):
        return lambda scores, context: scores.at[..., 5].add(-penalty)

    files = [search_file(tiny, ["OK"], tmp_path, logits_hook=hook_with(p)) for p in (1.0, 1.0, 2.0)]
    assert files[0] == files[1] != files[2]
