"""The container that joins decoding to rescoring."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, overload

import msgspec
import numpy as np
from msgspec.structs import replace

from jaxdebias.display import page
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.files.reading import FilePath
from jaxdebias.files.writing import open_output
from jaxdebias.lists import reranking
from jaxdebias.lists.default_method import as_reranker, default_method
from jaxdebias.lists.fit import LinearFit, method_for
from jaxdebias.lists.formats import foreign
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.detection import read_segments, writer_for
from jaxdebias.lists.merging import merged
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
from jaxdebias.scoring.method import MethodLike, as_method

Scorer: TypeAlias = Callable[[list[str], list[str]], Iterable[float]]
"""Maps sources and hypotheses to one number for each pair."""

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
        shape = [len(row) for row in texts]
        _check_shape("texts", texts, shape)
        _check_shape("log_probs", log_probs, shape)
        _check_shape("lengths", lengths, shape)

        def hypothesis(line: int, text: str, log_prob: float, length: int) -> Hypothesis:
            facts = {"text": text, "log_prob": _plain(log_prob), "length": _plain(length)}
            return _checked(line, Hypothesis, facts)

        nbest = cls(
            Segment(id=line, hypotheses=tuple(map(hypothesis, itertools.repeat(line), *row)))
            for line, row in enumerate(zip(texts, log_probs, lengths, strict=True))
        )
        return nbest.with_sources(sources, lengths=source_lengths)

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

        Those are Moses, Marian, Nematus, fairseq, CTranslate2, Sockeye, OpenNMT-py and Eole.

        Args:
            path: The file, which may be compressed.
            encoding: Of the file, unless it has a byte order mark.
            normalized_costs: Read scores as positive costs divided by the length, as Nematus's are.
            length_penalty: The power of the length that divides the scores of CTranslate2, Sockeye,
                OpenNMT-py or Eole. It is needed for the first, and is otherwise 1 by default.
            list_size: CTranslate2's `num_hypotheses`, since its file has no ids.
            log_base: Of fairseq's scores: `e` before 2020, and `2` since.
            length_offset: For a penalty `((offset + length) / (offset + 1)) ** length_penalty`:
                Sockeye's `beta`, or 5 for the `wu` penalty of OpenNMT-py and Eole.

        Returns:
            Its lists, in order of id.

        Raises:
            JaxdebiasError: If the file cannot be read. The message names the line.
        """
        costs, base = bool(normalized_costs), log_base and str(log_base)
        conventions = Conventions(costs, length_penalty, list_size, base, length_offset)
        return cls(read_segments(path, encoding, conventions))

    def save(self, path: FilePath, *, format: str = "native") -> None:
        """Write the lists to a file, whole or not at all.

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
        chosen = None if method is None else as_reranker(method, self)
        chosen = method_for(fit, chosen) if fit else chosen or default_method(self)
        return NBest(reranking.rerank(self, chosen, fit))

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
        """Read off the winners.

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
        """Put the lists of other lines after these, as `+` does.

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
                a list of sources and one of hypotheses to a number for each pair. Of a
                `NeuralMetric`, the `gains` are kept.
            batch_size: The most pairs that a scorer is given at a time. Equal pairs are scored
                once.

        Returns:
            The lists, with the value among each hypothesis's `features`.

        Raises:
            JaxdebiasError: For a reserved name, another shape, or a value that is not finite.
        """
        check_feature_name(name)
        if callable(values):
            values = self._scored_by(getattr(values, "gains", values), batch_size)
        _check_shape(name, values, [len(segment.hypotheses) for segment in self])

        def extended(line: int, hypothesis: Hypothesis, value: float) -> Hypothesis:
            number = _checked(line, Number, _plain(value))
            return replace(hypothesis, features={**(hypothesis.features or {}), name: number})

        return NBest(
            replace(s, hypotheses=tuple(map(extended, itertools.repeat(s.id), s.hypotheses, row)))
            for s, row in zip(self, values, strict=True)
        )

    def _scored_by(self, scorer: Scorer, batch_size: int) -> list[list[float]]:
        check_count("batch_size", batch_size, 1, 2**31)
        if lacking := [s.id for s in self if s.hypotheses and s.source is None]:
            raise JaxdebiasError(
                f"id {lacking[0]} has no source. Give it with --source, or `with_sources`"
            )
        pairs = list(dict.fromkeys((s.source or "", h.text) for s in self for h in s.hypotheses))
        scores: dict[tuple[str, str], float] = {}
        for start in range(0, len(pairs), batch_size):
            batch = pairs[start : start + batch_size]
            found = list(scorer(*map(list, zip(*batch, strict=True))))
            if len(found) != len(batch):
                raise JaxdebiasError(
                    f"the scorer gave {len(found):,} values for {len(batch):,} pairs"
                )
            scores.update(zip(batch, found, strict=True))
        return [[scores[s.source or "", h.text] for h in s.hypotheses] for s in self]

    def records(self) -> list[dict[str, Any]]:
        """Flatten the lists, as for `pandas.DataFrame(nbest.records())`.

        Returns:
            One dict for each hypothesis, with its list's `id`, `part` and `source`, its `rank` from
            0, and its features. One that has the name of another column begins with `feature_`.
        """
        records = []
        for s in self:
            for rank, h in enumerate(s.hypotheses):
                facts = {"id": s.id, "part": s.part, "source": s.source, "rank": rank}
                facts |= {key: getattr(h, key) for key in _RECORDED}
                features = {"feature_" * (k in facts) + k: v for k, v in (h.features or {}).items()}
                records.append(facts | features)
        return records

    def with_sources(
        self, sources: Sequence[str] | None, *, lengths: Sequence[int] | None = None
    ) -> "NBest":
        """Add the sources, and their lengths in tokens, to the lists that lack them.

        Args:
            sources: One text for each line, as the decoder read it.
            lengths: Their tokens. By default, the words between spaces.

        Returns:
            The completed lists.

        Raises:
            JaxdebiasError: If there is not one for each line.
        """
        lines = self.lines()
        needed = len(lines)
        for name, given in (("source", sources), ("lengths", lengths)):
            if given is not None and (isinstance(given, str) or len(given) != needed):
                raise JaxdebiasError(
                    f"the lists cover {needed:,} lines, but the {name} has "
                    f"{1 if isinstance(given, str) else len(given):,}"
                )

        def completed(line: int, segment: Segment) -> Segment:
            if segment.source is None and sources is not None:
                segment = replace(segment, source=sources[line])
            if lengths is not None and segment.part is None:
                length = _checked(segment.id, Count, _plain(lengths[line]))
                return replace(segment, source_length=length)
            if segment.source_length is None and segment.source is not None:
                return replace(segment, source_length=len(foreign.subwords(segment.source)))
            return segment

        return NBest(completed(n, part) for n, parts in enumerate(lines) for part in parts)

    def join_subwords(self) -> "NBest":
        """Undo `@@ ` and `▁` in sources and texts.

        Returns:
            The lists with whole words. Lengths still count the subwords.
        """
        return NBest(
            replace(
                segment,
                source=segment.source and foreign.join_subwords(segment.source),
                hypotheses=tuple(
                    replace(h, text=foreign.join_subwords(h.text)) for h in segment.hypotheses
                ),
            )
            for segment in self
        )

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice | Iterable[int]) -> "NBest": ...
    def __getitem__(self, index: Any) -> "Segment | NBest":
        """One list, or those of a slice, of some indices or of a mask. They keep their ids."""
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
        rows = [["Line", "Source", "Text", "Score", "Log-probability", "Length"]]
        for segment in self[:_SHOWN]:
            for rank, h in enumerate(segment.hypotheses[:_SHOWN]):
                line = ["", ""] if rank else [str(segment.id), segment.source or ""]
                score = "" if h.score is None else f"{h.score:.3f}"
                rows.append([*line, h.text, score, f"{h.log_prob:.2f}", str(h.length)])
        return page.fragment(page.table(rows[0], rows[1:]), page.paragraph(repr(self).strip("<>")))


def _check_shape(name: str, rows: Sequence[Any], shape: Sequence[int]) -> None:
    if len(rows) != len(shape):
        raise JaxdebiasError(f"{name} has {len(rows):,} lists, but {len(shape):,} are needed")
    for index, (row, size) in enumerate(zip(rows, shape, strict=True)):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != size:
            raise JaxdebiasError(
                f"{name}[{index}] must be a list with one value for each candidate"
            )


def _plain(value: Any) -> Any:
    """A Python number for a scalar of NumPy, JAX or PyTorch."""
    return value.item() if hasattr(value, "item") else value


def _checked(line: int, kind: Any, value: Any) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise JaxdebiasError(f"list {line}: {error}, in {value!r}") from None
