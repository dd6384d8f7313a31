"""The options of a call to a `Translator`.

A new option is one field here, with its line in the docstring. Every method then takes it as a
keyword, the signature and the journal record it, and if it is a number, a word or a switch, the
command has a flag for it. The command's help reads this module, so it imports JAX only when used.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeAlias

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
            it is on, unless the model is used without languages and may not translate.
        keep: Regular expressions, whose matches are protected too.
        glossary: Source words with the target that each demands, or a TSV or CSV file of them.
        required: Phrases that the output must hold: one list for all lines, or one each.
        forbidden: Phrases that the output must not hold: one list for all lines, or one each.
        target_prefix: Text with which the output must begin: one for all lines, or one each.
        length_predictor: Gives the expected length to the methods that use one.
        translation_memory: Past translations to draw on: pairs, files or a `TranslationMemory`.
        repair: Search again where text was left out or made up. By default it is on with every
            preset but `quick`. It acts only on a model that is known to translate.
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

    def __post_init__(self) -> None:
        self._apply_preset()
        super().__post_init__()
        vars(self)["method"] = self.checked_method
        vars(self)["glossary"] = opened(self.glossary) if self.glossary else None
        vars(self)["keep"] = None if self.keep is None else compile_patterns(self.keep)
        self._check_extras()

    def _check_extras(self) -> None:
        if isinstance(self.translation_memory, Iterable | os.PathLike):
            from jaxdebias.translate.memory.memory import listed

            vars(self)["translation_memory"] = listed(self.translation_memory)
        if self.repair and (self.samples or self.exact):
            raise JaxdebiasError("repair belongs to beam search, and not to samples or exact")
        if not isinstance(self.review, bool) and not isinstance(self, FileOptions):
            raise JaxdebiasError("review is True or False. Only `translate_file` takes a file")
        method = self.checked_method
        is_ranked_by = method.awaits_metric or any(
            "feature:metric" in s.needs for s in method.stages
        )
        if self.metric is not None and not (is_ranked_by or self.review):
            raise JaxdebiasError(
                "nothing reads the metric. Give a method such as 'length-norm add:metric=1' or "
                "'length-norm mbr:utility=metric', or ask for a review"
            )
        if is_ranked_by and self.metric is None and "metric" not in (t.name for t in self.terms):
            raise JaxdebiasError("the method names a metric, so give one, with metric= or --metric")

    @cached_property
    def checked_method(self) -> "Method":
        """`method` as an object, adapted to the other options."""
        from jaxdebias.scoring.method import as_method

        method = as_method(self.method)  # type: ignore[arg-type]  # The preset has filled it in.
        if self.length_predictor is not None:
            method = method.with_predicted_lengths()
        elif any("expected_length" in stage.needs for stage in method.stages):
            raise JaxdebiasError("predicted=true needs --length-predictor, or `length_predictor=`")
        return method.without_steering() if self.samples else method

    @property
    def kept(self) -> int | None:
        """How many hypotheses of each list the caller needs. None is all of them."""
        return 1 if self.n_best in (None, 1) else None  # Repeated texts make no alternatives.

    @property
    def scored(self) -> int | None:
        """How many leading hypotheses of a list get a feature such as the match. None is all."""
        return 8 if self.metric is None else None  # With the match, more gained nothing.

    def _apply_preset(self) -> None:
        """A method given on its own has the usual beam, and samples on their own go to MBR."""
        from jaxdebias.translate.presets import PRESETS

        if self.preset is not None and self.preset not in PRESETS:
            raise unknown_name("preset", self.preset, PRESETS)
        preset = PRESETS[self.preset or "default"]
        if self.exact:
            if self.preset is not None:
                raise JaxdebiasError("exact finds the most probable output, so it takes no preset")
            self._fill_in(method="raw")
        elif self.samples is not None:
            self._fill_in(method=preset.method if self.preset else "mbr")
        elif self.preset or self.method is None:
            if self.terms or self.logits_hook is not None:  # These decide what the output holds.
                self._fill_in(repair=False)
            self._fill_in(fast=preset.fast and self.method is None)
            self._fill_in(method=preset.method, beam_size=preset.beam_size, repair=preset.repair)

    @property
    def _preset_of_method(self) -> str | None:
        return self.preset or (None if self.exact or self.samples else "default")

    def with_coverage_weight(self, weight: float) -> Self:
        """The options with a preset's method fitted to a model. Any other method stays as it is."""
        from jaxdebias.translate.presets import PRESETS

        if "method" not in self.unchosen or self._preset_of_method is None:
            return self
        preset = PRESETS[self._preset_of_method]
        if preset.without_coverage is None:
            return self
        return replace(self, method=preset.method_for(weight))


@dataclass(frozen=True, kw_only=True)
class ListOptions(Options):
    """Those of `search`, which by default gives the model's own lists for whole lines.

    Attributes:
        method: How to search and rank, such as `"s-hsr"`. By default a preset's, or else `raw`.
        split: Give a list for each sentence of a line, if its language is known.
        protect: Keep tags, placeholders, layout and whatever the tokenizer would lose.
        repair: Search again where text was left out or made up.
    """

    method: "MethodLike | None" = None
    split: bool = False
    protect: bool | None = False
    repair: bool | None = False

    def __post_init__(self) -> None:
        if self.preset is None:
            self._fill_in(method="raw")
        self._fill_in(fast=False)
        super().__post_init__()
        if self.details:
            raise JaxdebiasError("search gives no details. `translate` and `score` do")
        if self.review:
            raise JaxdebiasError("search gives no review. Give its `best_texts` to `jd.review`")

    @property
    def kept(self) -> int | None:
        return self.n_best

    @property
    def _preset_of_method(self) -> str | None:
        return self.preset

    @property
    def scored(self) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class StreamOptions(Options):
    """Those of `stream`.

    Attributes:
        window: Lines to read ahead. By default, enough to keep the devices busy. If the lines come
            from a pipe or a terminal, a pause ends a window too.
    """

    window: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None:
            check_count("window", self.window, 1, 2**31)
        if self.details and self.checked_method.needs_all_lists:
            raise JaxdebiasError("a stream has no details with the method c-hsr. Use `translate`")


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    """Those of `translate_file`.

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

    def __post_init__(self) -> None:
        if self.glossary:
            vars(self)["glossary"] = opened(self.glossary, self.table_encoding)
        super().__post_init__()
        if self.details:
            raise JaxdebiasError("a file has no room for details. `stream` gives them")
        if self.review is True:
            raise JaxdebiasError("here review names the file to write, such as 'review.html'")
        if self.prefix_file is not None and self.target_prefix is not None:
            raise JaxdebiasError("give prefix_file or target_prefix, and not both")
        if not isinstance(self.target_prefix, str | None):  # The job reads its lines twice.
            vars(self)["target_prefix"] = list(self.target_prefix)

    @property
    def kept(self) -> int | None:
        return 1 if self.nbest_out is None else self.n_best


@dataclass(frozen=True, kw_only=True)
class WarmUpOptions(Options):
    """Those of `warm_up`.

    Attributes:
        source_length: The most tokens in a sentence.
        sentences: The most sentences in a call.
        spans: Cover sentences with protected spans, glossary entries or phrases too.
    """

    source_length: int = 128
    sentences: int = 1
    spans: bool = False
