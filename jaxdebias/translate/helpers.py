"""The models that a translator loads beside its own, each only when a call first needs it."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import jax
import regex

from jaxdebias.features import Feature, match
from jaxdebias.features.token_states import TokenStates
from jaxdebias.files.reading import FilePath
from jaxdebias.translate.glossary.entries import Glossary

if TYPE_CHECKING:
    from jaxdebias.features.neural_metric import NeuralMetric
    from jaxdebias.reviewing.reviewer import Reviewer


class Helpers:
    """They use the translator's devices and its dtype."""

    def __init__(
        self, match_model: str | os.PathLike[str], dtype: str, devices: Sequence[jax.Device]
    ) -> None:
        self._match_model, self._dtype, self._devices = match_model, dtype, devices

    @cached_property
    def _encoder(self) -> TokenStates:
        return TokenStates(self._match_model, None, self._dtype, self._devices)

    def features(self, wanted: set[str], metric: "NeuralMetric | None") -> dict[str, Feature]:
        features = {"match": match.as_feature(self._encoder)} if "match" in wanted else {}
        if metric is not None and "metric" in wanted:
            metric.gains([], [])  # One that needs references says so now, before any search.
            features["metric"] = Feature(metric.gains, lambda: metric.signature)
        return features

    def metric(self, given: "NeuralMetric | FilePath") -> "NeuralMetric":
        from jaxdebias.features.neural_metric import as_metric

        return as_metric(given, self._dtype, self._devices)

    def reviewer(
        self,
        metric: "NeuralMetric | None",
        languages: tuple[str | None, str | None],
        keep: Sequence[regex.Pattern[str]],
        glossary: Glossary | None,
    ) -> "Reviewer":
        """A metric that needs references can serve MBR, but has no part in the review."""
        from jaxdebias.reviewing.reviewer import Reviewer
        from jaxdebias.reviewing.signals import Context

        source_lang, target_lang = (None if code == "und" else code for code in languages)
        is_default = self._match_model == match.DEFAULT_ENCODER

        def terms_in(source: str) -> list[tuple[str, str]]:
            terms = glossary.terms(source) if glossary else ()
            return [(term.words, term.target) for term in terms if term.is_sure]

        context = Context(source_lang, target_lang, keep, terms_in, has_default_encoder=is_default)
        return Reviewer(
            self._encoder, None if metric and metric.needs_reference else metric, context
        )
