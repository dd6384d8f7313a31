"""Cut input lines into the pieces that a model is given."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sentencex

from jaxdebias.errors import JaxdebiasError, check_aligned, unknown_name, warn
from jaxdebias.models.checkpoints.tokenizer import Framing
from jaxdebias.models.checkpoints.vocabulary import Vocabulary
from jaxdebias.text.languages import plain_tag
from jaxdebias.text.reading import MAX_LINE

_LONGEST_SENTENCE = 200
"""Tokens. Translation models have seen few longer sentences, and drop much of one."""
_BREAKS = (r"[.!?;:]\s+|[。！？；]", r",\s+|[，、]", r"\s+")


class Piece(NamedTuple):
    """A line, or a part of one. A blank line has no tokens, and never reaches the model."""

    line: int
    part: int | None
    text: str
    tokens: tuple[int, ...] = ()
    """With the framing."""
    span: range = range(0)
    """Where the text lies in `tokens`."""


def clean_lines(lines: str | Iterable[str], name: str = "line") -> list[str]:
    return list(iter_clean_lines(lines, name))


def iter_clean_lines(lines: str | Iterable[str], name: str = "line") -> Iterator[str]:
    """A bare string is one line. Accents are composed, as models expect."""
    for number, line in enumerate([lines] if isinstance(lines, str) else lines, 1):
        if not isinstance(line, str):
            raise JaxdebiasError(f"{name} {number} must be a string, not {type(line).__name__}")
        if len(line) > MAX_LINE:
            raise JaxdebiasError(f"{name} {number} is over the limit of {MAX_LINE:,} characters")
        if re.search("[\ud800-\udfff]", line):
            raise JaxdebiasError(f"{name} {number} is not valid Unicode: it holds a lone surrogate")
        yield unicodedata.normalize("NFC", line).removeprefix("\ufeff").strip()


def parallel_lines(
    sources: str | Iterable[str], targets: str | Iterable[str], name: str
) -> tuple[list[str], list[str]]:
    sides = clean_lines(sources, f"{name} source line"), clean_lines(targets, f"{name} target line")
    check_aligned((f"the {name} source", len(sides[0])), ("its target", len(sides[1])))
    if not any(map(all, zip(*sides, strict=True))):
        raise JaxdebiasError(f"the {name} text has no pair with words on both sides")
    return sides


def cut_line(
    line: int, text: str, vocabulary: Vocabulary, framing: Framing, *, split: bool, positions: int
) -> list[Piece]:
    """The pieces of one line, none of which has more tokens than the model has `positions`."""
    before, text = _peel_tag(line, text, framing)
    room = positions - len(before) - len(framing.after)
    texts = [text]
    if split and framing.source_lang is not None:
        language = plain_tag(framing.source_lang).partition("-")[0]
        sentences = [sentence.strip() for sentence in sentencex.segment(language, text)]
        limit = max(1, min(_LONGEST_SENTENCE, room // 2))  # The output needs positions too.
        texts = [part for s in sentences for part in _shorten(s, vocabulary, limit)]
        if len(texts) > len(sentences):
            warn(f"line {line + 1} has a sentence of over {limit} tokens, translated in pieces")

    encoded = [(part, tokens) for part in texts if part and (tokens := vocabulary.encode(part))]
    if (longest := max((len(tokens) for _, tokens in encoded), default=0)) > room:
        raise JaxdebiasError(
            f"line {line + 1} has {longest:,} tokens, and this model's limit is {room:,}. Shorten "
            "it, or let `translate` split it, which it does when the languages are known"
        )
    return [
        Piece(
            line,
            number if len(encoded) > 1 else None,
            part,
            (*before, *tokens, *framing.after),
            range(len(before), len(before) + len(tokens)),
        )
        for number, (part, tokens) in enumerate(encoded)
    ] or [Piece(line, None, text)]


def _peel_tag(line: int, text: str, framing: Framing) -> tuple[tuple[int, ...], str]:
    """Marian's `>>fra<<`, which chooses the target language of every sentence of its line."""
    if framing.tags and (tag := re.match(r">>\S+?<<", text)):
        if tag[0] not in framing.tags:
            raise unknown_name(f"language tag on line {line + 1}:", tag[0], framing.tags)
        return (framing.tags[tag[0]],), text[tag.end() :].strip()
    if framing.tags and text and not framing.before:
        raise JaxdebiasError(
            f"line {line + 1} needs a target language: give target_lang or --to, or begin it "
            f"with a tag such as {next(iter(framing.tags))}"
        )
    return framing.before, text


def _shorten(text: str, vocabulary: Vocabulary, limit: int) -> Iterator[str]:
    """Halve a text, at the strongest break near its middle, until each part is within `limit`."""
    if len(text) < 2 or len(vocabulary.encode(text)) <= limit:
        yield text
        return
    cut = middle = len(text) // 2
    for pattern in _BREAKS:
        found = re.compile(pattern).finditer(text, middle // 2, middle + middle // 2)
        if ends := [match.end() for match in found]:
            cut = min(ends, key=lambda end: abs(end - middle))
            break
    yield from _shorten(text[:cut].strip(), vocabulary, limit)
    yield from _shorten(text[cut:].strip(), vocabulary, limit)
