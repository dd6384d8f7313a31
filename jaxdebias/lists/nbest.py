"""`NBest`, the n-best lists that a search produces and that rescoring ranks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, overload

import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.files.reading import FilePath
from jaxdebias.files.writing import open_output
from jaxdebias.lists import reranking
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.formats import foreign
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.detection import read_records, writer_for
from jaxdebias.lists.merging import merged
from jaxdebias.lists.method_choice import choose_method
from jaxdebias.lists.records import (
    MAX_CANDIDATES,
    Count,
    Hypothesis,
    Number,
    Segment,
    check_feature_name,
    join_line,
    line_order,
)
from jaxdebias.lists.user_values import Scorer, check_shape, checked, plain, run_scorer
from jaxdebias.scoring.method import MethodLike, as_method

_RECORDED = ("text", "log_prob", "length", "score", "cut_off")
_SHOWN = 5
"""A notebook shows this many lists, and this many hypotheses of each."""


class NBest(Sequence[Segment]):
    """An immutable sequence of n-best lists: one for each input line, or part of a split line.

    >>> nbest = NBest.from_lists([["", "Merci."]], log_probs=[[-2.0, -3.0]], lengths=[[1, 3]])
    >>> nbest.best_texts(), nbest.rescore("length-norm").best_texts()
    ([''], ['Merci.'])
    """

    def __init__(self, segments: Iterable[Segment]) -> None:
        self._segments = tuple(segments)

    @classmethod
    def from_lists(
        cls,
        texts: Sequence[Sequence[str]],
        log_probs: Sequence[Sequence[float]],
        lengths: Sequence[Sequence[int]],
        *,
        sources: Sequence[str] | None = None,
        source_lengths: Sequence[int] | None = None,
    ) -> "NBest":
        """Wrap another decoder's output, given as `[sentence][candidate]`.

        Args:
            texts: The candidates.
            log_probs: Sums of natural logarithms, not divided by the length.
            lengths: In tokens, counting EOS.
            sources: Each sentence's source, which `guard` needs.
            source_lengths: In tokens. By default, the number of words in the source.

        Returns:
            The lists, in the order given.

        Raises:
            JaxdebiasError: If the shapes differ, or a number is out of range.
        """
        for name, rows in (("texts", texts), ("log_probs", log_probs), ("lengths", lengths)):
            check_shape(name, rows, [len(row) for row in texts])
        segments = []
        for line, row in enumerate(zip(texts, log_probs, lengths, strict=True)):
            fields = (
                {"text": text, "log_prob": plain(log_prob), "length": plain(length)}
                for text, log_prob, length in zip(*row, strict=True)
            )
            hypotheses = tuple(checked(each, Hypothesis, line) for each in fields)
            segments.append(Segment(id=line, hypotheses=hypotheses))
        return cls(segments).with_sources(sources, lengths=source_lengths)

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        encoding: str = "utf-8",
        normalized_costs: bool = False,
        length_penalty: float | None = None,
        list_size: int | None = None,
        log_base: Literal["2", "e"] | None = None,
        length_offset: float | None = None,
    ) -> "NBest":
        """Read our own n-best file, or that of another decoder.

        It knows Moses, Marian, Nematus, fairseq, CTranslate2, Sockeye, OpenNMT-py and Eole.

        Args:
            path: The file, which may be compressed.
            encoding: The file's encoding, unless it has a byte order mark.
            normalized_costs: Read scores as positive costs divided by the length, as Nematus's are.
            length_penalty: The power of the length that divides the scores of CTranslate2, Sockeye,
                OpenNMT-py or Eole. It is needed for the first, and is otherwise 1 by default.
            list_size: CTranslate2's `num_hypotheses`, since its file has no ids.
            log_base: The base of fairseq's logarithms: `e` before 2020, and `2` since.
            length_offset: For a penalty `((offset + length) / (offset + 1)) ** length_penalty`:
                Sockeye's `beta`, or 5 for the `wu` penalty of OpenNMT-py and Eole.

        Returns:
            Its lists, in order of id.

        Raises:
            JaxdebiasError: If the file cannot be read. The message names the line.
        """
        costs, base = bool(normalized_costs), log_base and str(log_base)
        conventions = Conventions(costs, length_penalty, list_size, base, length_offset)
        records = read_records(path, encoding, conventions)
        return cls(records.assemble(sorted(records.unsorted, key=line_order)))

    def save(self, path: FilePath, *, format: str = "native") -> None:
        """Write the lists to a file, atomically.

        Args:
            path: The file. It is compressed if its name ends in `.gz`.
            format: `native` or `moses`.

        Raises:
            JaxdebiasError: If the file cannot be written, or the format cannot hold the lists.
        """
        write, places = writer_for(format), list(map(line_order, self))
        if len(set(places)) < len(places):
            raise JaxdebiasError("a file holds each id once. `join()` numbers the lines anew")
        with open_output(path) as file:
            write(self, file)

    def rescore(self, method: MethodLike | None = None, *, fit: LinearFit | None = None) -> "NBest":
        """Rank each list anew, starting from its log-probabilities.

        Args:
            method: A spec or stages. By default, that of `fit`, or one that suits the lists.
            fit: A line that C-HSR found on other lists.

        Returns:
            New lists, best first, with each hypothesis's `score`.

        Raises:
            JaxdebiasError: If the method is unknown, or needs something that a list lacks.
        """
        return NBest(reranking.rerank(self, choose_method(method, fit, self), fit))

    def fit(self, method: MethodLike = "c-hsr") -> LinearFit:
        """Find the line of linear C-HSR, to save and to apply to later text.

        Args:
            method: `c-hsr`, perhaps after `guard`. The fit keeps its `alpha` and `on`.

        Returns:
            The line.

        Raises:
            JaxdebiasError: For another method, or if there are no hypotheses.
        """
        return reranking.fit_corpus([self], as_method(method))

    def best_texts(self) -> list[str]:
        """Return the best translation of each line.

        Returns:
            One text for each input line, with the parts of a split line joined.
        """
        return [
            join_line(parts, (part.hypotheses[0].text for part in parts if part.hypotheses))
            for parts in self.lines()
        ]

    def lines(self) -> list[list[Segment]]:
        """Group the segments by input line.

        Returns:
            For each line, its segments: one, or one for each part of a split line.
        """
        lines: list[list[Segment]] = []
        for before, segment in zip([None, *self], self, strict=False):
            if before and before.id == segment.id and line_order(before) < line_order(segment):
                lines[-1].append(segment)
            else:
                lines.append([segment])
        return lines

    def join(self, *others: "NBest") -> "NBest":
        """Append the lists of other lines, as `+` does.

        Args:
            others: Any number of `NBest`. With none, the lines are only numbered anew.

        Returns:
            All lists, with ids that count from 0.
        """
        lines = (line for each in (self, *others) for line in each.lines())
        return NBest(replace(part, id=id_) for id_, line in enumerate(lines) for part in line)

    def merge(self, *others: "NBest") -> "NBest":
        """Pool the candidates that several searches found for the same lines.

        Args:
            others: Lists of the same sources, split alike. Their log-probabilities must come from
                the same model, as they do after `Translator.score_nbest`.

        Returns:
            Unranked lists in order of log-probability. A text stays once, unless all are samples.

        Raises:
            JaxdebiasError: If the lists are not of the same lines.
        """
        if len({len(each) for each in (self, *others)}) > 1:
            sizes = " and ".join(f"{len(each):,}" for each in (self, *others))
            raise JaxdebiasError(f"to be merged, the lists must be equally many, but are {sizes}")
        return NBest(map(merged, zip(self, *others, strict=True)))

    def top(self, count: int) -> "NBest":
        """Shorten each list.

        Args:
            count: How many hypotheses to keep.

        Returns:
            Lists of their first `count` hypotheses.

        Raises:
            JaxdebiasError: If `count` is not a positive whole number.
        """
        check_count("count", count, 1, MAX_CANDIDATES)
        return NBest(replace(segment, hypotheses=segment.hypotheses[:count]) for segment in self)

    def with_feature(
        self, name: str, values: Sequence[Sequence[float]] | Scorer, *, batch_size: int = 1024
    ) -> "NBest":
        """Add a column of numbers, which `add:name=weight` adds to the score.

        Args:
            name: Letters, digits, `_`, `-` and `.`.
            values: `[segment][hypothesis]`, in the present order. Or a scorer: a function that maps
                a list of sources and one of hypotheses to a number for each pair. A
                `NeuralMetric` gives its `gains`.
            batch_size: The most pairs that a scorer is given at a time. Equal pairs are scored
                once.

        Returns:
            The lists, with the value among each hypothesis's `features`.

        Raises:
            JaxdebiasError: For a reserved name, another shape, or a value that is not finite.
        """
        check_feature_name(name)
        if callable(values):
            values = run_scorer(getattr(values, "gains", values), self, batch_size)
        check_shape(name, values, [len(segment.hypotheses) for segment in self])

        def extended(segment: Segment, row: Sequence[float]) -> Iterator[Hypothesis]:
            for h, value in zip(segment.hypotheses, row, strict=True):
                feature = {name: checked(value, Number, segment.id)}
                yield replace(h, features=(h.features or {}) | feature)

        rows = zip(self, values, strict=True)
        return NBest(replace(s, hypotheses=tuple(extended(s, row))) for s, row in rows)

    def records(self) -> list[dict[str, Any]]:
        """Flatten the lists, as for `pandas.DataFrame(nbest.records())`.

        Returns:
            One dict for each hypothesis, with its list's `id`, `part` and `source`, its `rank` from
            0, and its features. A feature with another column's name gets the prefix `feature_`.
        """
        records = []
        for s in self:
            for rank, h in enumerate(s.hypotheses):
                row = {"id": s.id, "part": s.part, "source": s.source, "rank": rank}
                row |= {key: getattr(h, key) for key in _RECORDED}
                features = (h.features or {}).items()
                records.append(row | {f"feature_{k}" if k in row else k: v for k, v in features})
        return records

    def with_sources(
        self, sources: Sequence[str] | None, *, lengths: Sequence[int] | None = None
    ) -> "NBest":
        """Add the sources, and their lengths in tokens, to the lists that lack them.

        Args:
            sources: One text for each line, as the decoder read it.
            lengths: Their numbers of tokens. By default, the words between spaces are counted.

        Returns:
            The completed lists.

        Raises:
            JaxdebiasError: If there is not one for each line.
        """
        lines = self.lines()
        for name, given in (("source", sources), ("lengths", lengths)):
            if given is not None and (isinstance(given, str) or len(given) != len(lines)):
                raise JaxdebiasError(
                    f"the lists cover {len(lines):,} lines, but the {name} has "
                    f"{1 if isinstance(given, str) else len(given):,}"
                )

        def completed(line: int, segment: Segment) -> Segment:
            if segment.source is None and sources is not None:
                segment = replace(segment, source=sources[line])
            if lengths is not None and segment.part is None:
                return replace(segment, source_length=checked(lengths[line], Count, segment.id))
            if segment.source_length is None and segment.source is not None:
                return replace(segment, source_length=len(foreign.subwords(segment.source)))
            return segment

        return NBest(completed(n, part) for n, parts in enumerate(lines) for part in parts)

    def join_subwords(self) -> "NBest":
        """Undo `@@ ` and `▁` in sources and texts.

        Returns:
            The lists with whole words. Lengths still count the subwords.
        """

        def joined(segment: Segment) -> Segment:
            source = segment.source and foreign.join_subwords(segment.source)
            texts = (replace(h, text=foreign.join_subwords(h.text)) for h in segment.hypotheses)
            return replace(segment, source=source, hypotheses=tuple(texts))

        return NBest(map(joined, self))

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice | Iterable[int]) -> "NBest": ...
    def __getitem__(self, index: Any) -> "Segment | NBest":
        """Select one list, or several by a slice, indices or a mask. They keep their ids."""
        if isinstance(index, slice):
            return NBest(self._segments[index])
        if isinstance(index, int) or getattr(index, "ndim", None) == 0:
            return self._segments[index]
        chosen = np.arange(len(self))[np.array(list(index) or np.arange(0))]
        return NBest(self._segments[place] for place in chosen)

    def __add__(self, other: "NBest") -> "NBest":
        return self.join(other) if isinstance(other, NBest) else NotImplemented

    def __iter__(self) -> Iterator[Segment]:
        return iter(self._segments)

    def __len__(self) -> int:
        return len(self._segments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NBest) and self._segments == other._segments

    def __repr__(self) -> str:
        hypotheses = sum(len(segment.hypotheses) for segment in self)
        return f"<NBest of {len(self):,} lists and {hypotheses:,} hypotheses>"

    def _repr_html_(self) -> str:
        from jaxdebias.display import page

        header, rows = ["Line", "Source", "Text", "Score", "Log-probability", "Length"], []
        for segment in self[:_SHOWN]:
            for rank, h in enumerate(segment.hypotheses[:_SHOWN]):
                line = ["", ""] if rank else [str(segment.id), segment.source or ""]
                score = "" if h.score is None else f"{h.score:.3f}"
                rows.append([*line, h.text, score, f"{h.log_prob:.2f}", str(h.length)])
        return page.fragment(page.table(header, rows), page.paragraph(repr(self).strip("<>")))
