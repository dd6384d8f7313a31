"""Review pairs of texts, a window at a time."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from jaxdebias.errors import JaxdebiasError, check_aligned, warn
from jaxdebias.features.match import DEFAULT_ENCODER
from jaxdebias.features.neural_metric import NeuralMetric, as_metric, quality_of
from jaxdebias.features.token_states import TokenStates
from jaxdebias.jobs import windows
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment, join_line
from jaxdebias.markup.blocks import code_flags
from jaxdebias.reviewing import calibration
from jaxdebias.reviewing.findings import Review, Reviews, unsupported_message
from jaxdebias.reviewing.signals import Context, Examined, Pair, examine
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.runtime.progress import waiting
from jaxdebias.text.languages import english_name, language_of
from jaxdebias.text.lines import checked_lines

_WINDOW = 200_000
"""The characters in one window. Their encoder states take about 100 MB."""
_cached_encoder = lru_cache(1)(TokenStates)
"""The default encoder stays loaded between calls. No other does, since its files may change."""


@dataclasses.dataclass(frozen=True)
class Reviewer:
    embed: TokenStates
    metric: NeuralMetric | None = None
    context: Context = Context()  # noqa: RUF009
    _unsupported: set[str] = dataclasses.field(default_factory=set, repr=False)
    """The languages that it has already warned about."""

    def __post_init__(self) -> None:
        if self.metric is not None and self.metric.needs_reference:
            raise JaxdebiasError(
                f"{self.metric.name} needs references, and a review has none. Use a metric "
                "that needs none, such as CometKiwi or MetricX-24"
            )

    def __call__(self, pairs: Iterable[Pair]) -> Iterator[Review]:
        for window in windows.cut(pairs, _WINDOW, lambda p: len(p.source) + len(p.translation) + 1):
            reviews = list(map(_verdict, window, self.examine(window)))
            languages = {code for each in reviews for code in each.unsupported_languages}
            if new := sorted(languages - self._unsupported):
                self._unsupported.update(new)
                warn(unsupported_message(new))
            yield from reviews if self.metric is None else _with_metric(reviews, self.metric)

    def of_lists(self, nbest: NBest) -> Iterator[Review]:
        """Review each line's winner, with the model's own log-probability if it wrote it all."""
        return self(map(_winner_of, nbest.lines()))

    def examine(self, pairs: Sequence[Pair]) -> list[Examined]:
        embedded = self.embed.by_sentence(text for pair in pairs for text in pair[:2])
        return [examine(pair, embedded, self.context) for pair in pairs]


def review(
    sources: str | Iterable[str],
    translations: str | Iterable[str],
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    log_probs: Iterable[float] | None = None,
    metric: NeuralMetric | str | os.PathLike[str] | None = None,
    match_model: str | os.PathLike[str] = DEFAULT_ENCODER,
    dtype: str = "auto",
    devices: Devices | None = None,
) -> Reviews:
    """Say which translations are probably wrong, and where. They may come from any system.

    Args:
        sources: A line, or several, in any language.
        translations: One for each source.
        source_lang: A code such as `en`. By default it is told from each line, which takes
            a few words.
        target_lang: The same for the translations.
        log_probs: For each translation, the mean natural log-probability of its tokens, by the
            model that wrote it. They make `confidence` better.
        metric: A neural metric that needs no reference, or its name. It gives half of `confidence`.
        match_model: A BERT or XLM-R encoder. The scores are calibrated for the default one.
        dtype: As for `Translator.from_pretrained`.
        devices: By default, all local ones.

    Returns:
        A list with one `Review` for each pair.

    Raises:
        JaxdebiasError: If the counts differ, a line is no text, or a model cannot be loaded.
    """
    left, right = list(checked_lines(sources, "source")), list(checked_lines(translations))
    scores = [None] * len(right) if log_probs is None else list(map(_checked_log_prob, log_probs))
    counts = [("the list of sources", len(left)), ("that of translations", len(right))]
    if log_probs is not None:
        counts.append(("log_probs", len(scores)))
    check_aligned(*counts)
    reviewer = load_reviewer(match_model, metric, dtype, devices, source_lang, target_lang)
    reviews = Reviews()
    with waiting("Reviewing", len(left)) as advance:
        for each in reviewer(pairs_of(left, right, scores)):
            reviews.append(each)
            advance(1)
    return reviews


def pairs_of(
    sources: Sequence[str], translations: Iterable[str], log_probs: Iterable[float | None] = ()
) -> Iterator[Pair]:
    """Pair the lines of a file with their translations. A line of fenced code may stay as it is."""
    lines = itertools.zip_longest(sources, translations, log_probs, code_flags(sources))
    for source, translation, log_prob, is_code in lines:
        is_kept = is_code and source.strip() == translation.strip()
        yield Pair(source, translation, log_prob, kept=(source.strip(),) if is_kept else ())


def load_reviewer(
    match_model: str | os.PathLike[str],
    metric: NeuralMetric | str | os.PathLike[str] | None,
    dtype: str,
    devices: Devices | None,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Reviewer:
    languages = _checked_language(source_lang, "source"), _checked_language(target_lang, "target")
    keep_compiled_programs()
    chosen = tuple(choose_devices(devices))
    load = _cached_encoder if match_model == DEFAULT_ENCODER else TokenStates
    return Reviewer(
        load(os.fspath(match_model), None, dtype, chosen),
        None if metric is None else as_metric(metric, dtype, chosen),
        Context(*languages, has_default_encoder=match_model == DEFAULT_ENCODER),
    )


def _checked_language(code: str | None, side: str) -> str | None:
    if code is None:
        return None
    english_name(code, side)  # It refuses a code that names no language.
    return language_of(code)


def _winner_of(parts: Sequence[Segment]) -> Pair:
    listed = [part for part in parts if part.hypotheses]
    winners = [part.hypotheses[0] for part in listed]
    # The model finds a memory's words unlikely, which says nothing against them.
    is_scored = bool(winners) and not any(part.recalled or part.matches for part in parts)
    return Pair(
        join_line(parts, (part.source or "" for part in listed)),
        join_line(parts, (winner.text for winner in winners)),
        sum(h.log_prob for h in winners) / sum(h.length for h in winners) if is_scored else None,
        kept=tuple(text.strip() for part in parts for text in (part.before, part.after) if text),
    )


def _checked_log_prob(value: float) -> float:
    if not (hasattr(value, "__float__") and -math.inf < float(value) <= 0):
        raise JaxdebiasError(
            f"a log-probability is a finite number of at most 0, not {value!r:.60}"
        )
    return float(value)


def _verdict(pair: Pair, examined: Examined) -> Review:
    findings, signals, unsupported = examined
    has_source, has_translation = bool(pair.source.strip()), bool(pair.translation.strip())
    if has_source and has_translation and signals:
        confidence = calibration.confidence(signals)
        omission = calibration.probability(calibration.OMISSION, signals)
        addition = calibration.probability(calibration.ADDITION, signals)
    else:  # A side is blank, or nothing had to be translated, so nothing is uncertain.
        confidence = 1.0 if has_source == has_translation and not findings else 0.0
        omission = 1.0 if has_source and not has_translation else 0.0
        addition = 1.0 if has_translation and not has_source else 0.0
    scores = confidence, omission, addition
    return Review(*pair[:2], *scores, findings, unsupported_languages=unsupported)


def _with_metric(reviews: list[Review], metric: NeuralMetric) -> Iterator[Review]:
    scores = metric([each.source for each in reviews], [each.translation for each in reviews])
    for each, score in zip(reviews, scores, strict=True):
        confidence = (each.confidence + quality_of(metric, score)) / 2
        is_blank = not (each.source.strip() and each.translation.strip())
        yield each if is_blank else dataclasses.replace(each, confidence=confidence, metric=score)
