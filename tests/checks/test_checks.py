import random
import subprocess
import sys
from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal
from babel.units import format_unit

from jaxdebias.checks import Checks, numbers


def found(source, translation, target="fr", *, source_lang="en", **known):
    """What the review would take as sure, which includes what a notice would say."""
    checks = Checks(source, source_lang, target, **known)
    faults = [each for each in checks.suspects(translation) if each.is_sure]
    assert all(
        each.text == (translation, source)[each.in_source][each.start : each.stop]
        for each in faults
    )
    return [(each.kind, each.text) for each in faults]


def noticed(source, translation, target="fr", **known):
    return [(f.kind, f.text) for f in Checks(source, "en", target, **known).faults(translation)]


@pytest.mark.parametrize(
    ("source", "translation", "language"),
    [
        ("1,234,567.89 dollars", "1.234.567,89 Dollar", "de"),
        ("1,234 and 2.50", "1\u202f234 et 2,5", "fr"),
        ("at 3:30 p.m.", "à 15 h 30", "fr"),
        ("at 10:00", "um 10 Uhr", "de"),
        ("100 yards", "91 mètres", "fr"),
        ("It is open 2-6 pm.", "Es ist von 14 bis 18 Uhr geöffnet.", "de"),
        ("at 8 in the evening", "à 20 heures", "fr"),
        ("on 12/25/2020", "am 25.12.2020", "de"),
        ("on July 4", "7月4日", "ja"),
        ("3.5 million", "350万", "zh"),
        ("3.5 million", "35 लाख", "hi"),
        ("3.5 million", "3.5 मिलियन", "hi"),
        ("2 billion", "2 mil millones", "es"),
        ("5 to 7 million", "de 5 millions à 7 millions", "fr"),
        ("£5m", "5 Millionen Pfund", "de"),
        ("48,500 people", "4万8500人", "ja"),
        ("35,000,000", "3千5百万", "zh"),
        ("Call 0199001234.", "Appelez le 01 99 00 12 34.", "fr"),
        ("Call 0199001234.", "Appelez le 01.99.00.12.34.", "fr"),
        ("On April 24, Covid-19 came.", "4月24日，新冠来了。", "zh"),
        ("in the 1980s, 5 times", "dans les années 80, cinq fois", "fr"),
        ("in the 19th century", "au XIXe siècle", "fr"),
        ("in 2019", "ในปี 2562", "th"),
        ("42 people", "४२ लोग", "hi"),
        ("pages 100 200 300", "Seiten 100, 200, 300", "de"),
        ("twelve days", "12 jours", "fr"),
        ("Fifty-eight percent", "58 Prozent", "de"),
        ("for 40 days", "сорока дней", "ru"),
        ("at -20 degrees", "bei minus 20 Grad", "de"),
        ("20 degrees below zero", "-20 degrés", "fr"),
        ("40 feet", "12 Meter", "de"),
        ("2 to 4 inches", "5 à 10 cm", "fr"),
        ("80 degrees", "27 °C", "pt"),
        ("48 hours", "2 jours", "fr"),
        ("%1$s of {0}", "{0} de %1$s", "fr"),
        ("35 goats", "mbuzi thelathini", "tlh"),
    ],
)
def test_a_right_number_is_no_fault(source, translation, language):
    assert found(source, translation, language) == []
    assert noticed(source, translation, language) == []


@pytest.mark.parametrize(
    ("source", "translation", "language", "wrong"),
    [
        ("In 1852 and 1867", "En 1851 et 1867", "fr", "1851"),
        ("It costs 1,500", "Cela coûte 150", "fr", "150"),
        ("It is 2,000 euros.", "Il est de 2 euros.", "fr", "2"),
        ("2.5 mg", "25 mg", "fr", "25 mg"),
        ("50 minutes", "500 Minuten", "de", "500 Minuten"),
        ("7 million euros", "70 millions d'euros", "fr", "70 millions"),
        ("7 million people", "7 personnes", "fr", "7"),
        ("3 billion", "3 Billionen", "de", "3 Billionen"),
        ("7 million", "7万", "zh", "7万"),
        ("at -20 degrees", "à 20 degrés", "fr", "20 degrés"),
        ("40 feet high", "40 Meter hoch", "de", "40 Meter"),
        ("Take 5 mg.", "Примите 5 граммов.", "ru", "5 граммов"),
        ("at 3 am", "à 15 h", "fr", "15 h"),
        ("See Brown, p. 17.", "Voir Brown.", "fr", "17"),
        ("Call 0199001234.", "Appelez le 0199001243.", "fr", "0199001243"),
    ],
)
def test_a_changed_number_is_one(source, translation, language, wrong):
    assert found(source, translation, language) == [("number", wrong)]
    assert noticed(source, translation, language) == [("number", wrong)]


def test_the_shortcut_for_equal_numbers_changes_no_result(monkeypatch):
    rng = random.Random(0)
    before, after = ["", "", "-", "a "], ["", "", " km", " m", " kg", " million", "k", " 000"]

    def written(digits):
        return " ".join(rng.choice(before) + each + rng.choice(after) for each in digits)

    digits = (rng.sample(["5", "1,500", "2.5", "10:30"], rng.randint(1, 2)) for _ in range(500))
    pairs = [(written(each), written(each)) for each in digits]
    quickly = [noticed(*pair) for pair in pairs]
    monkeypatch.setattr(numbers, "outline", lambda text, words: None)
    assert [noticed(*pair) for pair in pairs] == quickly
    assert 0 < quickly.count([]) < len(pairs)


def test_numbers_in_words_are_compared_by_the_thorough_checks():
    assert found("He has three cats.", "Il a quatre chats.") == [("number", "quatre")]
    assert found("He has three cats.", "Il a trois chats.") == []


@pytest.mark.parametrize(
    "language", ["de", "fr", "es", "pt", "ru", "pl", "tr", "hi", "ja", "ko", "ar"]
)
def test_what_babel_writes_is_read_back(language):
    rng = random.Random(language)
    writers = [
        lambda n, locale: format_decimal(n, locale=locale),
        lambda n, locale: format_decimal(Decimal(n) / 10**7, "#,##0.#######", locale=locale),
        lambda n, locale: format_compact_decimal(
            n, format_type="long", locale=locale, fraction_digits=4
        ),
        lambda n, locale: format_unit(n, "length-kilometer", locale=locale),
    ]
    for write in writers * 5:
        number = rng.randrange(31, 99) * 10 ** rng.randrange(3, 9)
        source = write(number, "en")
        assert noticed(source, write(number, language), language) == []
        assert "number" in dict(noticed(source, write(number * 10, language), language))


@pytest.mark.parametrize(
    ("source", "translation", "wrong"),
    [
        ("Cannot open {path}.", "Impossible d'ouvrir {chemin}.", ["{chemin}"]),
        ("%s of %s", "%s", ["%s"]),
        ("%d files", "%s fichiers", ["%s"]),
        ("Run `make` on `%s`.", "Lancez « make » sur « %s ».", []),
        ("Run `make all`.", "Lancez `faire tout`.", ["`faire tout`"]),
        ("<b>Stop</b> now", "<b>Arrêtez maintenant", ["<b>", "</b>"]),
        ("%s in %d days", "Dans %2$d jours, %1$s", []),
        ('<img alt="A cat"> <i>here</i>', '<i>ici</i> <img alt="Un chat">', []),
        ("Give a <file>", "Donnez un <fichier>", []),
        ("It rose 5% in May.", "Il a monté de 5 % en mai.", []),
        ("{n, plural, one {# cat} other {# cats}}", "{n, plural, other {# chats}}", []),
    ],
)
def test_placeholders_and_tags(source, translation, wrong):
    assert noticed(source, translation) == [("placeholder", each) for each in wrong]


@pytest.mark.parametrize(
    ("source", "translation", "language", "left"),
    [
        (
            "The shop is closed on Sunday.",
            "Le magasin is closed on Sunday.",
            "fr",
            "is closed on Sunday",
        ),
        ("DO NOT FEED THE ANIMALS", "DO NOT FEED THE ANIMALS", "fr", "DO NOT FEED THE ANIMALS"),
        ("Reset password", "Reset password", "fr", "Reset password"),
        ("The shop is closed today.", "Магазин сегодня closed.", "ru", "closed"),
        ("The shop is closed today.", "商店今天closed了。", "zh", "closed"),
    ],
)
def test_what_was_left_untranslated(source, translation, language, left):
    assert noticed(source, translation, language) == [("untranslated", left)]


def test_names_code_and_repeats_that_the_source_has_are_no_faults():
    source = "Ask The New York Times at https://a.example/the/big/list or run `git push it now`"
    translation = source.replace("Ask", "Voir").replace(" at ", " sur ").replace("or run", "ou")
    assert found(source, translation) == []
    assert found("Ask the Bank of the West.", "Спросите Bank of the West.", "ru") == []
    assert found("git prune [-n] [--progress]", "git prune [-n] [--progress]") == []
    assert found("No, no, no, no, no!", "Non, non, non, non, non !") == []
    assert found("It is closed today.", "It is closed today.", "en") == []


def test_loops_and_a_clause_that_comes_again():
    clause = "il est parti de la maison ce matin"
    assert noticed("He left home today.", f"{clause}, {clause}") == [("repetition", clause)]
    assert noticed("It is good.", "C'est bon bon bon bon.") == [("repetition", "bon bon bon")]
    assert noticed("It is good.", "很好很好很好很好", "zh") == [("repetition", "很好很好很好")]


def test_what_was_protected_or_came_from_a_glossary_is_no_fault():
    source, translation = "Type make it so now.", "Tapez make it so maintenant."
    assert noticed(source, translation) == [("untranslated", "make it so")]
    assert found(source, translation, kept=["make it so"]) == []
    assert found(source, translation, terms=[("make it so", "make it so")]) == []
    assert found(source, "Tapez-le.", kept=["make it so"]) == [("placeholder", "make it so")]


def test_a_missing_term_and_an_unknown_character():
    terms = [("maps", "carte")]
    assert noticed("Open the maps.", "Ouvrez les cartes.", terms=terms) == []
    assert noticed("Open the maps.", "Ouvrez les plans.", terms=terms) == [("missing_term", "maps")]
    assert noticed("Changes", "\ufffdnderungen", "de") == [("unknown_character", "\ufffdnderungen")]


@pytest.mark.parametrize(
    ("source", "better", "worse"),
    [
        ("Reset password", "Réinitialiser le mot de passe", "Reset mot de passe"),
        ("Save Password As", "Enregistrer le code sous", "Enregistrer Password sous"),
        ("We met Olsen there.", "Nous y avons vu Olsen.", "Nous y avons vu."),
        ("Wait 2 days.", "Attendez deux jours.", "Attendez des jours."),
    ],
)
def test_a_candidate_loses_for_what_would_get_no_notice(source, better, worse):
    checks = Checks(source, "en", "fr")
    assert checks.faults(worse) == []
    assert checks.is_no_worse(better, than=worse)
    assert not checks.is_no_worse(worse, than=better)


def test_any_text_can_be_checked():
    rng = random.Random(0)
    pieces = [*"019-,.:/ %{}<>İß万\n٣²½", "000", "million", " km", "Oslo", "two", "\ufffd", "ा"]
    for _ in range(400):
        source, text = ("".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(2))
        found(source, text, rng.choice(["fr", "ja", None]))
        assert Checks(source, "en", "fr").counts(source).keys() <= {"untranslated"}


def test_a_line_without_numbers_imports_no_library_for_them():
    code = (
        "import sys; from jaxdebias.checks import Checks;"
        "Checks('It rains.', 'en', 'fr').faults('Il pleut.');"
        "sys.exit(bool({'babel', 'unicode_rbnf', 'anyascii', 'jax'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
