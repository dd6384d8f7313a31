"""sacreBLEU's metrics, set up for one test set."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import langcodes
from sacrebleu.metrics import BLEU, CHRF

from jaxdebias.errors import WHAT_COUNTS_AS_A_LINE, JaxdebiasError, unknown_name, warn
from jaxdebias.lists.nbest import NBest
from jaxdebias.text.sentences import join_parts

References: TypeAlias = Sequence[str] | Sequence[Sequence[str]]
"""One text for each line, or several such lists."""

_TOKENIZERS = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}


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
        self._lowercase = lowercase
        if self._tokenize not in BLEU.TOKENIZERS:
            raise unknown_name("tokenizer", self._tokenize, BLEU.TOKENIZERS)
        try:
            self.bleu = self._bleu(self.references)
        except (ImportError, RuntimeError, OSError) as error:
            raise JaxdebiasError(
                f"sacreBLEU's {self._tokenize} tokenizer is not ready. "
                f"{' '.join(str(error).split())} Or choose another, such as --tokenize char"
            ) from error
        self.chrf = CHRF(lowercase=lowercase, references=self.references)

    def warn_of_subwords(self, texts: Sequence[str]) -> None:
        for mark in ("@@ ", "▁"):
            if any(mark in t for t in texts) and not any(mark in r for r in self.references[0]):
                warn(
                    f"the outputs hold subwords ({mark!r}) and the references do not, which lowers "
                    "the scores. Join them first; for lists, with --join-subwords"
                )

    def of_line(self, line: int) -> list[str]:
        return [stream[line] for stream in self.references]

    def oracle(self, nbest: NBest) -> list[str]:
        """Each line's best candidate by sentence BLEU. The parts of a line are chosen in turn."""
        metric, texts = self._bleu(None, effective_order=True), []
        for line, segments in enumerate(nbest.lines()):
            lists = [[h.text for h in s.hypotheses] for s in segments if s.hypotheses]
            chosen, references = [candidates[0] for candidates in lists], self.of_line(line)
            for part, candidates in enumerate(lists):
                scores = {
                    text: metric.sentence_score(
                        join_parts([*chosen[:part], text, *chosen[part + 1 :]]), references
                    ).score
                    for text in candidates
                }
                chosen[part] = max(scores, key=scores.__getitem__)
            texts.append(join_parts(chosen))
        return texts

    def _bleu(self, references: list[list[str]] | None, *, effective_order: bool = False) -> BLEU:
        return BLEU(
            lowercase=self._lowercase,
            tokenize=self._tokenize,
            effective_order=effective_order,
            references=references,
        )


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
    """Unless told, go by the script: the default tokenizer takes a Chinese clause for one word."""
    if language is None:
        text = "".join(reference)
        han, kana = (len(re.findall(p, text)) for p in ("[\u4e00-\u9fff]", "[\u3040-\u30ff]"))
        if han + kana <= len(re.findall(r"\w", text)) / 4:
            return "13a"
        language = "ja" if kana > han / 10 else "zh"
    code = re.split("[-_]", language)[0]
    if not langcodes.tag_is_valid(code):
        raise JaxdebiasError(f"unknown language {language!r}. Give a code such as fr or zh")
    return _TOKENIZERS.get(langcodes.standardize_tag(code, macro=True), "13a")
