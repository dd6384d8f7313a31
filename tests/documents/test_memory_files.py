"""The files of translators' tools give the translations that someone has finished, and no other."""

from pathlib import Path

import polib
import pytest

import jaxdebias as jd
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.pairs.files import GlossaryFile, read_entries

FILES = Path(__file__).with_name("files")
OPEN = {"Open": "Ouvrir"}


def read(*paths, languages=("en", "fr")):
    return dict(entry[:2] for entry in read_entries(paths, Languages(*languages), "utf-8"))


def saved(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("commas.tsv", {"Hello, world.": "Bonjour, le monde.", "Yes, please.": "Oui, merci."}),
        ("title.tsv", {"Hello, world.": "Bonjour le monde.", "It is red.": "Oui, il est rouge."}),
        ("two-targets.csv", OPEN),
        ("keys.csv", OPEN),
        (
            "numbered.tsv",
            {
                "Let us try something.": "Essayons quelque chose.",
                "I have to go to sleep.": "Je dois aller dormir.",
            },
        ),
        ("language-as-entry.tsv", OPEN | {"English": "Français", "Close": "Fermer"}),
        ("half.sdlxliff", {"Open the valve.": "Ouvrez la vanne."}),
        ("pretranslated.mqxliff", {"A warning": 'Un <g id="1">avertissement</g>'}),
        ("tracked.sdlxliff", {"Call a repairer.": "Appelez un réparateur."}),
        (
            "empty-codes.tmx",
            {
                'Click <g id="1">Save</g> in <x id="2"/> now.': (
                    'Cliquez sur <g id="1">Enregistrer</g> dans <x id="2"/>.'
                )
            },
        ),
        ("equiv.xlf", {"Hi {{ name }}": "Salut {{ name }}"}),
        ("line-break.xlf", {"Safety first": 'La sécurité<br id="1"/>avant tout'}),
        ("dates.tmx", {"Hi": "new"}),
        ("shift-jis.tmx", {"Hi": "Salut"}),
        ("line-separator.po", {"a b": "c\u2028d"}),
    ],
)
def test_a_file_gives_a_memory_and_a_glossary_the_same_entries(name, entries):
    assert read(FILES / name) == entries
    if name != "commas.tsv":  # A glossary warns of its row with no target.
        assert dict(row[1:] for row in GlossaryFile(FILES / name).rows("en", "fr")) == entries


@pytest.mark.parametrize(
    "content",
    [
        "en,fr,Open,Ouvrir\nen,de,Open,Öffnen\n",
        "Source,Target (de),Target (fr)\nOpen,Öffnen,Ouvrir\n",
        "Key;Source;German;French\na.b;Open;Öffnen;Ouvrir\n",
        "source,target,locale\nOpen,Ouvrir,French\nOpen,Öffnen,German\n",
        "English (US);French (Canada);French (France)\nOpen;Ouvre;Ouvrir\n",
        "Exported on March 3, 2024\nOpen;Ouvrir\n",
        "Project\tShop\nEnglish\tFrench\nOpen\tOuvrir\n",
        "source;target;Notes, if any\nOpen;Ouvrir;a verb, in menus\n",
    ],
)
def test_the_right_columns_and_rows_are_found(tmp_path, content):
    assert read(saved(tmp_path, "a.csv", content)) == OPEN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("semicolons.csv", None, "in two ways.* header"),
        ("other-languages.tsv", None, "line 1: the columns are for de and it"),
        ("qt.ts", None, "is a Qt Linguist file"),
        ("a.xml", "<martif/>", "but a TBX term base"),
        ("a.xlsx", "PK", "is a spreadsheet"),
        ("a.txt", "<?xml version='1.0'?>\n<a>b, c</a>", "it is XML"),
        ("a.tsv", "Open,Ouvrir\n", "one column only.* a tab between"),
        ("a.csv", "btn.open,Open,Ouvrir\n", "3 columns of text and no header"),
        ("a.tsv", "Open\tÖffnen\tOuvrir\n", "3 columns of text and no header"),
        ("a.csv", "en,fr-BE,fr-CA\nOpen,a,b\n", "could be fr-BE or fr-CA"),
        ("a.csv", "Source (en),Target (de)\nOpen,Öffnen\n", "the columns are for"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, name, content, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        read(saved(tmp_path, name, content) if content else FILES / name)


@pytest.mark.parametrize(
    ("name", "advice"), [("a.po", "declare its true encoding"), ("a.tsv", "give --table-encoding")]
)
def test_the_advice_on_an_encoding_names_only_an_option_that_applies(tmp_path, name, advice):
    (tmp_path / name).write_bytes('msgid "Summer"\nmsgstr "Été"\n'.encode("cp1252"))
    with pytest.raises(jd.JaxdebiasError, match=f"line 2: not valid utf-8.* or {advice}"):
        read(tmp_path / name)


def test_a_file_with_nothing_usable_says_why(tmp_path):
    fuzzy = saved(tmp_path, "a.po", '#, fuzzy\nmsgid "a"\nmsgstr "b"\n')
    header = saved(tmp_path, "a.csv", "source,target\na,\n")
    for path, why in ((FILES / "qualifiers.xlf", "rejected"), (fuzzy, "fuzzy"), (header, "no row")):
        with pytest.warns(jd.JaxdebiasWarning, match=f"no usable translations: .*{why}"):
            assert read(path) == {}


def test_drafts_and_copies_in_the_files_of_real_tools_are_left_out(data):
    folder, any_languages = data / "documents/xliff", (None, None)
    confirmed = {f"Segmento {n}": f"Segment {n}" for n in (3, 5, 7)}
    assert read(folder / "states.sdlxliff", languages=any_languages) == confirmed
    found = read(folder / "calibre.docx.xliff", languages=any_languages)
    assert all(source != target for source, target in found.items())


@pytest.mark.parametrize(("asked", "target"), [("fr-CA", "Courriel"), ("fr", "E-mail")])
def test_the_region_counts_before_the_order(tmp_path, asked, target):
    assert read(FILES / "regions.tmx", languages=("en", asked)) == {"Email": target}
    entry = 'msgid ""\nmsgstr "Language: {}\\n"\nmsgid "Email"\nmsgstr "{}"\n'
    files = [
        saved(tmp_path, f"{code}.po", entry.format(code, text))
        for code, text in (("fr_CA", "Courriel"), ("fr", "E-mail"), ("fr_BE", "Mail"))
    ]
    assert read(*files, languages=("en", asked)) == {"Email": target}


def test_an_entry_with_a_context_serves_only_that_context():
    assert jd.TranslationMemory(FILES / "context.tmx").get("Order") == "Commande"


@pytest.mark.parametrize(
    ("declared", "asked", "other"),
    [
        ("sr@latin", "sr-Latn", "sr"),
        ("fr_FR.UTF-8", "fra_Latn", "de"),
        ("no", "nb", "sv"),
        ("nb_NO", "no", "da"),
        ("ca-valencia", "ca", "es"),
        ("ca@valencia", "ca", "es"),
    ],
)
def test_the_names_of_locales(tmp_path, declared, asked, other):
    path = saved(
        tmp_path, "a.po", f'msgid ""\nmsgstr "Language: {declared}"\nmsgid "a"\nmsgstr "b"'
    )
    assert read(path, languages=("en", asked)) == {"a": "b"}
    with pytest.raises(jd.JaxdebiasError, match="holds translations into"):
        read(path, languages=("en", other))


def test_the_singular_is_the_form_for_one(tmp_path):
    forms = "".join(f'msgstr[{form}] "form {form}"\n' for form in range(6))
    text = f'msgid ""\nmsgstr "Language: ar\\n"\nmsgid "%d map"\nmsgid_plural "%d maps"\n{forms}'
    polib.pofile(text).save_as_mofile(tmp_path / "a.mo")
    for path in (saved(tmp_path, "a.po", text), tmp_path / "a.mo"):
        memory = jd.TranslationMemory(path)
        assert (memory.get("%d map"), memory.get("%d maps")) == ("form 1", None)
        assert memory.get("%d maps", number=23) == "form 4"
