from collections import OrderedDict

import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.search import programs
from jaxdebias.search.engine import Engine
from jaxdebias.search.requests import FuzzyTarget, Request
from jaxdebias.search.terms.fuzzy_votes import FuzzyVotes
from jaxdebias.search.token_scores import summarize
from jaxdebias.translate.memory import memory as memories

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
MEMORY = {
    "The red car is in the garage.": "La bagnole rouge est au garage.",
    'could not open 3 files in "%s"': "impossible d'ouvrir 3 fichiers dans « %s »",
    "The printer is not connected to the network.": "L'imprimante n'est pas reliée au réseau.",
    "Hello. Goodbye.": "Salut, et adieu !",
}
NEAR = "The blue car is in the garage."


def test_votes_worked_out_on_paper():
    term = FuzzyVotes(places=4, by_context=(0.0, 0.5, 1.0), doubt=1.0, tolerance=0.0)
    example = FuzzyTarget([2, 3, 1], np.log([0.5, 0.2, 0.1]).tolist(), weight=4.0)
    inputs = term.prepare([Request([], range(0), 0, 4, fuzzy_targets=[example])], 1)
    model = np.array([0.2, 0.3, 0.4, 0.1], np.float32)
    step = jd.SearchStep(
        jnp.array([[[2, 0], [0, 0]]]), jnp.array([1]), *[None] * 3, jnp.zeros((1, 2)), None, None,
        jnp.log(jnp.tile(model, (1, 2, 1))), inputs,
    )  # fmt: skip
    state, _ = term.before_token(term.start(step), step)
    edited = term.edit(state, step, summarize(step.token_scores), None).scores
    followed, strayed = np.exp(edited.scores[0] - edited.log_sum_exp[0, :, None])
    # Token 3 has one token of context, and is half as likely as its bar. So its vote is
    # 4 * 0.5 * 0.5, and its own probability shrinks by 0.5 ** 0.5.
    right = np.array([0.2, 0.3, 0.4, 1 + 0.1 * 0.5**0.5])
    np.testing.assert_allclose(followed, right / right.sum(), rtol=1e-5)
    np.testing.assert_allclose(strayed, model, rtol=1e-5)
    np.testing.assert_array_equal(edited.peaks[..., 0], edited.scores.max(axis=2))


def test_an_exact_match_is_returned_as_it_is_with_no_search(tiny, monkeypatch):
    monkeypatch.setattr(Engine, "_run", lambda *_: pytest.fail("it searched"))
    lines = ["  Hello. Goodbye.", "The red car is in the garage. The red car is in the garage."]
    for options in ({}, {"method": "c-hsr"}, {"samples": 2}, {"details": True}):
        whole, twice = tiny.translate(lines, translation_memory=MEMORY, **options)
        assert (whole.text, whole.log_prob) == ("  Salut, et adieu !", 0)
        assert whole.matches == (jd.MemoryMatch("Hello. Goodbye.", "Salut, et adieu !", 1),)
        assert twice.text == "La bagnole rouge est au garage. La bagnole rouge est au garage."


def test_an_entry_whose_sentences_cannot_be_paired_brings_in_no_text(t5_small):
    memory = {"The door is open. We leave at 5.": "La porte est ouverte et nous partons à 5 h."}
    result = t5_small.translate("The door is open. We stay here.", translation_memory=memory)
    assert result.text == t5_small.translate("The door is open. We stay here.").text


def test_near_matches_lend_their_words_but_the_source_decides_what_differs(t5_small):
    lines = [NEAR, 'could not open 7 files in "%d"', "The printer is connected to the network."]
    car, files, printer = t5_small.translate(lines, translation_memory=MEMORY)
    assert car.text == "La bagnole bleue est au garage."
    assert files.text == "impossible d'ouvrir 7 fichiers dans « %d »"
    assert printer.text.startswith("L'imprimante est ")
    assert "pas" not in printer.text
    assert car.matches[0] == ("The red car is in the garage.", MEMORY[car.matches[0].source], 7 / 8)
    assert car.log_prob == pytest.approx(t5_small.score(NEAR, car.text)[0].log_prob, abs=1e-3)


def test_an_entry_with_the_opposite_meaning_does_not_come_back(t5_small):
    memory = {"Turn notifications on for this chat.": "Activez les notifications pour ce salon."}
    result = t5_small.translate("Turn notifications off for this chat.", translation_memory=memory)
    assert "Activez" not in result.text
    assert result.matches


def test_a_line_with_no_near_match_is_untouched_and_saved_lists_rank_alike(t5_small, tmp_path):
    lines, options = (
        ["Prices rose sharply last year.", NEAR, "Hello. Goodbye."],
        {"preset": "default"},
    )
    nbest = t5_small.search(lines, translation_memory=MEMORY, **options)
    assert nbest[0] == t5_small.search(lines[0], **options)[0]
    nbest.save(tmp_path / "lists")
    assert jd.NBest.load(tmp_path / "lists") == nbest
    assert nbest.rescore().best_texts() == nbest.best_texts()


def test_a_glossary_and_a_ban_win_even_over_an_exact_match(t5_small):
    lines = ["The red car is in the garage.", NEAR]
    for result in t5_small.translate(lines, translation_memory=MEMORY, glossary={"car": "berline"}):
        assert "berline" in result.text
        assert "bagnole" not in result.text
    for result in t5_small.translate(lines, translation_memory=MEMORY, forbidden=["bagnole"]):
        assert "bagnole" not in result.text


@pytest.mark.parametrize(
    ("family", "loading", "options"),
    [
        ("t5", {}, {"samples": 4, "top_k": 1}),
        ("t5", {"ensemble": True}, {"method": "guard cs", "beam_size": 4}),
        ("llama", {"prompt": "{text} ="}, {"method": "raw", "beam_size": 2}),
    ],
)
def test_it_steers_samples_ensembles_and_decoder_only_models(
    saved, family, loading, options, monkeypatch
):
    monkeypatch.setattr("jaxdebias.translate.memory.targets._STRENGTH", 1e6)
    folder = saved(family).folder
    loading = {key: [folder] if key == "ensemble" else value for key, value in loading.items()}
    translator = jd.Translator.from_pretrained(folder, **loading)
    memory = {"the cat sat on the mat and the dog": "a dog ran home"}
    result = translator.translate(
        "the cat sat on the mat and the dog.", translation_memory=memory, **options
    )
    assert result.text == "a dog ran home"


def test_a_file_is_prepared_once_signs_the_run_and_is_never_overwritten(
    tiny, tmp_path, monkeypatch
):
    path, reads, usual = tmp_path / "memory.tsv", [], memories.read_entries
    monkeypatch.setattr(memories, "read_entries", lambda *given: reads.append(1) or usual(*given))
    path.write_text("yes\toui\n")
    before = tiny.signature(translation_memory=path)
    assert (tiny.translate("yes", translation_memory=path).text, len(reads)) == ("oui", 1)
    path.write_text("yes\touais\n")
    assert tiny.translate("yes", translation_memory=path).text == "ouais"
    assert before != tiny.signature(translation_memory=path) != tiny.signature()
    (tmp_path / "in").write_text("yes\n")
    with pytest.raises(jd.JaxdebiasError, match="same file"):
        tiny.translate_file(tmp_path / "in", path, translation_memory=path)


def test_a_pair_that_is_added_during_a_stream_counts_at_once(tiny):
    memory = jd.TranslationMemory({"yes": "oui"})
    results = tiny.stream(["yes", "no"], translation_memory=memory, window=1)
    assert next(results).text == "oui"
    memory.add("no", "non")
    assert next(results).text == "non"


def test_repair_and_a_memory_compile_only_the_search_that_differs(t5_small, monkeypatch):
    monkeypatch.setattr(programs.advance, "_executables", OrderedDict())

    def searches_after(**options):
        t5_small.translate("The blue car is in the garage.", **options)
        return len(programs.advance._executables)

    assert searches_after() == searches_after(repair=False) == 1
    assert searches_after(translation_memory={"Quite unrelated": "Sans rapport"}) == 1
    near = {"The red car is in the garage.": "La bagnole rouge est au garage."}
    assert searches_after(translation_memory=near) == 2
    assert searches_after(translation_memory=near, repair=False) == 2
