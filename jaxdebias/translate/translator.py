"""Text in, text out."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack, overload

import jax

from jaxdebias import __version__
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.jobs import windows
from jaxdebias.jobs.results import Results
from jaxdebias.lists.nbest import NBest
from jaxdebias.models.checkpoints.load import Checkpoint, load_checkpoint
from jaxdebias.models.kernels import selection
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.scoring.method import DEFAULT_METHOD, MethodLike, as_method
from jaxdebias.search.options import DEFAULT_BEAM, SearchKeywords, SearchOptions
from jaxdebias.text.reading import FilePath
from jaxdebias.translate import length_prediction
from jaxdebias.translate.decoding import Progress
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.file_job import FileJob, recorded_settings
from jaxdebias.translate.forced_pass import Scored
from jaxdebias.translate.forced_scoring import Scorer
from jaxdebias.translate.length_predictor import LengthPredictor
from jaxdebias.translate.pieces import clean_lines
from jaxdebias.translate.pipeline import Pipeline, numbered_lines
from jaxdebias.translate.translation import Translation, assemble


class Translator:
    """A model with its tokenizer. Make one with `from_pretrained`.

    Every method takes `source_lang` and `target_lang`, which default to the translator's own.
    Further keywords, such as `beam_size`, are the fields of `SearchOptions`.
    Several threads may call one translator at once.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        devices: Sequence[jax.Device],
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> None:
        self._checkpoint = checkpoint
        self._models = {device: jax.device_put(checkpoint.model, device) for device in devices}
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
        devices: Devices | None = None,
    ) -> "Translator":
        """Load a model by its name on the Hugging Face hub, or from a folder.

        Args:
            source_lang: A plain code such as `en`, or the family's own such as `eng_Latn`.
            revision: A branch, tag or commit on the hub.
            dtype: `float32`, at full precision on every device; `tensorfloat32`, which lets an
                accelerator round the operands of products; `bfloat16`; `int8`; or `auto`, the
                fastest of these for the device.
            devices: Devices, or their numbers. Each holds a copy. By default, all local ones.
        """
        keep_compiled_programs()
        chosen = choose_devices(devices)
        checkpoint = load_checkpoint(name, revision=revision, dtype=dtype, device=chosen[0])
        return cls(checkpoint, chosen, source_lang, target_lang)

    @overload
    def translate(self, text: str, **keywords: Any) -> Translation: ...
    @overload
    def translate(self, text: Iterable[str], **keywords: Any) -> list[Translation]: ...
    def translate(  # type: ignore[misc]
        self,
        text: str | Iterable[str],
        *,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        target_prefix: str | Sequence[str] | None = None,
        length_predictor: LengthPredictor | None = None,
        details: bool = False,
        progress: Progress | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> Translation | list[Translation]:
        """Translate one line, or each of many.

        Args:
            method: How to search and rank, such as `"s-hsr"` or `"cs:alpha=0.6 length-norm"`.
            split: Translate a line sentence by sentence, if its language is known.
            target_prefix: Text with which the output must begin: one for all lines, or one each.
            length_predictor: Gives the expected length to the methods that use one.
            details: Add token log-probabilities and alignments.
            progress: Called with the number of sentences done and their total.
        """
        direction = self._direction(source_lang, target_lang)
        pipeline = _pipeline(direction, method, split, length_predictor, keywords)
        lines = list(numbered_lines(text, target_prefix))
        nbest, scored = pipeline.search_all(lines, progress), {}
        if details:
            scored = Scorer(direction, pipeline.attention).explain(pipeline.pieces(lines), nbest)
        results = [
            assemble(parts, pipeline.options.n_best or 1, scored.get(parts[0].id, ()))
            for parts in nbest.lines()
        ]
        return results[0] if isinstance(text, str) else results

    def stream(
        self,
        lines: Iterable[str],
        *,
        window: int | None = None,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        target_prefix: str | Iterable[str] | None = None,
        length_predictor: LengthPredictor | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> Iterator[Translation]:
        """`translate`, lazily and in bounded memory. C-HSR yields nothing until `lines` ends.

        Args:
            window: Lines to read ahead. By default, enough to keep the devices busy. If `lines`
                is a pipe or a terminal, a pause ends a window too.
        """
        direction = self._direction(source_lang, target_lang)
        pipeline = _pipeline(direction, method, split, length_predictor, keywords)
        size = pipeline.window_size if window is None else window
        check_count("window", size, 1, 2**31)
        live = isinstance(lines, io.IOBase) and not lines.seekable()
        cut = windows.of_live_lines if live else windows.of_lines
        return (
            assemble(parts, pipeline.options.n_best or 1, ())
            for nbest in pipeline.search_windows(cut(numbered_lines(lines, target_prefix), size))
            for parts in nbest.lines()
        )

    def translate_file(
        self,
        source: FilePath,
        output: FilePath,
        *,
        resume: bool = False,
        nbest_out: FilePath | None = None,
        nbest_format: str | None = None,
        prefix_file: FilePath | None = None,
        encoding: str = "utf-8",
        method: MethodLike | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        length_predictor: LengthPredictor | None = None,
        progress: Progress | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> None:
        """What `jaxdebias translate` does. Under `jax.distributed`, every host must call it.

        Args:
            resume: Go on from the work that a stopped run left beside `output`, if there is any.
                A method or beam size that is not given is then that run's, and not the default.
            prefix_file: How each output must begin, line by line.
            progress: Called with the number of lines done and their total.
        """
        direction = self._direction(source_lang, target_lang)
        recorded = recorded_settings(output) if resume else {}
        keywords.setdefault("beam_size", recorded.get("beam_size", DEFAULT_BEAM))
        method = recorded.get("method", DEFAULT_METHOD) if method is None else method
        pipeline = _pipeline(direction, method, split, length_predictor, keywords)
        FileJob(
            pipeline=pipeline,
            describe=lambda: {"the model": self._checkpoint.identity(), **pipeline.describe()},
            source=source,
            prefixes=prefix_file,
            encoding=encoding,
            results=Results(output, nbest_out, nbest_format),
            progress=progress,
        ).run(resume=resume)

    def search(
        self,
        sources: str | Iterable[str],
        *,
        method: MethodLike = "raw",
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = False,
        target_prefix: str | Sequence[str] | None = None,
        length_predictor: LengthPredictor | None = None,
        progress: Progress | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> NBest:
        """The n-best lists behind `translate`: by default raw, and one for each whole line."""
        direction = self._direction(source_lang, target_lang)
        pipeline = _pipeline(direction, method, split, length_predictor, keywords)
        lines = list(numbered_lines(sources, target_prefix))
        return pipeline.trim(pipeline.search_all(lines, progress))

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
        length_predictor: LengthPredictor | None = None,
        progress: Progress | None = None,
    ) -> NBest:
        """The same lists with this model's log-probability, length and coverage.

        Each former log-probability stays as a feature, named by `keep_as`.
        """
        direction = self._direction(source_lang, target_lang)
        return Scorer(direction, direction.attention(layer, head)).score_nbest(
            nbest, keep_as, length_predictor, progress
        )

    def fit_length_predictor(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        seed: int = 0,
    ) -> LengthPredictor:
        """Learn from parallel text how many tokens this model needs for a translation."""
        check_count("seed", seed, 0, 2**31 - 1)
        left, right = clean_lines(sources), clean_lines(targets)
        if len(left) != len(right):
            raise JaxdebiasError(f"there are {len(left):,} sources but {len(right):,} targets")
        direction = self._direction(source_lang, target_lang)
        return length_prediction.fit(direction, self._checkpoint.name, left, right, seed)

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
        length_predictor: LengthPredictor | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> None:
        """Compile now what calls of up to `sentences` sentences of `source_length` tokens need."""
        direction = self._direction(source_lang, target_lang)
        pipeline = _pipeline(direction, method, True, length_predictor, keywords)
        pipeline.warm_up(source_length, sentences)

    def signature(
        self,
        *,
        method: MethodLike = DEFAULT_METHOD,
        source_lang: str | None = None,
        target_lang: str | None = None,
        split: bool = True,
        length_predictor: LengthPredictor | None = None,
        **keywords: Unpack[SearchKeywords],
    ) -> str:
        """One line that is enough to repeat a call to `translate` with these options."""
        direction = self._direction(source_lang, target_lang)
        name, identity = self._checkpoint.name, self._checkpoint.identity()
        facts = {
            "model": name if name == identity else f"{name}@{identity}",
            **_pipeline(direction, method, split, length_predictor, keywords).describe(),
            "kernels": selection.in_use() if direction.model.config.kernels else "none",
            "version": __version__,
        }
        return "|".join(f"{key}:{value}" for key, value in facts.items())

    def _direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        framing = self._checkpoint.tokenizer.framing(
            source_lang or self._source_lang, target_lang or self._target_lang
        )
        return Direction(
            self._models, self._checkpoint.tokenizer, framing, self._checkpoint.weight_sample
        )


def _pipeline(
    direction: Direction,
    method: MethodLike,
    split: bool,
    predictor: LengthPredictor | None,
    keywords: SearchKeywords,
) -> Pipeline:
    options = SearchOptions(**keywords)
    return Pipeline(direction, as_method(method), options, split=split, length_predictor=predictor)
