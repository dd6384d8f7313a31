"""What the model is shown of a line, with a tokenizer that knows only ASCII."""

import random
import re
import subprocess
import sys

import pytest

import jaxdebias as jd
from benchmarks.quality.scrambler import ASCII, translate
from jaxdebias import markup
from jaxdebias.markup import keep, mark_spans
from jaxdebias.markup.blocks import code_flags, with_structure
from jaxdebias.markup.prose import is_plain_prose
from jaxdebias.protection.casing import in_capitals, in_ordinary_case
from jaxdebias.protection.masking import Masker
from jaxdebias.protection.segmentation import Segmenter
from jaxdebias.text.lines import numbered_lines
from tests.support.spans import SPANS


def shown(text, patterns=()):
    segmenter = Segmenter(ASCII, "en", keep=keep.compile_patterns(patterns))
    sentences, _ = segmenter.segment(next(numbered_lines(text)))
    return [Masker(ASCII, ASCII).mask(each.marked).text for each in sentences]


CARRIED = [
    *(span for span in SPANS if span.isascii() and span not in ("<br/>", "&amp;")),
    *(":count", "$user", "$1", "__name__", "%d%%", "<%= x %>", "%1$s", "%-*.*s", "%lu", "0x%08x"),
    *("--replace", "-v", "--max-age=3", "#health", "@mother", "a.txt", "f()", "sortOrder", "1.2.3"),
    *(
        "-1/--one",
        r"\%.3o",
        "$417$",
        r"$x^2 + y$",
        r"\ref{fig:map}",
        r"\cite[p.~3]{a}",
        ":class:`User`",
        "&product;",
        "%.2[2]f",
        "%[3]*.[2]*[1]f",
        "-Wall",
        "on|off",
    ),
    *('"%s"', "`%s'", "<file>", '<x id="1"/>', "<code>a b</code>", "<i translate='no'>a b</i>"),
    *('<i id=a CLASS = "x notranslate">a b</i>', "<i translate=NO>a b</i>"),
]


@pytest.mark.parametrize("span", CARRIED)
def test_what_is_no_ordinary_word_is_found_whole(span):
    assert [s.text for s in mark_spans(f"We saw {span}, twice.").spans.values()] == [span]


@pytest.mark.parametrize(
    "text",
    [
        "Up 5% since 24/7 and/or 100% sure, a 20%-owned firm, 50%off",
        "It costs $25 & more, or $2.50, or $30: AT&T is #1 in R&D",
        "f*** [sic] the U.S.-based iPhone maker(s), e.g. COVID-19, at 10:30",
        "Wait...what? I love rock&roll music. It is -5 or 1,000.50 or 1.000.000",
        "Die Lehrer*innen, Schüler_innen und jede*r, les étudiant.e.s, tod@s",
        "a bill of $6 million",
        "Samstagmorgen und -abend, 1950~53년, האפ.בי.איי, -लि",
        "They speak isiZulu in kwaZulu-Natal, agus sa bhFrainc",
    ],
)
def test_ordinary_prose_holds_no_span(text):
    assert mark_spans(text).spans == {}


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ('"I do not know. Ask him."', ["I do not know.", "Ask him."]),
        ("He said (it is late. Go home) twice.", ["He said it is late.", "Go home twice."]),
        ("(It is late. Go.) We went.", ["It is late.", "Go.", "We went."]),
        ('"Why?" she asked.', ['"Why?" she asked.']),
        ("It is approx. 40 kg. See Eq. 2. Stop.", ["It is approx. 40 kg.", "See Eq. 2.", "Stop."]),
        ("See http://a.b/C. D is `x. Y`.", ["See X1.", "D is X1."]),
        ("Great hotel 😊 The staff were kind 👍", ["Great hotel", "The staff were kind"]),
        ("Press the ⚙️ icon", ["Press the icon"]),
        ("Good morning :sun: have a nice day :)", ["Good morning", "have a nice day"]),
        ("We can&#39;t, salt &amp; pepper", ["We can't, salt & pepper"]),
        ("  - [x] Buy milk.  ", ["Buy milk."]),
        ("a b\t\tc d\t12\t", ["a b", "c d"]),
        ("Name     Full address   12", ["Name", "Full address"]),
        ("  -v, --verbose  say more", ["say more"]),
        ("Home | About us", ["Home", "About us"]),
        ("| a cat | the `a|b` dog |", ["a cat", "the X1 dog"]),
        ("<p><b>Stop. Go.</b></p>", ["Stop.", "Go."]),
        ("<li>One</li><li>Two</li>", ["One", "Two"]),
        (r"One<br>two&nbsp;three\nfour", ["One two three four"]),
        ('A [big **red**](a.html "B") ~~old~~ car[^1].', ["A big red old car."]),
        (
            "{n, plural, one {{a} sent it} other {{a} sent # files}}",
            ["X1 sent it", "X1 sent 23 files"],
        ),
        (r"\section{Results} See Figure~\ref{a}, \emph{50\%}.", ["Results", "See Figure X1, 50%."]),
        (".. warning:: This deletes it::", ["This deletes it"]),
        (":param name: Its name.", ["Its name."]),
        (".. image:: a/b.png", []),
        ("00:00:04,100 --> 00:00:06,750", []),
        ("%s: cannot read %s: %m", ["cannot read X1:"]),
        ("Print pre&view", ["Print preview"]),
        ("_Open", ["Open"]),
        ("-Is it far? -Take the second street.", ["Is it far?", "Take the second street."]),
        ("<i>-no way. -yes, it is</i>", ["no way.", "yes, it is"]),
        ("Use <b>-force</b> or <b>-quiet</b> on sd%d.", ["Use X1 or X2 on X3."]),
        ("-I know.", ["I know."]),
        ("-name finds files.", ["X1 finds files."]),
        ("One file is gone|Several are gone", ["One file is gone", "Several are gone"]),
        ("{n} apple|{n} apples", ["X1 apple", "X1 apples"]),
        ("The govt. plans to act. We wait.", ["The govt. plans to act.", "We wait."]),
        ("> [!WARNING]\n> Never do it.", ["Never do it."]),
        ("{{#if a}}Hi{{else}}Please log in{{/if}}", ["Hi", "Please log in"]),
        ("Log in{name}", ["Log in X1"]),
        ("\u2068Lena\u2069 and \u2068{a}\u2069 left.", ["Lena and X1 left."]),
        (r"{\an8}It is {\i1}very{\i0} late\Nfor us.", ["It is very late for us."]),
        ("Wow!!!!!!!!!!!!", ["Wow!"]),
        ("THE BRIDGE IS CLOSED", ["The bridge is closed"]),
        ("我们使用NASA的数据", ["X1 NASA X2"]),
        ("Type this:\n```sh\nmake all\n```\n- Done.", ["Type this:", "Done."]),
    ],
)
def test_the_model_gets_only_prose_and_a_copy_of_it_gives_the_line_back(line, sentences):
    assert shown(line) == sentences
    assert translate(line) == line


@pytest.mark.parametrize("text", ["a.txt's size", "a.txt에서 열기", "ב-a.txt", "a.txt'un adı"])
def test_the_grammar_that_sticks_to_code_is_translated(text):
    assert [span.text for span in mark_spans(text).spans.values()] == ["a.txt"]


@pytest.mark.parametrize("text", ["{a}님이 왔다", "{a}'nın adı", "{a}’s name"])
def test_the_grammar_that_sticks_to_a_placeholder_is_translated(text):
    assert [span.text for span in mark_spans(text).spans.values()] == ["{a}"]


def test_an_attribute_that_is_only_quoted_does_not_stop_translation():
    assert shown("See <i title='say translate=no'>this</i> now") == ["See this now"]


def test_importing_compiles_no_large_pattern_and_loads_no_parser():
    code = (
        "import sys, regex; regex.compile = None;"
        "import jaxdebias.protection.segmentation, jaxdebias.protection.unmasking;"
        "sys.exit(bool({'markdown_it', 'rapidfuzz', 'sentencex'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_capitals_follow_the_rules_of_their_language():
    assert in_capitals("bilgi ışığı", "tr") == "BİLGİ IŞIĞI"
    assert in_ordinary_case("BİLGİ IŞIĞI", ASCII, "tr") == "Bilgi ışığı"


def test_a_prefix_before_a_capital_is_no_code_in_a_language_that_has_those():
    assert mark_spans("Ukhuluma ngesiNgisi", language="zu").spans == {}


def test_what_passes_for_plain_prose_holds_no_markup(monkeypatch):
    rng = random.Random(0)
    splinters = [
        *"     .,;:!?()\"'-/$%&€£’“”—。éÉ中x",
        *["a", "Be", "1", "23", "4567", "0", "US", "de", "f", "I"],
    ]
    drawn = ("".join(rng.choices(splinters, k=rng.randrange(2, 9))) for _ in range(30_000))
    plain = set(filter(is_plain_prose, drawn))
    monkeypatch.setattr(markup, "is_plain_prose", lambda text: False)
    assert len(plain) > 1000
    assert [text for text in plain if mark_spans(text).spans] == []


def test_words_are_whole_and_joiners_stay_where_a_script_needs_them():
    assert shown("The gov\u00adern&shy;ment doc\u200bument") == ["The government document"]
    assert shown("\u200fSee 12\u200e \u200ehere") == ["See 12 here"]
    assert mark_spans("می\u200cخواهم").spans == {}


def test_patterns_of_your_own_see_the_line_as_it_was_written():
    patterns = [r"Big \w+", re.compile("acme", re.IGNORECASE), r"\d+", "Q&amp;A"]
    assert shown("<h1>Big Blue and ACME ran a Q&amp;A on %1$s</h1>", patterns) == [
        "X1 and X2 ran a X3 on X4"
    ]


@pytest.mark.parametrize(("given", "message"), [("(", "no regular expression"), ([3], "not 3")])
def test_a_bad_pattern_is_named(given, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        keep.compile_patterns(given)


def test_a_pattern_that_backtracks_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(keep, "_SECONDS", 0.05)
    with pytest.raises(jd.JaxdebiasError, match="Simplify"):
        shown("a" * 100 + "!", r"^(a|aa)+\1$")


@pytest.mark.parametrize(
    "document",
    [
        'prose\n```python title="a.py"\ncode\n```\nprose',
        "````\n```\ncode\n````\nprose",
        "prose\n~~~~~\nprose\nprose\n~~~~~\nprose",
        "prose:\n~~~\ncode\n~~~\nprose",
        "~~~~~~\nProse\n~~~~~~\nprose",
        "prose::\n\n    code\n\n    code\nprose",
        "\\begin{equation}\ncode\n\\end{equation}\nprose\n$$\ncode\n$$\nprose",
        "<script>\ncode\n</script>\nprose",
    ],
)
def test_blocks_of_code_are_told_from_prose(document):
    lines = document.split("\n")
    prose = [line for line, is_code in zip(lines, code_flags(lines), strict=True) if not is_code]
    assert prose == [line for line in lines if "prose" in line.lower()]


def test_a_fence_that_is_never_closed_is_named():
    lines = numbered_lines(["a", "```sh", "b", "```", "c", "```", "d"])
    with pytest.warns(jd.JaxdebiasWarning, match="fence on line 6 is never closed"):
        assert [line.text for line in with_structure(lines) if not line.is_code] == ["a", "c"]


@pytest.mark.parametrize(
    "line",
    [
        "<path " + 'a="1" ' * 5000,
        "a " + "<b>" * 2000 + "b" + "</b>" * 2000 + " c",
        "{n, select, other {" * 2000 + "a" + "}}" * 2000,
        "a <!-- " * 2000,
    ],
    ids=["open tag", "nested tags", "nested choices", "open comments"],
)
def test_deep_or_unclosed_markup_comes_through(line):
    assert translate(line) == line.strip()


def test_each_branch_of_a_choice_is_a_whole_sentence():
    choice = "{n, plural, one {# file} other {# files}}"
    assert shown(f"You have {choice} left.") == [
        "You have 23 file left.",
        "You have 23 files left.",
    ]
    assert translate(f'"key": "See a.txt and {choice}",') == (
        '"key": "See a.txt {n, plural, one {and # file} other {and # files}}",'
    )
