"""Whatever a model writes, the user's spans come back. The models here are fakes."""

import random
import re
from collections import Counter

import numpy as np
import pytest

from benchmarks.quality.scrambler import scrambling, translate
from jaxdebias.protection.masking import Masker
from jaxdebias.protection.segmentation import Segmenter
from jaxdebias.protection.unmasking import unmask
from jaxdebias.text.alignment import Alignment, Tokens
from jaxdebias.text.lines import numbered_lines
from jaxdebias.text.spelling import Alphabet
from jaxdebias.translate.glossary.entries import Glossary
from tests.support.spans import is_well_nested, with_random_spans

LATIN = Alphabet(
    lambda text: [ord(c) if ord(c) < 256 or c == "€" or c in "долларв" else 0 for c in text],
    lambda tokens: "".join(map(chr, tokens)),
    unknown_token=0,
)


def restored(*arguments, **options):
    return unmasked(*arguments, **options).text


def unmasked(line, output, origins=None, glossary=None, prefix="", **options):
    """`origins` has the number of the source word for each word of `output`."""
    ((marked, _),), _ = Segmenter(LATIN, "en").segment(next(numbered_lines(line)))
    if glossary:
        marked = marked.with_spans(Glossary.of(glossary, "en", "fr").find(marked.readable))
    masked = Masker(LATIN, LATIN).mask(marked, prefix)
    source, target = (tuple(map(len, text.split())) for text in (masked.text, output))
    attention = np.eye(len(source))[[0, *(origins or range(len(target)))]] if origins else None
    tokens = Tokens(masked.text, source), Tokens(output, (*target, 0))
    return unmask(masked, output, lambda: Alignment(attention, *tokens), "fr", **options)


def test_tags_follow_their_words_and_a_dropped_span_its_neighbours():
    line = "a <i><b>red</b> car</i> for {name} today"
    assert (
        restored(line, "une auto rouge pour demain", [0, 2, 1, 3, 5])
        == "une <i>auto <b>rouge</b></i> pour {name} demain"
    )


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("Ask {a} or {b}", "X 2 ou x1, X1 X7 X", "{b} ou {a},"),
        ("Row %d here", "La 23e ligne 23", "La %de ligne"),
        ("Move %s to %d now", "Vers 23 va X1", "Vers %s va %d"),
        ("Move %1$s to %2$s now", "Vers X2 va X1", "Vers %2$s va %1$s"),
        ("Disk is %d%% full", "Plein à X1 %", "Plein à %d%%"),
        ("Only 5 percent of %s", "Seuls 5 % de X1", "Seuls 5 %% de %s"),
        ("The X-ray of {a}", "Les rayons X de X1", "Les rayons X de {a}"),
        ("It is $25 or EUR 20", "C'est 25 $ ou 20 €", "C'est 25 $ ou 20 €"),
        ("Salt &amp; pepper", "Sel & poivre < 3", "Sel &amp; poivre &lt; 3"),
        (r"It\'s here", "C'est là", r"C\'est là"),
        ("{n, select, other {from {a} here}}", "d'X1 ici", "d’{a} ici"),
        ("Print pre&view", "Aperçu avant", "Aperçu a&vant"),
        ("Se&nd", "送信", "送信(&N)"),
        ("It is ₹18,000 now", "C'est X1 $ là", "C'est ₹18,000 là"),
        ("It is £5 now", "C'est 5 euros là", "C'est 5 £ là"),
        ("It is £5m now", "Soit 5 millions de dollars", "Soit 5 millions de £"),
        ("It is €90, or 100 долларов", "€90, or 100 dollars", "€90, or 100 dollars"),
        ("It is €90, or 100 bucks", "90 € ou $100", "90 € ou $100"),
        ("It is €9, or 9 bucks", "9 € ou 9 $", "9 € ou 9 $"),
        ("The (big) US", 'ארה"ב (הגדולה)', 'ארה"ב (הגדולה)'),
        ("The (big) one", 'Le (grand) de 5"', 'Le (grand) de 5"'),
        ("Item a (big)", "Le a) (grand)", "Le a) (grand)"),
        ('The "red" one', "Den ”röda” här", "Den ”röda” här"),
        ("Row %d here", "সারি ২৩ এখানে", "সারি %d এখানে"),
        ("Ask {a} now", "Спросите Х1 и Х 7", "Спросите {a} и"),
        ("Ask {a} now", "अब एक्स1 से पूछें", "अब {a} से पूछें"),
        ("Ask {a} now", "Voir X ici", "Voir {a} ici"),
        ("See {a} radiographs", "Voir X1 rayons X", "Voir {a} rayons X"),
        ("Only %d percent", "Seuls 23 %", "Seuls %d %%"),
        ("Move {} to {:>3} now", "Vers X2 va X1", "Vers {1:>3} va {0}"),
        ("Move %s to %zu now", "Vers 23 va X1", "Vers %2$zu va %1$s"),
        ("It is $25 now", "C'est 25 dollars là", "C'est 25 dollars là"),
        ("ha ha ha ha", "ha ha ha ha ha ha ha h", "ha ha ha ha"),
        ('"It is so."', "« C'est ainsi.", "« C'est ainsi. »"),
        ('He said "no."', "Il dit « non.", "Il dit « non. »"),
        ('He said "no."', 'Il dit non."', 'Il dit non."'),
        ("It is ₹18 million", "Soit X1 millions de dollars", "Soit ₹18 millions"),
        ('The "red" one', 'Le « rouge" ici', "Le « rouge » ici"),
        ('"No, sir," he said, sadly.', "« Non, ami, dit-il, las.", "« Non, ami », dit-il, las."),
        ("The (red) one", "Le rouge) ici", "Le rouge) ici"),
    ],
)
def test_what_the_model_bends_or_invents_is_mended(line, output, expected):
    assert restored(line, output) == expected


@pytest.mark.parametrize(
    ("line", "output", "kinds"),
    [
        ("Move %s to %d now", "De X1 vers 23", []),
        ("Move %s to %d now", "Vers 23 va X1", ["placeholder"]),
        ("Move {} to {} now", "Vers X2 va X1", ["mended"]),
        ("{}: move {} to {} now", "Vers X2 va X1", ["placeholder"]),
        ("The (red) one", "Le rouge) ici", ["lone_mark"]),
        ("The (big) US", 'ארה"ב (הגדולה)', []),
        ("It is £5 now", "C'est 5 euros là", ["mended"]),
    ],
)
def test_a_change_or_a_doubt_is_a_notice(line, output, kinds):
    assert [notice.kind for notice in unmasked(line, output).notices] == kinds


def test_a_directive_within_a_tag_keeps_its_argument():
    line = 'Use <a href="{}">this</a> for {} now'
    assert restored(line, "Pour X1 prends ceci", [2, 3, 0, 1]) == (
        'Pour {1} prends <a href="{0}">ceci</a>'
    )


def test_a_mend_that_the_checks_find_worse_is_not_made():
    output = "Il en a 1,000,000,000,000 ha ha ha ha ha ha"
    assert restored("He has 1,000,000,000,000 ha ha ha ha", output) == output[:-6]
    assert restored("He has 1 000 000 000 000", output[:25], is_cut_off=True) == output[:25]


def test_a_loop_that_the_limit_cut_off_is_taken_out():
    assert restored("Well, yes.", "Eh bien oui oui oui oui oui o", is_cut_off=True) == "Eh bien oui"


@pytest.mark.parametrize(
    ("line", "output", "origins", "expected"),
    [
        ("The room is red", "La pièce est rouge", [0, 1, 2, 3], "La loge est rouge"),
        ("The rooms are red", "Les pièces sont rouges", [0, 1, 2, 3], "Les loges sont rouges"),
        ("No rooms here", "Aucune loge ici", None, "Aucune loge ici"),
        ("Room by room", "Loge par pièce", [0, 1, 2], "Loge par loge"),
        ("The work is red", "L'oeuvre est rouge", None, "L'œuvre est rouge"),
        ("The room is red", "La est rouge", [0, 2, 3], "La loge est rouge"),
        ("&Room", "Loge de loge", None, "&Loge"),
    ],
)
def test_an_entry_takes_the_place_of_the_models_word(line, output, origins, expected):
    assert restored(line, output, origins, {"room": "loge", "work": "œuvre"}) == expected


@pytest.mark.parametrize("seed", range(300))
def test_each_span_comes_back_once_tags_nest_and_no_placeholder_token_leaks(seed):
    rng = random.Random(seed)
    line, spans = with_random_spans("the old bridge over our river is closed today", rng)
    output = translate(line, scrambling(rng))
    assert [output.count(span) for span in spans if span != "&amp;"] == [
        1 for span in spans if span != "&amp;"
    ]
    assert is_well_nested(output)
    assert not re.search(r"X|2[369]", output)


SPLINTERS = [
    *"<>\"'`{}[]()$\\&*_~:.-/#@!?|=«»“😊é₹\t\n\u00ad\u200b\ufffc",
    *(" ", " ", "  ", ". ", " word ", " Word ", "WORD", "<!--", "-->", "http://", r"\emph{", r"\n"),
    *("<br>", "<p>", "&lt;", "&nbsp;", "{n, plural, one {", "**", "](a)", "```", "中文"),
]


def test_the_fuzzer_finds_no_crash_no_lost_span_and_no_leak():
    rng = random.Random(0)
    for _ in range(500):
        spans = rng.sample([" {a1} ", " %s ", " %lu ", " <u>a</u> ", " --b-c "], 2)
        parts = [*rng.choices(SPLINTERS, k=rng.randrange(14)), *spans]
        rng.shuffle(parts)
        output = translate(line := "".join(parts), scrambling(rng))
        if moved := re.findall(r"%(\d)\$(s|lu)", output):
            assert [kind for _, kind in sorted(moved)] == re.findall("%(s|lu)", line)
            output = re.sub(
                r"%(\d)\$(s|lu)",
                lambda m, moved=moved: "%" + moved.pop(moved.index(min(moved)))[1],
                output,
            )
        kept = r"\{a1\}|%s|%lu|</?u>|--b-c|😊|₹|中文|\t|\ufffc|X"
        assert Counter(re.findall(kept, output)) == Counter(re.findall(kept, line)), (line, output)
        for in_order in ("%s|%lu", "</?u>"):
            assert re.findall(in_order, output) == re.findall(in_order, line), (line, output)


def test_a_glossary_never_reaches_into_a_span():
    line = "The database has --max-database-age, `database` and <a title='database'>this</a>"
    output = "La database a X1, X2 et this"
    assert restored(line, output, range(7), {"database": "base"}) == (
        "La base a --max-database-age, `database` et <a title='database'>this</a>"
    )


def test_a_tag_that_the_target_prefix_holds_is_not_written_again():
    line, prefix = "<b>red</b> and <b>blue</b> cars", "<b>rouge</b>"
    text = restored(line, f"{prefix} et bleu autos", [0, 1, 2, 3], prefix=prefix)
    assert text == "<b>rouge</b> et <b>bleu</b> autos"
