"""An aid's candidate replaces the plain translation only if it is no worse.

The search is scripted here, so each test says what the model writes for each text that it reads.
"""

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.search.engine import Engine
from jaxdebias.search.requests import Found
from jaxdebias.translate.options import Options
from jaxdebias.translate.repair.repairer import Repairer
from jaxdebias.translate.steps.notices import with_notices

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
PASSWORD = {"password": "mot de passe"}


@pytest.fixture
def translate(t5_small, monkeypatch):
    """`translate(line, script)` gives the result, and the texts that the model read."""
    tokenizer, profile = t5_small._checkpoint.tokenizer, t5_small.profile

    def run(line, script, **options):
        read = []

        def found(request):
            read.append(tokenizer.source.decode(request.source[request.text.start : -1]))
            rows = [[*tokenizer.target.encode(text), 1] for text in script[read[-1]]]
            lengths, size = np.array(list(map(len, rows))), len(request.text)
            tokens = np.array([row + [0] * (lengths.max() - len(row)) for row in rows])
            fields = dict.fromkeys(Found._fields) | Found._field_defaults
            return Found(**fields)._replace(
                request=request,
                tokens=tokens,
                lengths=lengths,
                log_probs=-1.0 - np.arange(len(rows)),
                features={},
                alignment=np.full((*tokens.shape, size), 1 / size),
                step_rewards=np.zeros(1),
            )

        monkeypatch.setattr(Engine, "search", lambda _, all_: [[*enumerate(map(found, all_))]])
        return t5_small.translate(line, method="raw", beam_size=2, **options), read

    assert profile  # The probe needs the real model.
    return run


def kinds(result):
    return [notice.kind for notice in result.notices]


def test_a_line_that_has_its_terms_is_not_searched_again(translate):
    script = {"Reset password": ["Rétablir le mot de passe", "Rétablir le code"]}
    result, read = translate("Reset password", script, glossary=PASSWORD, n_best=2)
    assert (result.text, read) == ("Rétablir le mot de passe", ["Reset password"])
    assert (result.notices, result.alternatives) == ((), ())


def test_an_inflected_term_counts(translate):
    result, read = translate("Delete it", {"Delete it": ["Ôtez-le"]}, glossary={"delete": "ôter"})
    assert (result.text, len(read)) == ("Ôtez-le", 1)


def test_no_source_word_is_left_for_a_terms_sake(translate):
    script = {"Reset password": ["Rétablir le code"], "Reset mot de passe": ["Reset mot de passe"]}
    result, _ = translate("Reset password", script, glossary=PASSWORD)
    assert (result.text, kinds(result)) == ("Rétablir le code", ["missing_term"])
    script["Reset mot de passe"].append("Rétablir le mot de passe")
    result, _ = translate("Reset password", script, glossary=PASSWORD)
    assert (result.text, kinds(result)) == ("Rétablir le mot de passe", [])


def test_no_number_is_lost_for_a_terms_sake(translate):
    script = {"See page 17": ["Voir la page 17"], "See feuille 17": ["Voir la feuille"]}
    result, _ = translate("See page 17", script, glossary={"page": "feuille"})
    assert (result.text, kinds(result)) == ("Voir la page 17", ["missing_term"])


@pytest.mark.parametrize(
    ("fault", "expected"), [("omission", "Voir la feuille"), ("hallucination", "Voir la page")]
)
def test_a_fault_of_coverage_excuses_only_its_own_kind(translate, monkeypatch, fault, expected):
    def with_faults(_, groups):
        for group in groups:
            for part in group:
                notice = jd.Notice(fault if "feuille" in part.masked.text else "omission", "")
                part.searched.segment = with_notices(part.searched.segment, [notice])
            yield group

    monkeypatch.setattr(Repairer, "__call__", with_faults)
    script = {"See page": ["Voir la page"], "See feuille": ["Voir la feuille"]}
    result, _ = translate("See page", script, glossary={"page": "feuille"}, repair=True)
    assert result.text == expected


def test_a_lost_number_gets_a_notice(translate):
    result, _ = translate("It sold 417 cars.", {"It sold 417 cars.": ["Il a vendu des voitures."]})
    assert kinds(result) == ["number"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Your name: ", "Votre nom\u00a0: "),
        ("Your name:", "Votre nom\u00a0:"),
        ("\tYour name:\n", "\tVotre nom\u00a0:\n"),
        ("%(num)d minutes", "%(num)d minutes pleines"),
        ('You can <g id="9">reply</g>.', 'Vous pouvez <g id="9">répondre</g>.'),
    ],
)
def test_an_entry_is_adapted_with_no_search(translate, line, expected):
    memory = {
        "Your name: ": "Votre nom\u00a0: ",
        "%d minute": "%d minute pleine",
        "%d minutes": "%d minutes pleines",
        'You can <g id="4">reply</g>.': 'Vous pouvez <g id="4">répondre</g>.',
    }
    result, read = translate(line, {}, translation_memory=memory)
    assert (result.text, read) == (expected, [])


def test_an_exact_match_keeps_to_the_options(t5_small):
    memory = {"The Green House is small.": "La maison verte est petite."}
    banned = t5_small.token_ids("petite")
    for options, is_recalled in [
        ({"max_length": 30, "keep": ["Blue"], "banned_tokens": [5000]}, True),
        ({"keep": ["Green House"]}, False),
        ({"banned_tokens": banned}, False),
        ({"max_length": 4}, False),
        ({"min_length": 20}, False),
    ]:
        pipeline = t5_small._pipeline(Options(translation_memory=memory, **options))
        (part,) = pipeline.parts(pipeline.lines(memory))
        assert part.segment.recalled == is_recalled


def test_a_phrase_in_a_recalled_sentence_is_not_forced_into_another(translate):
    memory, script = {"The car is red.": "La bagnole est rouge."}, {"It rains.": ["Il pleut."]}
    line = "The car is red. It rains."
    result, _ = translate(line, script, translation_memory=memory, required=["bagnole"])
    assert (result.text, result.notices) == ("La bagnole est rouge. Il pleut.", ())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Press the <b>green</b> button.", "Enfoncez le bouton <b>vert</b>\u00a0!"),
        ("Open <i>the file</i> {path} now.", "Ouvrez <i>le fichier</i> {path} sans tarder."),
    ],
)
def test_an_entry_gets_the_tag_pair_that_it_lacks_with_no_search(translate, line, expected):
    memory = {
        "Press the green button.": "Enfoncez le bouton vert\u00a0!",
        "Open the file %s now.": "Ouvrez le fichier %s sans tarder.",
    }
    result, read = translate(line, {}, translation_memory=memory)
    assert (result.text, read) == (expected, [])


@pytest.mark.parametrize(
    ("line", "glossary", "expected", "notices"),
    [
        (
            "We store your data.",
            {"store": "magasin"},
            "Nous stockons vos données.",
            ["missing_term"],
        ),
        (
            "Please upload the file.",
            {"upload": "téléverser"},
            "Veuillez téléverser le fichier.",
            [],
        ),
        (
            "WE STORE YOUR DATA.",
            {"store": "magasin"},
            "NOUS STOCKONS VOS DONNÉES.",
            ["missing_term"],
        ),
        ("Go to Workspace now.", {"Workspace": "Место"}, "Allez à Место maintenant.", []),
        (
            "Please name the dog.",
            {"name": "nom", "dog": "toutou"},
            "Veuillez nommer le toutou.",
            ["missing_term"],
        ),
    ],
)
def test_a_term_goes_only_where_it_fits(t5_small, line, glossary, expected, notices):
    result = t5_small.translate(line, glossary=glossary)
    assert (result.text, kinds(result)) == (expected, notices)
