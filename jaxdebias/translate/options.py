"""The options of a call to a `Translator`.

A new option is one field here, with its line in the docstring. Every method then takes it as a
keyword, `Translator.signature` and a job's journal record it, and if it is a number, a word or a
switch, the command has a flag for it. `--help` reads this module, so it imports JAX only when used.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.files.reading import FilePath
from jaxdebias.markup.keep import PatternLike, compile_patterns
from jaxdebias.search.options import SearchOptions
from jaxdebias.text.lines import PhraseLists
from jaxdebias.translate.glossary.entries import GlossaryLike, opened

if TYPE_CHECKING:
    from jaxdebias.features.neural_metric import NeuralMetric
    from jaxdebias.scoring.method import Method, MethodLike
    from jaxdebias.translate.length.predictor import LengthPredictor
    from jaxdebias.translate.memory.memory import MemoryLike

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of things done, and their total."""


@dataclass(frozen=True, kw_only=True)
class Options(SearchOptions):
    """How to translate.

    Attributes:
        method: How to search and rank, such as `"s-hsr"`. By default, the preset's.
        preset: `quick`, `default`, `best` or `wide`: a method and a beam, for options to override.
        source_lang: The source language, if not the translator's own.
        target_lang: The target language, if not the translator's own.
        split: Translate a line sentence by sentence, if its language is known.
        protect: Keep tags, placeholders, layout and whatever the tokenizer would lose. By default
            it is on, unless no languages are set, since the task may then not be translation.
        keep: Regular expressions, whose matches are protected too.
        glossary: Source words with the target that each demands, or a TSV or CSV file of them.
        required: Phrases that the output must hold: one list for all lines, or one each.
        forbidden: Phrases that the output must not hold: one list for all lines, or one each.
        target_prefix: Text with which the output must begin: one for all lines, or one each.
        length_predictor: Gives the expected length to the methods that use one.
        translation_memory: Past translations to draw on: pairs, files or a `TranslationMemory`.
        repair: Search again where text was left out or hallucinated. By default it is on with
            every preset but `quick`, and off with a `method` alone. It needs a translation model.
        metric: A `NeuralMetric` or its name, for `add:metric=1`, `mbr:utility=metric` or `review`.
        review: Look for omissions and other faults with a second model, and give a confidence.
        details: Add the log-probabilities and the alignment of each token and word.
        progress: Called with how much of the work is done, and how much there is.
    """

    method: "MethodLike | None" = None
    preset: str | None = None
    source_lang: str | None = None
    target_lang: str | None = None
    split: bool = True
    protect: bool | None = None
    keep: PatternLike | Iterable[PatternLike] | None = None
    glossary: GlossaryLike | None = None
    required: PhraseLists = None
    forbidden: PhraseLists = None
    target_prefix: str | Iterable[str] | None = None
    length_predictor: "LengthPredictor | None" = None
    translation_memory: "MemoryLike | None" = None
    repair: bool | None = None
    metric: "NeuralMetric | FilePath | None" = None
    review: bool = False
    details: bool = False
    progress: Progress | None = None

    def completed(self, coverage_weight: float = 0.0) -> Self:
        """Return the options with the preset applied and the files opened, or raise.

        A preset's method depends on the model's `coverage_weight`.
        """
        options = SearchOptions.completed(self._with_preset(coverage_weight))
        options = options._with_inputs_read()
        options._check_combinations()
        return options

    @property
    def checked_method(self) -> "Method":
        """The method of completed options."""
        return cast("Method", self.method)

    @property
    def kept(self) -> int | None:
        """How many hypotheses of each list the caller needs. None is all of them."""
        return 1 if self.n_best in (None, 1) else None  # Duplicates are removed only later.

    @property
    def scored(self) -> int | None:
        """How many top hypotheses get a feature such as the cross-lingual match. None is all."""
        return 8 if self.metric is None else None  # More than 8 did not improve BLEU.

    def _with_preset(self, coverage_weight: float) -> Self:
        """Apply the preset. `method` without `preset` skips it, and `samples` default to MBR."""
        from jaxdebias.translate.presets import PRESETS

        if self.preset is not None and self.preset not in PRESETS:
            raise unknown_name("preset", self.preset, PRESETS)
        if self.exact:
            self.refuse(["preset"], "exact finds the most probable output, so it takes no {}")
            return self.with_defaults(method="raw")
        preset = PRESETS[self.preset or "default"]
        method = preset.method_for(coverage_weight)
        if self.samples is not None:
            return self.with_defaults(method=method if self.preset else "mbr")
        if self.preset is None and self.method is not None:
            return self
        # Terms and hooks decide what the output holds, so repair must not undo their work.
        repair = preset.repair and not self.terms and self.logits_hook is None
        return self.with_defaults(
            method=method, beam_size=preset.beam_size, fast=self.method is None, repair=repair
        )

    def _with_inputs_read(self) -> Self:
        """Parse the method, and read whatever can be read only once, such as a pipe."""
        from jaxdebias.scoring.method import as_method

        method = as_method(cast("MethodLike", self.method))
        if self.length_predictor is not None:
            method = method.with_predicted_lengths()
        patterns: Any = None if self.keep is None else compile_patterns(self.keep)
        memory: Any = self.translation_memory
        if isinstance(memory, Iterable | PathLike):
            from jaxdebias.translate.memory.memory import listed

            memory = listed(memory)
        return replace(
            self,
            method=method.without_steering() if self.samples else method,
            glossary=opened(self.glossary) if self.glossary else None,
            keep=patterns,
            translation_memory=memory,
        )

    def _check_combinations(self) -> None:
        from jaxdebias.search.strategies.exact import REFUSAL

        if self.exact:
            self.refuse(["required", "forbidden", "translation_memory"], REFUSAL)
        if self.repair and (self.samples or self.exact):
            raise JaxdebiasError("repair belongs to beam search, and not to samples or exact")
        self._check_review()
        needs = {need for stage in self.checked_method.stages for need in stage.needs}
        if "expected_length" in needs and self.length_predictor is None:
            raise JaxdebiasError("predicted=true needs --length-predictor, or `length_predictor=`")
        ranks_by_metric = self.checked_method.awaits_metric or "feature:metric" in needs
        if self.metric is not None and not (ranks_by_metric or self.review):
            raise JaxdebiasError(
                "nothing reads the metric. Give a method such as 'length-norm add:metric=1' or "
                "'length-norm mbr:utility=metric', or ask for a review"
            )
        if ranks_by_metric and self.metric is None and "metric" not in (t.name for t in self.terms):
            raise JaxdebiasError("the method names a metric, so give one, with metric= or --metric")

    def _check_review(self) -> None:
        if not isinstance(self.review, bool):
            raise JaxdebiasError("review is True or False. Only `translate_file` takes a file")


@dataclass(frozen=True, kw_only=True)
class ListOptions(Options):
    """Options for `search`, which by default gives the model's own lists for whole lines.

    Attributes:
        method: How to search and rank, such as `"s-hsr"`. By default a preset's, or else `raw`.
        split: Give a list for each sentence of a line, if its language is known.
        protect: Keep tags, placeholders, layout and whatever the tokenizer would lose.
        repair: Search again where text was left out or hallucinated.
    """

    method: "MethodLike | None" = None
    split: bool = False
    protect: bool | None = False
    repair: bool | None = False

    def completed(self, coverage_weight: float = 0.0) -> Self:
        self.refuse(["details"], "search gives no details. `translate` and `score` do")
        self.refuse(["review"], "search gives no review. Give its `best_texts` to `jd.review`")
        options = self.with_defaults(fast=False, method=None if self.preset else "raw")
        return Options.completed(options, coverage_weight)

    @property
    def kept(self) -> int | None:
        return self.n_best

    @property
    def scored(self) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class StreamOptions(Options):
    """Options for `stream`.

    Attributes:
        window: Lines to read ahead. By default, enough to keep the devices busy. If the lines come
            from a pipe or a terminal, a pause ends a window too.
    """

    window: int | None = None

    def _check_combinations(self) -> None:
        super()._check_combinations()
        if self.window is not None:
            check_count("window", self.window, 1, 2**31)
        if self.details and self.checked_method.needs_all_lists:
            raise JaxdebiasError("a stream has no details with the method c-hsr. Use `translate`")


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    """Options for `translate_file`.

    Attributes:
        resume: Go on from the work that a stopped run left beside the output, if there is any. A
            method, beam size or `protect` that is not given is then that run's.
        nbest_out: Where to save the ranked lists too.
        nbest_format: `native`, the default, or `moses`.
        prefix_file: How each output must begin, line by line.
        format: `gettext`, `xliff`, `markdown`, `html`, `srt`, `vtt`, `ass` or `lines`. By default,
            the input's name decides.
        encoding: Of the input and of `prefix_file`, unless they say otherwise themselves.
        table_encoding: The same for a glossary or a translation memory in TSV or CSV.
        review: Where to save a review of the output: an `.html` page, or else JSON lines.
    """

    resume: bool = False
    nbest_out: FilePath | None = None
    nbest_format: str | None = None
    prefix_file: FilePath | None = None
    format: str | None = None
    encoding: str = "utf-8"
    table_encoding: str = "utf-8"
    review: FilePath | None = None  # type: ignore[assignment]

    def _with_inputs_read(self) -> Self:
        glossary = opened(self.glossary, self.table_encoding) if self.glossary else None
        prefix = self.target_prefix  # The job reads its lines twice, so an iterator will not do.
        prefix = prefix if isinstance(prefix, str | None) else list(prefix)
        return Options._with_inputs_read(replace(self, glossary=glossary, target_prefix=prefix))

    def _check_combinations(self) -> None:
        super()._check_combinations()
        if self.details:
            raise JaxdebiasError("a file has no room for details. `stream` gives them")
        if self.prefix_file is not None and self.target_prefix is not None:
            raise JaxdebiasError("give prefix_file or target_prefix, and not both")

    def _check_review(self) -> None:
        if self.review is True:
            raise JaxdebiasError("here review names the file to write, such as 'review.html'")

    @property
    def kept(self) -> int | None:
        return 1 if self.nbest_out is None else self.n_best


@dataclass(frozen=True, kw_only=True)
class WarmUpOptions(Options):
    """Options for `warm_up`.

    Attributes:
        source_length: The most tokens in a sentence.
        sentences: The most sentences in a call.
        spans: Cover sentences with protected spans, glossary entries or phrases too.
    """

    source_length: int = 128
    sentences: int = 1
    spans: bool = False
