import gzip
import random
import threading

import polib
import pytest

import jaxdebias as jd
from jaxdebias.text.words import units_of
from jaxdebias.translate.memory.index import similarity

PAIRS = {'Open "%s"': "Ouvrir « %s »", "Yes, save <b>all</b>": "Oui, tout <b>enregistrer</b>"}
ESCAPED = "Yes, save <bpt>&lt;b&gt;</bpt>all<ept>&lt;/b&gt;</ept>"
ESCAPED_TARGET = "Oui, tout <bpt>&lt;b&gt;</bpt>enregistrer<ept>&lt;/b&gt;</ept>"
TMX = f"""<?xml version="1.0" encoding="ENCODING"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><tuv xml:lang="de"><seg>Öffnen</seg></tuv><tuv xml:lang="FR-fr"><seg>Ouvrir « %s »</seg></tuv>
<tuv xml:lang="en-US"><seg>Open "%s"</seg></tuv></tu>
<tu><tuv lang="EN"><seg>{ESCAPED}</seg></tuv><tuv lang="FR"><seg>{ESCAPED_TARGET}</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Alone</seg></tuv></tu></body></tmx>"""
XLIFF_1 = f"""<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="de"><body>
<trans-unit id="0"><source>No</source><target>Nein</target></trans-unit></body></file>
<file source-language="en" target-language="fr"><body><group>
<trans-unit id="1"><source>Open "<x equiv-text="%s"/>"</source>
<target state="final">Ouvrir « <x equiv-text="%s"/> »</target>
<alt-trans><target>Autre</target></alt-trans></trans-unit></group>
<trans-unit id="2"><source>{ESCAPED}</source><target>{ESCAPED_TARGET}</target></trans-unit>
<trans-unit id="3"><source>Draft</source>
<target state="needs-review-translation">X</target></trans-unit>
<trans-unit id="4"><source>None</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="fr" trgLang="en"><file>
<unit><originalData><data id="a">&lt;b&gt;</data><data id="b">&lt;/b&gt;</data></originalData>
<segment><source>Ouvrir « %s »</source><target>Open "%s"</target></segment>
<segment><source>Oui, tout <pc dataRefStart="a" dataRefEnd="b">enregistrer</pc></source>
<target>Yes, save <pc dataRefStart="a" dataRefEnd="b">all</pc></target></segment>
<segment state="initial"><source>A</source><target>B</target></segment></unit></file></xliff>"""
PO = r"""msgid ""
msgstr "Language: fr_FR\nContent-Type: text/plain; charset=ENCODING\n"

msgid "Open \"%s\"\n"
msgstr "Ouvrir « %s »\n"

msgctxt "menu"
msgid "Yes, save "
"<b>all</b>"
msgstr "Oui, tout <b>enregistrer</b>"

#, fuzzy
msgid "Guess"
msgstr "Faux"

msgid "Untranslated"
msgstr ""

#~ msgid "Old"
#~ msgstr "Vieux"
"""
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS.items())
FILES = {
    "plain.tsv": TSV.encode(),
    "windows.tsv": f"\ufeffSource\tTarget\n{TSV}Empty\t\n\n".replace("\n", "\r\n").encode(),
    "excel.txt": TSV.replace('Open "%s"', '"Open ""%s"""').encode("utf-16"),
    "zipped.tsv.gz": gzip.compress(TSV.encode()),
    "columns.csv": (
        'id,de,fr,en\n1,x,Ouvrir « %s »,"Open ""%s"""\n'
        '2,y,"Oui, tout <b>enregistrer</b>","Yes, save <b>all</b>"\n'
    ).encode(),
    "a.tmx": TMX.replace("ENCODING", "UTF-8").encode(),
    "wide.TMX": TMX.replace("ENCODING", "UTF-16").encode("utf-16"),
    "one.xlf": XLIFF_1.encode(),
    "two.xliff": XLIFF_2.encode(),
    "a.po": PO.replace("ENCODING", "UTF-8").encode("utf-8-sig"),
    "latin.po": PO.replace("ENCODING", "ISO-8859-1").replace("\n", "\r\n").encode("latin-1"),
}


def read(folder, name, content, target_lang="fr"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return jd.TranslationMemory(folder / name, source_lang="en", target_lang=target_lang)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_memory(name, tmp_path):
    memory = read(tmp_path, name, FILES[name])
    assert {source: memory.get(source) for source in PAIRS} == PAIRS
    assert memory.digest == jd.TranslationMemory(PAIRS).digest


def test_a_compiled_catalogue_with_plurals_and_several_files_at_once(tmp_path):
    plural = (
        'msgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] "%d fichier"\nmsgstr[1] "%d fichiers"'
    )
    polib.pofile(f"{PO.replace('ENCODING', 'UTF-8')}\n{plural}\n").save_as_mofile(tmp_path / "a.mo")
    (tmp_path / "b.tsv").write_text('"%d files"\t"%d documents"\n%d file\tun "doc"\n')
    memory = jd.TranslationMemory([tmp_path / "a.mo", tmp_path / "b.tsv", ("Yes", "Oui")])
    assert (len(memory), memory.get("%d files"), memory.get("%d file")) == (
        7,
        "%d fichiers",
        'un "doc"',
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "declares an XML entity"),
        ("a.tmx", "<tmx>\n<body>\n<tu></body></tmx>", "line 3"),
        ("a.tmx", "<html/>", "neither TMX nor XLIFF"),
        ("a.tmx", FILES["a.tmx"], "no translations from en to es. Its languages are .*de"),
        ("a.xlf", XLIFF_1, "no translations from en to es"),
        ("a.po", FILES["a.po"], "into fr_FR, but the translation is from en to es"),
        ("a.po", 'msgid "a"\nmsgstr "b"\nnonsense here\n', "line 3"),
        ("a.po", "", "is empty"),
        ("a.mo", b"not a catalogue at all, really not", "magic number"),
        ("a.csv", 'a,b\n"c,d\n', "line 2"),
        ("a.tsv", "one column\n", "no translation memory entries"),
        ("a.tsv", b"a\tb\n\xe9\tc\n", "line 2: not valid"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(jd.JaxdebiasError, match=f"{name}.*{message}"):
        read(tmp_path, name, content, target_lang="es")


@pytest.mark.parametrize("name", ["a.po", "a.mo", "a.tmx", "a.tsv"])
def test_a_missing_file_and_a_bad_pair_add_nothing(tmp_path, name):
    memory = jd.TranslationMemory()
    for entries in ([("a", "b"), tmp_path / name], [("a", "b"), ("c", None)]):
        with pytest.raises(jd.JaxdebiasError):
            memory.extend(entries)
    assert len(memory) == 0


def test_a_no_break_space_is_a_space_and_a_hash_may_begin_an_entry(tmp_path):
    memory = read(
        tmp_path, "a.tsv", "# A comment\nOpen\u00a0it\tOuvrir\n#1 wins\tLe premier gagne\n"
    )
    assert (len(memory), memory.get("Open it"), memory.get("#1 wins")) == (
        2,
        "Ouvrir",
        "Le premier gagne",
    )


def test_the_nearest_entry_is_that_of_brute_force():
    rng, words = random.Random(0), [f"w{n}" for n in range(300)]
    texts = [
        " ".join(rng.choices(words, range(300, 0, -1), k=rng.randint(4, 12))) for _ in range(3000)
    ]
    memory = jd.TranslationMemory((text, "x") for text in texts)
    for text in rng.sample(texts, 40):
        query = " ".join(rng.choice(words) if rng.random() < 0.25 else w for w in text.split())
        best = max(similarity(units_of(query), each.split()) for each in texts)
        assert best < 0.5 or memory.matches(query)[0].similarity == best


def test_pairs_count_at_once_while_other_threads_look_up():
    memory = jd.TranslationMemory()

    def add(first):
        for number in range(first, first + 300):
            memory.add(f"file {number} is missing", str(number))
            found.append(memory.matches(f"file {number} is gone")[0].target == str(number))

    found, threads = [], [threading.Thread(target=add, args=[n]) for n in (0, 1000, 2000)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert found == [True] * 900
