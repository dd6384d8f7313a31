"""Text in, text out."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import Any, Unpack, overload

import jax

from jaxdebias import __version__
from jaxdebias.caches import keep_compiled_programs
from jaxdebias.checkpoints.load import Checkpoint, load_checkpoint
from jaxdebias.decoding import Progress
from jaxdebias.direction import Direction
from jaxdebias.forced import Scored
from jaxdebias.nbest import NBest
from jaxdebias.scorer import Scorer
from jaxdebias.scoring.method import DEFAULT_METHOD, MethodLike, as_method
from jaxdebias.search.engine import default_device
from jaxdebias.search.options import SearchKeywords, SearchOptions
from jaxdebias.segmentation import clean_lines
from jaxdebias.translation import Translation, assemble


class Translator:
    """A model with its tokenizer. Make one with `from_pretrained`.

    Every method takes `source_lang` and `target_lang`, which default to the translator's own.
    Further keywords, such as `beam_size`, are the fields of `SearchOptions`.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: jax.Device,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> None:
        self._checkpoint, self._device = checkpoint, device
        self._source_lang, self._target_lang = source_lang, target_lang
        if source_lang and target_lang:
            self._direction(None, None)  # A wrong code should fail now.

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        revision: str | None = None,
        dtype: str = "float32",
        device: jax.Device | None = None,
    ) -> "Translator":
        """Load a model by its name on the Hugging Face hub, or from a folder.

        Args:
            source_lang: A plain code such as `en`, or the family's own such as `eng_Latn`.
            revision: A branch, tag or commit on the hub.
            dtype: `float32`, at full precision on every device; `tensorfloat32`, which lets an
                accelerator round the operands of products; or `bfloat16`.
        """
        keep_compiled_programs()
        device = device or default_device()
        checkpoint = load_checkpoint(name, revision=revision, dtype=dtype, device=device)
        return cls(checkpoint, device, source_lang, target_lang)

    @overload
    def translate(self, text: str, **keywords: Any) -> Translation: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **keywords: Any) -> list[Translation]: ...
    def translate(
        self,
        text: str | Iterable[str],
        *,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        target_prefix: str | Sequence[str] | None = None,
        details: bool = False,
        progress: Progress | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> Translation | list[Translation]:
        """Translate one line, or each of many.

        Args:
            method: How to search and rank, such as `"s-hsr"` or `"cs:alpha=0.6 length-norm"`.
            split: Translate a line sentence by sentence, if its language is known.
            target_prefix: Text with which the output must begin: one for all lines, or one each.
            details: Add token log-probabilities and alignments.
            progress: Called with the number of sentences done and their total.
        """
        direction, chosen = self._direction(source_lang, target_lang), as_method(method)
        options = SearchOptions(**keywords)
        pieces = direction.cut(clean_lines(text), split=split)
        nbest = direction.search(pieces, chosen, options, target_prefix, progress)
        scored = (
            Scorer(direction, direction.attention_for(chosen)).explain(pieces, nbest)
            if details
            else {}
        )
        results = [
            assemble(parts, options.n_best or 1, scored.get(parts[0].id, ()))
            for parts in nbest.lines()
        ]
        return results[0] if isinstance(text, str) else results

    def search(
        self,
        sources: str | Iterable[str],
        *,
        method: MethodLike = "raw",
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = False,
        target_prefix: str | Sequence[str] | None = None,
        progress: Progress | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> NBest:
        """The n-best lists behind `translate`: by default raw, and one for each whole line."""
        direction, options = self._direction(source_lang, target_lang), SearchOptions(**keywords)
        pieces = direction.cut(clean_lines(sources), split=split)
        nbest = direction.search(pieces, as_method(method), options, target_prefix, progress)
        return nbest.top(options.n_best or options.beam_size)

    def score(
        self,
        sources: str | Iterable[str],
        targets: str | Iterable[str | Sequence[int]],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        layer: int | None = None,
        head: int | None = None,
    ) -> list[Scored]:
        """Score each source with its target: a text, or token ids that are taken as they are.

        `layer` and `head` choose the attention map: by default, the mean of the last layer.
        """
        direction = self._direction(source_lang, target_lang)
        listed = [targets] if isinstance(targets, str) else list(targets)
        return Scorer(direction, direction.attention(layer, head)).score(
            clean_lines(sources), listed
        )

    def score_nbest(
        self,
        nbest: NBest,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        layer: int | None = None,
        head: int | None = None,
        keep_as: str | None = "original_log_prob",
        progress: Progress | None = None,
    ) -> NBest:
        """The same lists with this model's log-probability, length and coverage.

        Each former log-probability stays as a feature, named by `keep_as`.
        """
        direction = self._direction(source_lang, target_lang)
        return Scorer(direction, direction.attention(layer, head)).score_nbest(
            nbest, keep_as, progress
        )

    def token_ids(self, text: str) -> list[int]:
        """The target-side tokens of a text, for `banned_tokens` or a logits hook."""
        return self._checkpoint.tokenizer.target.encode(clean_lines(text)[0])

    def warm_up(
        self,
        *,
        source_length: int = 128,
        sentences: int = 1,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> None:
        """Compile now what calls of up to `sentences` sentences of `source_length` tokens need."""
        direction = self._direction(source_lang, target_lang)
        direction.warm_up(source_length, sentences, as_method(method), SearchOptions(**keywords))

    def signature(
        self,
        *,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        **keywords: Unpack[SearchKeywords],
    ) -> str:
        """One line that is enough to repeat a call to `translate` with these options."""
        framing, options = (
            self._direction(source_lang, target_lang).framing,
            SearchOptions(**keywords),
        )
        changed = {
            field.name: getattr(options, field.name)
            for field in dataclasses.fields(options)
            if field.name == "beam_size"
            or repr(getattr(options, field.name)) != repr(field.default)
        }
        facts = {
            "model": self._checkpoint.name,
            "dtype": self._checkpoint.model.config.dtype,
            "from": framing.source_lang,
            "to": framing.target_lang,
            "method": as_method(method),
            "split": split,
            **changed,
            "version": __version__,
        }
        return "|".join(f"{key}:{value}" for key, value in facts.items() if value is not None)

    def _direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        framing = self._checkpoint.tokenizer.framing(
            source_lang or self._source_lang, target_lang or self._target_lang
        )
        return Direction(self._checkpoint.model, self._checkpoint.tokenizer, framing, self._device)
