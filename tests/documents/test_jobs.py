"""Documents as `translate_file` takes them: with a memory, saved lists, notices and resuming."""

import json
from pathlib import Path

import polib
import pytest

import jaxdebias as jd
from jaxdebias.documents.formats import FORMATS
from jaxdebias.files.writing import _new_draft
from tests.jobs.test_windows import QUICK, Stopped, stop_halfway
from tests.support.processes import random_lines

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.errors.JaxdebiasWarning")
XLIFF = (
    '<xliff srcLang="en"><file><unit><segment><source>{}</source></segment></unit></file></xliff>'
)
FILES = {
    "gettext": 'msgid "Open the "\n"gate."\nmsgstr ""\n',
    "xliff": XLIFF.format("Open the\n  gate."),
    "markdown": "> Open the\n> gate.\n",
    "html": "<p><b>Open the\ngate.</b></p>",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\nOpen the\ngate.\n",
    "vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nOpen the\ngate.\n",
    "ass": "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,a,,0,0,0,,Open the\\Ngate.\n",
    "lines": "Open the gate.\n",
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_draws_on_the_memory_and_saves_its_lists(tiny, format):
    Path("in.json").write_text(FILES[format])
    memory = {"Open the gate.": "Ouvrez."}
    tiny.translate_file(
        "in.json", "out", format=format, translation_memory=memory, nbest_out="lists"
    )
    assert "Ouvrez." in Path("out").read_text()
    assert [each.source for each in jd.NBest.load("lists")] == ["Open the gate."]


def test_a_catalogue_is_its_own_memory_and_takes_contexts_and_plurals_from_another(tiny):
    header = 'msgid ""\nmsgstr "Plural-Forms: nplurals=3; plural=n==1 ? 0 : n<5 ? 1 : 2;\\n"\n'
    entries = (
        'msgid "Print"\nmsgstr "{}"\nmsgctxt "key"\nmsgid "Print"\nmsgstr "{}"\n'
        'msgid "%d map"\nmsgid_plural "%d maps"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\nmsgstr[2] "{}"\n'
    )
    targets = ["Imprimer", "Impr", "%d a", "%d b", "%d c"]
    Path("old.po").write_text(header + entries.format(*targets))
    own = 'msgid "Go"\nmsgstr "Allez"\nmsgctxt "menu"\nmsgid "Go"\nmsgstr ""\n'
    Path("new.po").write_text(header + entries.format(*[""] * 5) + own)
    memory = jd.TranslationMemory(["old.po", ("Go", "Va")])
    tiny.translate_file("new.po", "out.po", translation_memory=memory)
    forms = (e.msgstr_plural.values() or [e.msgstr] for e in polib.pofile("out.po"))
    assert [text for own in forms for text in own] == [*targets, "Allez", "Allez"]
    assert memory.get("Go") == "Va"


def test_a_notice_names_the_line_of_the_file_and_becomes_a_comment(tiny):
    Path("in.po").write_text('\n\n# Note\nmsgid "Open the gate"\nmsgstr ""\n')
    with pytest.warns(jd.JaxdebiasWarning, match="on line 4"):
        tiny.translate_file("in.po", "out.po", nbest_out="lists", method="raw", beam_size=1)
    record = json.loads(Path("lists").read_text())
    (notice, *_) = [*record.get("notices", ()), *record["hypotheses"][0].get("notices", ())]
    assert notice["message"] in polib.pofile("out.po")[0].tcomment


def test_a_review_names_the_lines_of_the_file_and_no_draft_stays(tiny):
    Path("in.md").write_text("# Gates\n\nOpen the\ngate.\n")
    for name in ("out", "lists", "review"):  # As a run leaves them that is killed while it writes.
        _new_draft(name)
    options = {"nbest_out": "lists", "review": "review"}
    tiny.translate_file("in.md", "out", resume=True, **options, **QUICK)
    assert [json.loads(each)["line"] for each in Path("review").read_text().splitlines()] == [1, 3]
    assert sorted(path.name for path in Path().iterdir()) == ["in.md", "lists", "out", "review"]


@pytest.mark.parametrize("format", [None, "lines"])
def test_a_stopped_job_resumes_in_the_format_in_which_it_began(tiny, format):
    """Release 0.3 noted no format, just as a job by lines notes none."""
    Path("in.md").write_text("".join(f"- {line}\n  and so on\n" for line in random_lines(40)))
    with pytest.raises(Stopped):
        tiny.translate_file("in.md", "out", format=format, progress=stop_halfway, **QUICK)
    with pytest.raises(jd.JaxdebiasError, match="cannot resume"):
        tiny.translate_file("in.md", "out", format="html", resume=True, **QUICK)
    tiny.translate_file("in.md", "out", resume=True, **QUICK)
    tiny.translate_file("in.md", "unbroken", format=format, **QUICK)
    assert Path("out").read_bytes() == Path("unbroken").read_bytes()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.json", {}, "is JSON .*--format lines"),
        ("a.docx", {}, "is an office document"),
        ("a.po", {}, "line 1: not valid"),
        ("a.txt", {"format": "markdwn"}, "Did you mean markdown"),
        ("a.md", {"protect": False}, "must be protected"),
    ],
)
def test_what_cannot_be_read_is_refused_and_nothing_is_written(tiny, name, options, message):
    Path(name).write_text("Hello\n")
    with pytest.raises(jd.JaxdebiasError, match=message):
        tiny.translate_file(name, "out", **options)
    assert list(Path().iterdir()) == [Path(name)]


def test_each_file_has_its_own_encoding_and_the_region_reaches_the_memory(tiny):
    Path("in").write_bytes("Café\nEmail\n".encode("cp1252"))
    Path("memory.tsv").write_text(
        "en\tfr-FR\tfr-CA\nCafé\tÉté\tÉté\nEmail\tMél\tCourriel\n", "utf-8"
    )
    options = {"translation_memory": "memory.tsv", "target_lang": "fr-CA", "encoding": "cp1252"}
    tiny.translate_file("in", "out", **options)
    assert Path("out").read_text("utf-8") == "Été\nCourriel\n"
