"""Cut a line into the sentences that need translating, and the text between them that does not."""

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from jaxdebias.markup import mark_spans
from jaxdebias.markup.messages import with_whole_branches
from jaxdebias.markup.prose import is_plain_prose
from jaxdebias.markup.spans import MARK, TAGS, Marked, Place
from jaxdebias.protection import quotes
from jaxdebias.protection.unspellable import unspellable
from jaxdebias.text.lines import Line
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.sentences import sentence_starts, split_sentences
from jaxdebias.text.spelling import Alphabet

_FLOURISH = lazy_regex(r"[!?]{3,}+|\.{4,}+|([^\w\s\ufffc.])\1{2,}+")
"""A run of one punctuation mark, such as `!!!`, whose length a model would change."""


class Sentence(NamedTuple):
    marked: Marked
    before: str | None = None
    """The text between this sentence and the one before. None means an ordinary gap."""


@dataclasses.dataclass(frozen=True)
class Segmenter:
    alphabet: Alphabet
    """The characters that the source tokenizer keeps."""
    language: str | None
    find_entries: Callable[[str], Sequence[Place]] | None = None
    """Finds the entries of a glossary in a text."""
    keep: Sequence[regex.Pattern[str]] = ()
    splits: bool = True
    """If this is false or there is no language, a line is cut only at its layout."""

    def segment(self, line: Line) -> tuple[list[Sentence], str]:
        """The line's sentences, and the text that follows the last of them."""
        if line.is_code:
            return [], line.indent + line.text + line.trailing
        sentences, literal = list[Sentence](), [line.indent]
        marked = mark_spans(line.text, self.keep, self.language)
        if any(span.name == "icu" for span in marked.spans.values()):
            marked = mark_spans(with_whole_branches(line.text), self.keep, self.language)
        for part in self._parts(marked):
            marked = self.with_entries(part)
            marked = marked.with_spans(unspellable(marked, self.alphabet))
            core = _core(marked)
            literal.append(marked.original(0, core.start))
            if core:
                before = "".join(literal)
                is_ordinary = before == "" or (before == " " and bool(sentences))
                sentence = marked.cut(core.start, core.stop)
                sentences.append(Sentence(sentence, None if is_ordinary else before))
                literal = []
            literal.append(marked.original(core.stop, len(marked.text)))
        return sentences, "".join(literal) + line.trailing

    def verbatim(self, text: str) -> list[Sentence]:
        """The sentences of a text whose markup is not protected."""
        texts = split_sentences(text, self.language) if self.language and self.splits else [text]
        return [Sentence(self.with_entries(Marked(each))) for each in texts if each]

    def is_plain_sentence(self, text: str) -> bool:
        """Whether `segment` would surely give the text back as one sentence, with no spans."""
        if self.keep or not is_plain_prose(text) or self.alphabet.lost(text):
            return False
        if not text.isascii() and _FLOURISH.search(text):
            return False
        is_split = self.language and self.splits and sentence_starts(text, self.language)
        return not is_split and any(map(str.isalpha, text))

    def with_entries(self, marked: Marked) -> Marked:
        """Mark the glossary entries whose source words the model cannot read."""
        if not (self.find_entries and self.alphabet.lost(text := marked.readable)):
            return marked
        places = self.find_entries(text)
        return marked.with_spans(p for p in places if self.alphabet.lost(text[p.start : p.stop]))

    def _parts(self, marked: Marked) -> Iterator[Marked]:
        """Cut a line into its breaks and the sentences between them."""
        breaks = [at for at, span in marked.spans.items() if span.kind == "break"]
        starts = {edge for at in breaks for edge in (at, at + 1)}
        for start, stop in itertools.pairwise(sorted({0, *starts, len(marked.text)})):
            if self.language and self.splits and stop - start > 2:
                own = _sentence_starts(marked.cut(start, stop), self.language)
                starts.update(start + at for at in own)
        if not starts:
            yield marked
            return
        edges = sorted({0, *starts, len(marked.text)})
        marked = marked.with_spans(_parted_quotes(marked, edges))
        yield from itertools.starmap(marked.cut, itertools.pairwise(edges))


def _sentence_starts(marked: Marked, language: str) -> Iterator[int]:
    """Where sentences begin. The splitter sees no tags, a space for a gap and `0` for a span."""
    text, spans = marked.readable.replace(MARK, "0"), marked.spans.items()
    tags = {at for at, span in spans if span.kind in ("opens", "closes", "anchor")}
    gaps = {at for at, span in spans if span.kind == "gap"}
    positions = [at for at in range(len(text)) if at not in tags]
    shown = "".join([" " if at in gaps else text[at] for at in positions])
    for start in sentence_starts(shown, language):
        start = positions[start]
        while marked.kind_at(start - 1) == "opens":  # The tag belongs to the sentence after it.
            start -= 1
        yield start


def _parted_quotes(marked: Marked, edges: Sequence[int]) -> Iterator[Place]:
    """Make a tag of each quotation mark whose partner is in another sentence.

    Otherwise the model would add a partner of its own.
    """
    for start, end in quotes.pairs(marked.readable).items():
        if bisect.bisect(edges, start) != bisect.bisect(edges, end):
            yield from (Place(at, at + 1, "anchor") for at in (start, end))


def _core(marked: Marked) -> range:
    """The range that the model reads: the sentence without the markup and spaces at its edges."""
    text, start, stop = marked.readable, 0, len(marked.text)
    is_read = (span.reading and span.kind != "character" for span in marked.spans.values())
    if not (any(map(str.isalpha, text)) or any(is_read)):
        return range(stop, stop)
    partners = marked.tag_partners()
    flourishes = {at for run in _FLOURISH.finditer(text) for at in range(*run.span())}

    def is_loose(at: int) -> bool:
        is_sign = marked.kind_at(at) in (*TAGS, "symbol") and at not in partners
        return is_sign or text[at].isspace()

    def is_value(at: int) -> bool:
        return marked.kind_at(at) in ("word", "number") and not marked.spans[at].reading

    while True:
        # Of `!!!`, the model keeps one, which tells it what sort of sentence this is.
        ends_sentence = text[stop - 1] in "!?" and stop - 2 not in flourishes
        if partners.get(start) == stop - 1:
            start, stop = start + 1, stop - 1
        elif is_loose(start) or (start in flourishes and start not in partners):
            start += 1
        elif is_loose(stop - 1) or (stop - 1 in flourishes and not ends_sentence):
            stop -= 1
        elif is_value(start) and text.startswith(": ", start + 1):  # As in `%s: not found`.
            start += 2
        elif is_value(stop - 1) and text.endswith(": ", start, stop - 1):
            stop -= 1
        else:
            return range(start, stop)
