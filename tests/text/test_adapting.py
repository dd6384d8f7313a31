"""An entry of a memory, made to fit a text with other placeholders, tags or numbers."""

import random
import re

import pytest

import jaxdebias as jd
from jaxdebias.translate.memory.adapting import Template, adapted
from jaxdebias.translate.memory.typography import written_like


@pytest.mark.parametrize(
    ("source", "target", "new", "expected"),
    [
        ("%d minutes", "%d min", "%(num)d minutes", "%(num)d min"),
        ("{a} hit {b}", "{b} par {a}", "{b} hit {a}", "{a} par {b}"),
        ("%s hit %s", "%s bat %s", "{a} hit {b}", "{a} bat {b}"),
        ('open "%s" now', "ouvrir « %s »", "open '{name}' now", "ouvrir « {name} »"),
        ("Go <b>on</b> now", "<b>Suite</b>", 'Go <g id="1">on</g> now', '<g id="1">Suite</g>'),
        ("Go **on** now", "**Suite** !", "Go <i>on</i> now", "<i>Suite</i> !"),
        ("Go <b>on</b> now", "La <b>suite</b>", "Go on now", "La suite"),
        (
            'A <g id="1">red</g> <g id="2">car</g>',
            'Une <g id="2">auto</g> <g id="1">rouge</g>',
            "A <b>red</b> <i>car</i>",
            "Une <i>auto</i> <b>rouge</b>",
        ),
        # Unnumbered directives cannot change places.
        ("{a} hit {b}", "{b} par {a}", "%s hit %s", None),
        ("%d minutes", "une minute", "{n} minutes", None),
        ("%d minutes", "%d min", "%d minute", None),
        ("2 files", "2 файла", "5 files", None),
        ("Go on now", "La suite", "Go <b>on</b> now", None),
    ],
)
def test_only_placeholders_and_tags_are_adapted(source, target, new, expected):
    assert adapted(Template.of(new), source, target) == expected


def test_each_placeholder_keeps_its_word_in_any_order():
    rng, words = random.Random(0), ["red", "green", "blue", "black"]
    for _ in range(100):
        old, new = (dict(zip(words, rng.sample("abcdef", 4), strict=True)) for _ in range(2))
        order = rng.sample(words, 4)
        source, line = (" ".join(f"{w} {{{names[w]}}}" for w in words) for names in (old, new))
        target = " ".join(f"{w} {{{old[w]}}}" for w in order)
        result = adapted(Template.of(line), source, target)
        assert re.findall(r"(\w+) \{(\w)\}", result) == [(w, new[w]) for w in order]


def test_numbers_and_no_break_spaces_are_written_as_in_the_entry():
    entry = jd.MemoryMatch("Pay 1,200.50 now!", "Payez 1\u202f200,50\u00a0!", 0.8)
    written = written_like(entry, "Pay 7,350.25 `a !`!", "Payez 7,350.25 `a !` !", ["`a !`"])
    assert written == "Payez 7\u202f350,25 `a !`\u00a0!"
    # The entry does not show how its language groups digits.
    entry = jd.MemoryMatch("Pay 1.5", "Zahle 1,5", 0.5)
    assert written_like(entry, "Pay 1,200.5", "Zahle 1.200,5", []) == "Zahle 1.200,5"


def test_only_the_latest_translation_of_a_source_is_a_match():
    memory = jd.TranslationMemory([("Open the file", "Faux"), ("Open the file", "Juste")])
    assert [match.target for match in memory.matches("Open the old file")] == ["Juste"]
