"""sacreBLEU's metrics, set up for one test set."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float
from sacrebleu.metrics import BLEU, CHRF

from jaxdebias.errors import WHAT_COUNTS_AS_A_LINE, JaxdebiasError, unknown_name, warn
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import join_line
from jaxdebias.text.languages import script_of

References: TypeAlias = Sequence[str] | Sequence[Sequence[str]]
"""One text for each line, or several such lists."""

Statistics: TypeAlias = Float[np.ndarray, "line statistic"]
"""Counts whose sum over the lines gives a metric's score."""

NAMES = {"bleu": "BLEU", "chrf": "chrF"}
_TOKENIZERS = {
    **dict.fromkeys(["Hans", "Hant", "Hani"], "zh"),
    **dict.fromkeys(["Jpan", "Hira", "Kana"], "ja-mecab"),
    "Hang": "ko-mecab",
    **dict.fromkeys(["Thai", "Khmr", "Laoo", "Mymr", "Tibt"], "char"),
}
"""BLEU's tokenizer for each script that puts no spaces between its words, or too few."""


class Metrics:
    """BLEU and chrF against fixed references."""

    def __init__(
        self,
        references: References,
        *,
        lines: int,
        target_lang: str | None = None,
        tokenize: str | None = None,
        lowercase: bool = False,
    ) -> None:
        self.references = _as_streams(references, lines)
        self._tokenize = tokenize or _tokenizer_for(target_lang, self.references[0])
        if self._tokenize not in BLEU.TOKENIZERS:
            raise unknown_name("tokenizer", self._tokenize, BLEU.TOKENIZERS)
        # `force` silences a warning about tokenised text that names an option we do not have.
        self._bleu = partial(BLEU, lowercase=lowercase, tokenize=self._tokenize, force=True)
        first = [stream[:1] for stream in self.references]  # The signature counts the references.
        try:
            self._metrics: dict[str, Any] = {"bleu": self._bleu(references=first)}
        except (ImportError, RuntimeError, OSError) as error:
            raise JaxdebiasError(
                f"sacreBLEU's {self._tokenize} tokenizer is not ready. "
                f"{' '.join(str(error).split())} Or choose another, such as --tokenize char"
            ) from error
        self._metrics["chrf"] = CHRF(references=first)  # As in sacreBLEU, it ignores `lowercase`.

    def signature(self, name: str, **more: object) -> str:
        signature = self._metrics[name].get_signature()
        for key, value in more.items():
            signature.update(key, value)
        return str(signature)

    # The next two methods call private ones of sacreBLEU, so pyproject.toml bounds its version.
    def statistics_of(self, name: str, texts: Iterable[tuple[int, str]]) -> Iterator[list[float]]:
        """Yield the statistics of each `(line, text)`.

        Only one line's references are held as n-grams at a time, since each takes 100 kB.
        """
        metric = self._metrics[name]
        for line, run in itertools.groupby(texts, lambda each: each[0]):
            (ngrams,) = metric._cache_references([[text] for text in self.of_line(line)])
            for _, text in run:
                yield metric._compute_segment_statistics(metric._preprocess_segment(text), ngrams)

    def score(self, name: str, totals: Float[np.ndarray, " statistic"]) -> float:
        return self._metrics[name]._compute_score_from_stats(totals.astype(int).tolist()).score

    def statistics(self, name: str, systems: Sequence[Sequence[str]]) -> list[Statistics]:
        """Return the statistics of each system, which has one text for each line."""
        return [np.array([*self.statistics_of(name, enumerate(each))], float) for each in systems]

    def warn_of_tokenized(self, texts: Sequence[str]) -> None:
        for mark in ("@@ ", "▁"):
            if any(mark in t for t in texts) and not any(mark in r for r in self.references[0]):
                warn(
                    f"the outputs hold subwords ({mark!r}) and the references do not, which lowers "
                    "the scores. Join them first; for lists, with --join-subwords"
                )
        outputs = sum(text.endswith(" .") for text in texts)
        is_meant = self._tokenize == "none" or any(r.endswith(" .") for r in self.references[0])
        if outputs >= 100 and not is_meant:
            warn(
                f"{outputs:,} outputs end in a space and a full stop, and no reference does, so "
                "they look tokenised. That may lower the scores: detokenise them first"
            )

    def of_line(self, line: int) -> list[str]:
        return [stream[line] for stream in self.references]

    def oracle(self, nbest: NBest) -> list[str]:
        """Pick each line's best candidate by sentence BLEU, one part of a split line at a time."""
        metric, texts = self._bleu(effective_order=True), []
        for line, segments in enumerate(nbest.lines()):
            lists = [[h.text for h in s.hypotheses] for s in segments if s.hypotheses]
            chosen, references = [candidates[0] for candidates in lists], self.of_line(line)
            for part, candidates in enumerate(lists):
                scores = {
                    text: metric.sentence_score(
                        join_line(segments, [*chosen[:part], text, *chosen[part + 1 :]]), references
                    ).score
                    for text in candidates
                }
                chosen[part] = max(scores, key=scores.__getitem__)
            texts.append(join_line(segments, chosen))
        return texts


def _as_streams(references: References, lines: int) -> list[list[str]]:
    if isinstance(references, str):
        references = [references]
    if not lines or not len(references):
        raise JaxdebiasError("there is nothing to score: the outputs or the references are empty")
    flat = all(isinstance(reference, str) for reference in references)
    streams: list[list] = [list(references)] if flat else [list(s) for s in references]
    for number, stream in enumerate(streams, 1):
        if len(stream) != lines:
            hint = WHAT_COUNTS_AS_A_LINE
            if len(streams) == lines > 1:
                hint = "The references look transposed: give [reference][line]"
            raise JaxdebiasError(
                f"reference {number} has {len(stream):,} lines, but there are {lines:,} to score. "
                + hint
            )
    return streams


def _tokenizer_for(language: str | None, reference: Sequence[str]) -> str:
    """Choose BLEU's tokenizer by the language or, without one, by the reference's script."""
    if language is None:
        text = "".join(reference)
        han, kana = (len(re.findall(p, text)) for p in ("[\u4e00-\u9fff]", "[\u3040-\u30ff]"))
        if han + kana <= len(re.findall(r"\w", text)) / 4:
            return "13a"
        language = "ja" if kana > han / 10 else "zh"
    if (script := script_of(language)) is None:
        raise JaxdebiasError(f"unknown language {language!r}. Give a code such as fr or zh")
    return _TOKENIZERS.get(script, "13a")
