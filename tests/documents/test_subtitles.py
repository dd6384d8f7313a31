"""Subtitles keep their times and styles, as pysubs2 reads them."""

import random
import re

import pysubs2
import pytest

import jaxdebias as jd
from tests.support.documents import MARKUP, opened, shout, texts_of, through

ASS = (
    "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
)
LINES = [
    "I told you", "that we would be late.", "- Why?", "- Go on, then", "<i>so it seems</i>",
    "That is <i>your</i> problem.", "and then...", "...it was over.", "[door slams]", "♪ la la ♪",
    "<i>Well</i>, yes", "$42", "- Hi. - Hello.",
]  # fmt: skip


def subtitles(kind, cues, pause=0):
    """Cues of two seconds each, from texts that are written as in SRT."""
    blocks = []
    for at, text in enumerate(cues):
        start, end = (f"00:{at * (2 + pause) + more:02}" for more in (0, 2))
        if kind == "ass":
            text = text.replace("<i>", r"{\i1}").replace("</i>", r"{\i0}").replace("\n", r"\N")
            blocks.append(f"Dialogue: 0,0:{start}.00,0:{end}.00,Default,,0,0,0,,{text}\n")
        elif kind == "vtt":
            blocks.append(f"{start}.000 --> {end}.000 line:0\n{text}\n\n")
        else:
            blocks.append(f"{at + 1}\n00:{start},000 --> 00:{end},000\n{text}\n\n")
    return {"ass": ASS, "vtt": "WEBVTT\n\nNOTE keep this\n\n", "srt": ""}[kind] + "".join(blocks)


def events(kind, text):
    return pysubs2.SSAFile.from_string(text, kind).events


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("kind", ["srt", "vtt", "ass"])
def test_random_subtitles_keep_their_cues_and_their_words(tmp_path, kind, seed):
    rng = random.Random(seed)
    cues = ["\n".join(rng.choices(LINES, k=rng.randint(1, 2))) for _ in range(12)]
    text = subtitles(kind, [*cues, "The end."]).replace("\n", rng.choice(["\n", "\r\n"]))
    document, old = opened(tmp_path, f"a.{kind}", text), events(kind, text)
    assert through(document, str) == text

    def words(read):
        return re.findall(r"\w+|[-♪]", " ".join(each.plaintext for each in read))

    assert words(events(kind, through(document, shout))) == [w.upper() for w in words(old)]
    # In WebVTT a brace is text, which pysubs2 would take for a tag of its own.
    sign = rng.choice([each for each in MARKUP if kind != "vtt" or "{" not in each])
    for translate in (shout, lambda text: "x", lambda text: f"{sign} {text}\n\nb {sign} a"):
        new = events(kind, through(document, translate))
        assert [(e.start, e.end) for e in new] == [(e.start, e.end) for e in old]
        assert all(each.plaintext.strip() for each in new)
        assert all(e.text.count(r"{\i1}") == e.text.count(r"{\i0}") for e in new)


@pytest.mark.parametrize("kind", ["srt", "vtt", "ass"])
def test_a_sentence_is_translated_whole_and_shared_out(tmp_path, kind):
    cues = ["- Where?\n- I asked Mr.", "Smith if <i>the train</i>\nhad left.", "<i>Good.</i>"]
    document = opened(tmp_path, f"a.{kind}", subtitles(kind, cues))
    new = {
        "Where?": "Où ?",
        'I asked Mr. Smith if <g id="1">the train</g> had left.': (
            'J’ai demandé à M. Smith si <g id="1">le train était</g> parti.'
        ),
        "Good.": "Bien.",
    }
    assert [text.text for text in document.texts] == list(new)
    shared = [
        "- Où ?\n- J’ai demandé à",
        "M. Smith si <i>le train</i>\n<i>était</i> parti.",
        "<i>Bien.</i>",
    ]
    assert through(document, new.get) == subtitles(kind, shared)


def test_a_script_without_spaces_is_joined_and_cut_without_them(tmp_path):
    document = opened(
        tmp_path, "a.srt", subtitles("srt", ["如果下雨，", "我们就不去。"]), ("zh", "ja")
    )
    assert texts_of(document) == [(3, "如果下雨，我们就不去。")]
    new = through(document, lambda _: "雨なら、私たちは行きません。")
    assert new == subtitles("srt", ["雨なら、", "私たちは行きません。"])


def test_a_long_pause_or_another_voice_ends_a_sentence(tmp_path):
    assert len(opened(tmp_path, "a.srt", subtitles("srt", ["I was", "going"], pause=9)).texts) == 2
    voices = subtitles("vtt", ["<v Ann>I was", "<v Bob>going &amp; gone"])
    assert texts_of(opened(tmp_path, "a.vtt", voices)) == [(6, "I was"), (9, "going & gone")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.srt", subtitles("srt", ["Hi"]) + "2\n00:00:03 -> 00:00:04\nHo\n", "line 6: expected"),
        ("a.srt", "Just some text\n", "line 1: expected times"),
        ("a.vtt", subtitles("srt", ["Hi"]), "line 1: a WebVTT file begins"),
        ("a.ass", ASS + "Dialogue: 0,soon\n", "line 6: a Dialogue line needs"),
        ("a.ass", "Just some text\n", "no .Events. section"),
    ],
)
def test_broken_subtitles_are_refused_with_their_place(tmp_path, name, content, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        opened(tmp_path, name, content)
