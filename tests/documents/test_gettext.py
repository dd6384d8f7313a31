"""Catalogues are filled so that polib reads them and `msgfmt` accepts them."""

import polib
import pytest

import jaxdebias as jd
from jaxdebias.documents import Translated
from tests.support.documents import MARKUP, check_with_msgfmt, opened, shout, through

HEADER = r"""#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: a\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"
"""
KEPT = r"""
#  A translator's   comment
msgid "Done"
msgstr "Fi"
  "ni\x21"

#, fuzzy
#~ msgid "Old"
#~ msgstr ""
"""
EMPTY = r"""
#: a.c:1
#, c-format
msgid "\nCopy \"%s\" to %d places\n"
msgstr ""

#| msgid "Printer"
msgctxt "key"
msgid "Print"
msgstr ""

#, python-format
msgid "One file"
msgid_plural "%(count)s files"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "Hi {name}"
msgstr ""
"""
TEMPLATE = HEADER + KEPT + EMPTY


def test_empty_entries_are_filled_and_the_others_keep_their_bytes(tmp_path):
    document = opened(tmp_path, "a.pot", TEMPLATE)
    assert [(r.source, r.target) for r in document.records if r.target] == [("Done", "Fini!")]
    assert [(t.line, t.context) for t in document.texts][:2] == [(20, ""), (24, "key")]
    new = document.written([Translated(shout(t.text), ["Look\nhere"]) for t in document.texts])
    read = polib.pofile(new.decode())
    assert KEPT in new.decode()
    assert [(e.msgstr or e.msgstr_plural, e.comment, e.tcomment) for e in read.fuzzy_entries()] == [
        (text, "", "jaxdebias: Look here")
        for text in (
            '\nCOPY "%s" TO %d PLACES\n',
            "PRINT",
            {0: "ONE FILE", 1: "%(count)s FILES"},
            "HI {name}",
        )
    ]
    assert (read.metadata["Language"], read.encoding) == ("fr", "UTF-8")
    assert not opened(tmp_path, "again.po", new).texts
    check_with_msgfmt(new.decode())


@pytest.mark.parametrize(
    ("language", "numbers"),
    [
        ("ja", [23]),
        ("pt-BR", [1, 23]),
        ("ru", [31, 23, 25]),
        ("cs", [1, 2, 23]),
        ("ar", [0, 1, 2, 3, 23, 100]),
    ],
)
def test_each_plural_form_is_asked_for_with_a_number_that_takes_it(tmp_path, language, numbers):
    document = opened(tmp_path, "a.pot", TEMPLATE, ("en", language))
    assert [(t.text, t.plural) for t in document.texts if t.plural] == [
        ("One file", ("", 1)) if n == 1 else ("%(count)s files", ("%(count)s", n)) for n in numbers
    ]
    check_with_msgfmt(through(document, shout))


@pytest.mark.parametrize("sign", [*MARKUP, "%x", "50 % de", "{x}", "}", "\n", "\0"])
def test_whatever_the_model_writes_is_text(tmp_path, sign):
    new = through(opened(tmp_path, "a.pot", HEADER + EMPTY), lambda t: f"a{sign} {t} {sign}z")
    assert polib.pofile(new).find("Print").msgstr.count(sign.strip("\n\0") or "Print")
    check_with_msgfmt(new)


def test_an_entry_whose_translation_loses_a_directive_stays_empty(tmp_path):
    document = opened(tmp_path, "a.pot", TEMPLATE)
    with pytest.warns(jd.JaxdebiasWarning, match="line 20: the entry is left empty"):
        new = through(document, lambda text: text.replace("%d", "many"))
    assert len(polib.pofile(new).untranslated_entries()) == 1


def test_a_catalogue_as_windows_saves_it_or_with_no_header(tmp_path):
    clean = through(opened(tmp_path, "a.po", TEMPLATE.replace("Done", "Café")), "{} ы".format)
    crlf = clean.replace("\n", "\r\n")
    saved = TEMPLATE.replace("Done", "Café").replace("\n", "\r\n")
    for content in (saved.encode("utf-8-sig"), saved.replace("CHARSET", "CP1252").encode("cp1252")):
        assert through(opened(tmp_path, "a.po", content), "{} ы".format) == crlf
    check_with_msgfmt(through(opened(tmp_path, "a.po", EMPTY), lambda text: f"{text} é"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('msgid "a"\nmsgstr "b\n', "line 2: not valid"),
        ('msgid "a"\n\nmsgid "b"\nmsgstr ""\n', "line 1: an entry needs a msgid and its msgstr"),
        ('msgid "a"\nmsgid_plural "b"\nmsgstr[1] "c"\n', r"line 1: .* msgstr\[0\], \[1\]"),
        ('msgid "a"\nmsgstr ""\n\nmsgid "a"\nmsgstr ""\n', "line 4: the entry of line 1 comes"),
        (TEMPLATE.replace("Language: ", "Language: de"), "into de, but the translation is"),
        (TEMPLATE.replace("INTEGER", "2"), "Plural-Forms is not valid"),
    ],
)
def test_a_broken_catalogue_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        opened(tmp_path, "a.po", content)
