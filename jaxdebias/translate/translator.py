"""Text in, text out."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar, overload

import jax

from jaxdebias import __version__
from jaxdebias.checkpoints import firefox, joining
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.documents.languages import Languages, are_alike
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.features import match
from jaxdebias.files.reading import FilePath
from jaxdebias.jobs import windows
from jaxdebias.kernels import selection
from jaxdebias.keywords import takes
from jaxdebias.lists.nbest import NBest
from jaxdebias.models.interface import Checkpoint, Model
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.search.protocol import SearchModel
from jaxdebias.text.lines import clean_lines
from jaxdebias.tokenization.tokenizer import Framing
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.file_job import FileJob, recorded_settings, with_document
from jaxdebias.translate.forced.scorer import Scorer
from jaxdebias.translate.helpers import Helpers
from jaxdebias.translate.length import prediction as length_prediction
from jaxdebias.translate.length.predictor import LengthPredictor
from jaxdebias.translate.options import (
    FileOptions,
    ListOptions,
    Options,
    Progress,
    StreamOptions,
    WarmUpOptions,
)
from jaxdebias.translate.pipeline import Pipeline
from jaxdebias.translate.profile.profile import Profile
from jaxdebias.translate.profile.profiler import Profiler
from jaxdebias.translate.signature import describe
from jaxdebias.translate.steps.prepare import whole_lines
from jaxdebias.translate.translation import Scored, Translation
from jaxdebias.translate.warm_up import warm_up

_Options = TypeVar("_Options", bound=Options)


class Translator:
    """A model with its tokenizer. Make one with `from_pretrained`.

    Several threads may call one translator at once.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        devices: Sequence[jax.Device],
        source_lang: str | None = None,
        target_lang: str | None = None,
        match_model: str | os.PathLike[str] = match.DEFAULT_ENCODER,
        profile: Mapping[str, Any] | Profile | None = None,
    ) -> None:
        self._checkpoint, model = checkpoint, checkpoint.model
        self._models = (
            {devices[0]: model}
            if model.facts.sharded
            else {device: jax.device_put(model, device) for device in devices}
        )
        self._models_after = lru_cache(8)(partial(_having_read, self._models))
        self._helpers = Helpers(match_model, model.facts.dtype, devices)
        self._profiler = Profiler(checkpoint, profile)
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
        ensemble: Sequence[str | os.PathLike[str]] = (),
        ensemble_weights: Sequence[float] | None = None,
        prompt: str | None = None,
        shard: bool = False,
        match_model: str | os.PathLike[str] = match.DEFAULT_ENCODER,
        profile: Mapping[str, Any] | Profile | None = None,
    ) -> "Translator":
        """Load a model by its name on the Hugging Face hub, or from a folder.

        Args:
            name: Such as `google-t5/t5-small`, or a folder that holds `config.json`. With
                `firefox`, it is Firefox's model for the two languages.
            source_lang: A plain code such as `en`, or the family's own such as `eng_Latn`.
            target_lang: Likewise. Each method may name other languages for its own call.
            revision: A branch, tag or commit on the hub.
            dtype: `float32`, at full precision on every device; `tensorfloat32`, which lets an
                accelerator round the operands of products; `bfloat16`; `float16`; `int8`; or
                `auto`, the fastest of these for the device.
            devices: Devices, or their numbers. Each holds a copy. By default, all local ones.
            ensemble: Further models with the same vocabulary. Their probabilities are averaged.
            ensemble_weights: One for each model, that of `name` first. By default they are equal.
            prompt: For a decoder-only model: all that it is given, with `{text}` for the sentence.
                By default, a request to translate, in the model's chat template.
            shard: Split the model over the devices, so that each holds only its part.
            match_model: The encoder behind `review`, `add:match` and the preset `best`. It is
                loaded only if one of them is used.
            profile: Fields of the model's `Profile`, to use in the place of those that are found.

        Returns:
            The translator.

        Raises:
            JaxdebiasError: If the model cannot be found or read, or lacks a language.
        """
        keep_compiled_programs()
        chosen = choose_devices(devices)
        others = [ensemble] if isinstance(ensemble, str | os.PathLike) else ensemble
        shares = joining.shares_of(ensemble_weights, 1 + len(others))
        load = partial(
            load_checkpoint,
            dtype=dtype,
            device=chosen[0],
            prompt=prompt,
            split_over=chosen if shard else (),
        )

        def member(name: str | os.PathLike[str], revision: str | None = None) -> Checkpoint:
            if not firefox.means_firefox(name):
                return load(name, revision=revision)
            if revision is not None:
                raise JaxdebiasError(f"Firefox's models have no revision {revision!r}")
            return firefox.load_firefox(source_lang, target_lang, load)

        checkpoint = member(name, revision)
        if others:
            checkpoint = joining.join([checkpoint, *map(member, others)], shares)
        return cls(checkpoint, chosen, source_lang, target_lang, match_model, profile)

    @property
    def model(self) -> SearchModel:
        """The loaded model, to wrap or to give to `beam_search` with `search_inputs`."""
        return next(iter(self._models.values()))

    @property
    def profile(self) -> Profile:
        """All that depends on the model, for the translator's own languages."""
        return self._direction(None, None).profile

    @overload
    @takes(Options)
    def translate(self, text: str, options: Options) -> Translation: ...  # type: ignore[overload-overlap]
    @overload
    @takes(Options)
    def translate(self, text: Iterable[str], options: Options) -> list[Translation]: ...
    @takes(Options)
    def translate(
        self, text: str | Iterable[str], options: Options
    ) -> Translation | list[Translation]:
        """Translate one line, or each of many.

        Args:
            text: A line, or several.

        Returns:
            A `Translation` for a string, or a list of them for many.

        Raises:
            JaxdebiasError: For a bad option, language or line.
        """
        pipeline = self._pipeline(options)
        results = pipeline.translations(*pipeline.run(text))
        return results[0] if isinstance(text, str) else results

    @takes(StreamOptions)
    def stream(self, lines: Iterable[str], options: StreamOptions) -> Iterator[Translation]:
        """Translate lines lazily, in bounded memory.

        Args:
            lines: Any iterable, such as an open file.

        Returns:
            An iterator with a `Translation` for each line. With C-HSR it yields nothing until
            `lines` ends.

        Raises:
            JaxdebiasError: For a bad option, language or line.
        """
        pipeline = self._pipeline(options)
        is_live = isinstance(lines, io.IOBase) and not lines.seekable()
        cut = windows.of_live_lines if is_live else windows.of_lines
        numbered = pipeline.lines(lines, keeps_line_ends=False)
        return pipeline.stream(cut(numbered, options.window or pipeline.window_size))

    @takes(FileOptions)
    def translate_file(self, source: FilePath, output: FilePath, options: FileOptions) -> None:
        """Translate plain lines or a document, as `jaxdebias translate` does.

        Under `jax.distributed`, every host must call it.

        Args:
            source: The input, or `-` for the standard input.
            output: It appears only when it is complete. `-` is the standard output.

        Raises:
            JaxdebiasError: For a bad option, language or file, or a stopped run with other
                settings.
        """
        options = options.with_defaults(**recorded_settings(options, output))
        document, options = with_document(source, options, self._languages(options))
        FileJob(self._pipeline(options), source, output, document).run()

    @takes(ListOptions)
    def search(self, sources: str | Iterable[str], options: ListOptions) -> NBest:
        """Find the n-best lists behind `translate`: by default raw, and one for each whole line.

        Args:
            sources: A line, or several.

        Returns:
            The ranked lists.

        Raises:
            JaxdebiasError: For a bad option, language or line.
        """
        return self._pipeline(options).run(sources)[1]

    @takes(WarmUpOptions)
    def warm_up(self, options: WarmUpOptions) -> None:
        """Compile now what later calls with the same options will need.

        Raises:
            JaxdebiasError: For a bad option or language.
        """
        warm_up(self._pipeline(options))

    @takes(Options)
    def signature(self, options: Options) -> str:
        """Describe a call to `translate` with these options.

        Returns:
            One line that is enough to repeat the call.

        Raises:
            JaxdebiasError: For a bad option or language.
        """
        name, identity = self._checkpoint.name, self._checkpoint.identity()
        pipeline = self._pipeline(options)
        facts = {
            "model": name if name == identity else f"{name}@{identity}",
            **describe(pipeline),
            "profile": pipeline.direction.profile,
            "kernels": selection.in_use() if self._checkpoint.model.facts.kernels else "none",
            "version": __version__,
        }
        return "|".join(f"{key}:{value}" for key, value in facts.items())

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
        """Score each source with a given target, token by token.

        Args:
            sources: A line, or several.
            targets: For each, a text, or token ids that are taken as they are.
            source_lang: The source language, if not the translator's own.
            target_lang: The target language, if not the translator's own.
            layer: The decoder layer whose attention counts as coverage. By default, the last.
            head: One head of that layer. By default, the mean of its heads.

        Returns:
            One `Scored` for each pair.

        Raises:
            JaxdebiasError: If the counts differ, or a text is too long for the model.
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
        """Give any decoder's lists this model's log-probabilities, lengths and coverage.

        Args:
            nbest: Lists that hold their sources.
            source_lang: The source language, if not the translator's own.
            target_lang: The target language, if not the translator's own.
            layer: The decoder layer whose attention counts as coverage. By default, the last.
            head: One head of that layer. By default, the mean of its heads.
            keep_as: The feature that keeps each former log-probability, or None to drop it.
            length_predictor: Gives the expected length to the methods that use one.
            progress: Called with the number of hypotheses done and their total.

        Returns:
            The same lists, in the same order.

        Raises:
            JaxdebiasError: If a list lacks its source, or a text is too long for the model.
        """
        direction = self._direction(source_lang, target_lang)
        return Scorer(direction, direction.attention(layer, head)).score_nbest(
            nbest, keep_as, length_predictor, progress
        )

    def scorer(
        self,
        *,
        reverse: bool = False,
        per_token: bool = False,
        with_source: bool = True,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> Callable[[list[str], list[str]], list[float]]:
        """Offer this model's opinion as a column for `NBest.with_feature`.

        Args:
            reverse: Score each source as a translation of its hypothesis. The model, and the
                languages given here, must then go the other way.
            per_token: Divide by the length.
            with_source: If false, a decoder-only model scores each hypothesis on its own, as a
                language model.
            source_lang: The source language, if not the translator's own.
            target_lang: The target language, if not the translator's own.

        Returns:
            A function that maps sources and hypotheses to their log-probabilities.

        Raises:
            JaxdebiasError: For an unknown language.
        """
        if not with_source:
            if (start := self._checkpoint.tokenizer.document_start) is None or reverse:
                raise JaxdebiasError(
                    "only a decoder-only model can score with no source, and not in reverse"
                )
            bare = self._framed(Framing(before=(start,), after=(), start=0))
            alone = Scorer(bare, bare.attention()).log_probs_alone
            return lambda sources, hypotheses: alone(hypotheses, per_token)
        direction = self._direction(source_lang, target_lang)
        log_probs = Scorer(direction, direction.attention()).log_probs

        def forced_score(sources: list[str], hypotheses: list[str]) -> list[float]:
            given, scored = (hypotheses, sources) if reverse else (sources, hypotheses)
            return log_probs(given, scored, per_token)

        return forced_score

    def fit_length_predictor(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        seed: int = 0,
    ) -> LengthPredictor:
        """Learn from parallel text how many tokens this model needs for a translation.

        Args:
            sources: The source lines.
            targets: Their translations.
            source_lang: The source language, if not the translator's own.
            target_lang: The target language, if not the translator's own.
            seed: For the first weights and the held-out tenth.

        Returns:
            A predictor for this model and these languages.

        Raises:
            JaxdebiasError: If the counts differ, or fewer than 20 pairs are usable.
        """
        check_count("seed", seed, 0, 2**31 - 1)
        left, right = clean_lines(sources), clean_lines(targets)
        if len(left) != len(right):
            raise JaxdebiasError(f"there are {len(left):,} sources but {len(right):,} targets")
        direction = self._direction(source_lang, target_lang)
        return length_prediction.fit(direction, left, right, seed)

    def search_inputs(
        self,
        texts: str | Iterable[str],
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> dict[str, Any]:
        """Prepare a call such as `beam_search(wrapped_model, **inputs)`.

        Args:
            texts: A line, or several.
            source_lang: The source language, if not the translator's own.
            target_lang: The target language, if not the translator's own.

        Returns:
            The keywords `sources`, `start_id`, `eos_id`, `forced_ids` and `detokenize`.

        Raises:
            JaxdebiasError: For a bad language or line.
        """
        direction = self._direction(source_lang, target_lang)
        framing, parts = direction.framing, whole_lines(direction, enumerate(clean_lines(texts)))
        return {
            "sources": [[*framing.shared, *p.tokens] if p.tokens else [] for p in parts],
            "start_id": framing.start,
            "eos_id": direction.tokenizer.eos,
            "forced_ids": framing.forced,
            "detokenize": direction.tokenizer.target.decode,
        }

    def token_ids(self, text: str) -> list[int]:
        """Tokenise a text as the target side does, for `banned_tokens` or a logits hook.

        Args:
            text: A word or phrase.

        Returns:
            Its token ids, without EOS.

        Raises:
            JaxdebiasError: If it is not valid text.
        """
        return self._checkpoint.tokenizer.target.encode(clean_lines(text)[0])

    def _pipeline(self, options: _Options) -> Pipeline[_Options]:
        direction = self._direction(options.source_lang, options.target_lang)
        options = options.completed(direction.profile.coverage_weight)
        return Pipeline(direction, options, self._helpers, self._languages(options))

    def _languages(self, options: Options) -> Languages:
        """As the user wrote them, since files tell regions apart where the model does not."""
        asked = options.source_lang or self._source_lang, options.target_lang or self._target_lang
        framing = self._checkpoint.tokenizer.framing(*asked)
        pairs = zip(asked, (framing.source_lang, framing.target_lang), strict=True)
        return Languages(*(code if code and are_alike(code, own) else own for code, own in pairs))

    def _direction(self, source_lang: str | None, target_lang: str | None) -> Direction:
        framing = self._checkpoint.tokenizer.framing(
            source_lang or self._source_lang, target_lang or self._target_lang
        )
        for token in (framing.start, *framing.forced):
            check_count(
                "this model's first token", token, 0, self._checkpoint.model.facts.vocab_size - 1
            )
        return self._framed(framing)

    def _framed(self, framing: Framing) -> Direction:
        checkpoint, positions = self._checkpoint, self._checkpoint.model.facts.max_positions
        if (size := len(framing.shared + framing.before + framing.after)) + 2 > positions:
            raise JaxdebiasError(
                f"the prompt has {size:,} tokens, which leaves no room for a sentence and its "
                f"translation within this model's limit of {positions:,}"
            )
        models = self._models_after(framing.shared) if framing.shared else self._models
        return Direction(checkpoint, models, framing, self._profiler)


def _having_read(models: dict[jax.Device, Model], tokens: Sequence[int]) -> dict[jax.Device, Model]:
    return {device: model.after(tokens) for device, model in models.items()}
