"""Where a glossary's entries occur, and the files that hold them."""

import pytest

import jaxdebias as jd
from jaxdebias.translate.glossary.entries import Glossary


def found(entries, text, languages=("en", "fr")):
    places = Glossary.of(entries, *languages).find(text)
    return [(text[place.start : place.stop], place.reading) for place in places]


def test_the_longest_entry_wins_and_only_whole_words_count():
    entries = {"room": "salle", "dressing room": "vestiaire", "京都": "Kyoto"}
    assert found(entries, "Dressing  ROOM, roomy, room 去京都") == [
        ("Dressing  ROOM", "vestiaire"),
        ("room", "salle"),
        ("京都", "Kyoto"),
    ]


def test_an_entry_with_capitals_matches_only_so():
    entries = {"IT": "informatique", "US": "É.-U.", "Bill": "Guillaume", "bill": "facture"}
    assert found(entries, "It is IT for us, Bill's bill") == [
        ("IT", "informatique"),
        ("Bill", "Guillaume"),
        ("bill", "facture"),
    ]


def test_inflected_forms_match():
    entries = {"house": "demeure", "city map": "plan de ville", "child": "gamin", "it": "ça"}
    assert found(entries, "its houses, housing, city maps, children") == [
        ("houses", "demeures"),
        ("city maps", "plans de ville"),
        ("children", "gamins"),
    ]
    assert found({"Hund": "hound"}, "des Hundes", ("de", "en")) == [("Hundes", "hound")]


def test_another_word_that_looks_like_a_form_does_not_match():
    entries = {"plan": "forfait", "new": "nouveau", "car": "bagnole"}
    assert found(entries, "planes, news, cares, plans") == [("plans", "forfaits")]
    assert Glossary.of(entries, "en", "fr").terms("planes, news, cares") == []


@pytest.mark.parametrize(
    ("language", "entry", "text"),
    [
        ("ko", "집", "그 집은 크다"),
        ("ar", "بيت", "هذا البيت كبير"),
        ("zh", "京都", "我住在东京都"),
        ("ja", "京都", "東京都に住む"),
        ("fi", "talo", "Asun talossa"),
    ],
)
def test_an_entry_within_a_word_is_never_replaced_but_is_watched(language, entry, text):
    glossary = Glossary.of({entry: "x"}, language, "en")
    assert glossary.find(text) == []
    assert [term.is_sure for term in glossary.terms(text)] == [False]
    assert [term.is_sure for term in glossary.terms(f"{entry}!")] == [True]


def read(tmp_path, content, languages=("en", "fr")):
    (tmp_path / "terms").write_text(content, "utf-8", newline="")
    return Glossary.of(tmp_path / "terms", *languages).digest()


@pytest.mark.parametrize(
    "content",
    [
        "a, b\tx y\nc\tz\n",
        '\ufeffSource,Target\r\n"a, b",x y\r\n,\r\nc,z\r\n',
        "a, b;x y;\nc;z;\nc;z;",
        'sep=;\n"a, b";"x y"\nc;z',
        "Target;Source\nx y;a, b\nz;c",
        "English;French\na, b;x y\nc;z",
        "Français;Anglais\nx y;a, b\nz;c",
        "id;de;fr-FR;en_US;Note\n1;q;x y;a, b;new\n2;r;z;c;",
        "Our glossary;;\nUpdated;2024;\n\nen;fr;Note\na, b;x y;new\nc;z;",
        "Our glossary\n\n;a, b;x y\n;c;z",
        '"a, b","x y","EN","FR"\n"Haus","house","DE","EN"\n"c","z","en","fr"\n"c","q","EN","DE"',
        "a, b;x y;EN;FR;\nc;z;EN;FR;new",
        '# Glossary in tab-separated format -*- coding: utf-8 -*-\na, b\tx y\t"new" here\nc\tz\n',
    ],
)
def test_a_glossary_as_spreadsheets_deepl_and_omegat_save_it(tmp_path, content):
    assert read(tmp_path, content) == Glossary.of({"a, b": "x y", "c": "z"}).digest()


def test_an_entry_that_looks_like_a_header_is_none(tmp_path):
    entries = {"it": "il", "English": "anglais", "no": "de"}
    content = "".join(f"{source}\t{target}\n" for source, target in entries.items())
    assert read(tmp_path, content) == Glossary.of(entries).digest()


def test_a_row_with_no_target_is_skipped_and_its_comment_is_no_target(tmp_path):
    with pytest.warns(jd.JaxdebiasWarning, match="line 1: the row lacks"):
        assert read(tmp_path, "a,,ask the client\nc,z,\n") == Glossary.of({"c": "z"}).digest()


@pytest.mark.filterwarnings("ignore:.*lone carriage return")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tx\nb\ty\na\tz\n", "line 3: 'a' is 'z' here, but 'x' at .*line 1"),
        ("a,b\rc,d\r", "end in CR alone"),
        ('a,"b\nc,d\n', "Check its quotes"),
        ("", "no glossary entries"),
        ("source,target\n", "no glossary entries"),
        ("Haus,house,DE,EN\n", "no glossary entries from en to fr"),
        ("English,German\nhouse,Haus\n", "line 1: the columns are for English and German"),
    ],
)
def test_a_glossary_that_would_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        read(tmp_path, content)
