import random

import pytest
import regex

from jaxdebias.text import words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किताबें पढ़ो।", ["किताबें", "पढ़ो"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("100美元", ["100", "美", "元"]),
        ('ארה"ב ו"עוד"', ['ארה"ב', "ו", "עוד"]),
        ("cafe\u0301 ❤️ 1,000.5, a_b", ["cafe\u0301", "1,000.5", "a", "b"]),
    ],
)
def test_words(text, expected):
    assert words.words_of(text) == expected


def test_the_quick_pattern_finds_what_the_general_one_does():
    generator, alphabet = random.Random(0), [*map(chr, range(32, 0x530)), *"1.,2 " * 100, *"’—€"]
    for _ in range(3000):
        text = "".join(generator.choices(alphabet, k=6))
        assert words.words_of(text) == regex.findall(words.WORD, text)


def test_a_combining_mark_continues_a_word():
    assert words.holds("कम है", "कम")
    assert not words.holds("कमी है", "कम")
