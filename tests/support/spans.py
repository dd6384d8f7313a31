"""Spans of every kind, at random places in a sentence."""

import re

SPANS = [
    "{name}", "{{ user.id }}", "${HOME}", "%s", "%(count)d", "`make clean`", "&amp;", "max_size",
    "https://example.com/a-b?c=d", "me@example.org", "/~team/", r"C:\Users\me", "10⁶", "½", "H₂O",
    "Dvořák", "🎉", "👩‍👧", "<br/>",
]  # fmt: skip


def with_random_spans(sentence, rng):
    """The sentence with some spans and nested tags, and all of those."""
    words, spans = sentence.split(), rng.sample(SPANS, rng.randrange(4))
    for span in spans:
        words.insert(rng.randrange(len(words) + 1), span)
    first, last = 0, len(words) - 1
    for opening, closing in rng.sample(
        [('<a href="x">', "</a>"), ("<i>", "</i>")], rng.randrange(3)
    ):
        first, last = sorted(rng.randint(first, last) for _ in range(2))
        words[first] = re.sub(
            r"^(<[ai][^>]*>)?", lambda outer, tag=opening: outer[0] + tag, words[first]
        )
        words[last] = re.sub(
            r"(</[ai]>)?$", lambda outer, tag=closing: tag + outer[0], words[last], count=1
        )
        spans += [opening, closing]
    return " ".join(words), spans


def is_well_nested(text):
    tags = "".join(re.findall(r"</?[ai]\b", text))
    return tags in ("", "<a</a", "<i</i", "<a<i</i</a", "<i<a</a</i", "<a</a<i</i", "<i</i<a</a")
